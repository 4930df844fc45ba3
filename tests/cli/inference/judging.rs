//! Verdicts on levels that a test cannot bring about at will.

use roofmark::analysis::inference::judge;
use roofmark::base::units::Seconds;
use roofmark::domain::record::inference::{ClientLoad, Inference, Level, Percentiles, Sla};
use roofmark::domain::record::{Record, Verdict};

fn level(concurrency: u32, ttft: f64, lag: f64, busy: f64) -> Level {
    Level {
        concurrency,
        requests: 100,
        keeps_sla: ttft <= 0.5,
        sla_ttft: Some(Seconds(ttft)),
        sla_tpot: Some(Seconds(0.01)),
        input_tokens: Some(512.0),
        output_tokens: Some(128.0),
        client: ClientLoad { busy, lag: Seconds(lag) },
        ..Level::default()
    }
}

#[test]
fn a_miss_is_blamed_on_the_client_only_where_the_client_explains_it() {
    let sound = || level(1, 0.1, 0.0, 0.1);
    let all = |time| {
        let time = Seconds(time);
        Some(Percentiles { p50: time, p90: time, p99: time, max: time })
    };
    for (levels, verdict, codes) in [
        (vec![sound(), level(2, 0.501, 0.002, 0.1)], Verdict::Pass, ""),
        (vec![sound(), level(2, 0.6, 0.2, 0.1)], Verdict::Warn, "client-limit"),
        (vec![sound(), level(2, 5.0, 0.0, 0.95)], Verdict::Warn, "client-limit"),
        (vec![level(1, 0.3, 0.2, 0.1)], Verdict::Warn, "client-limit"),
        (vec![level(1, 0.6, 0.2, 0.1)], Verdict::Incomplete, "client-limit"),
        (vec![level(1, 5.0, 0.2, 0.1)], Verdict::Fail, "sla-broken"),
        (vec![Level { requests: 99, ..sound() }], Verdict::Warn, "few-requests"),
        (vec![Level { resent: 1, ..sound() }], Verdict::Pass, "requests-resent"),
        (vec![Level { resent: 2, ..sound() }], Verdict::Warn, "requests-resent"),
        (vec![Level { output_tokens: Some(40.0), ..sound() }], Verdict::Warn, "other-lengths"),
        (vec![Level { ttft: all(0.4), tpot: all(1e-4), ..sound() }], Verdict::Warn, "not-streamed"),
        (vec![Level { ttft: all(0.1), tpot: all(4e-4), ..sound() }], Verdict::Pass, ""),
    ] {
        let sla = Sla { percentile: 99.0, ttft: Seconds(0.5), tpot: Seconds(0.1) };
        let inference = Inference {
            sla,
            input_tokens: 512,
            output_tokens: 128,
            finished: true,
            levels,
            ..Inference::default()
        };
        let record = judge(Record { inference: Some(inference), ..Record::new(Vec::new(), Vec::new()) });
        let found: Vec<String> = record.findings.iter().map(|finding| finding.code.to_string()).collect();
        assert_eq!((record.verdict, found.join(" ").as_str()), (verdict, codes), "{:?}", record.findings);
    }
}

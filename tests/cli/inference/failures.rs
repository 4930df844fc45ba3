//! Servers that refuse, stall, break off or die, and runs that are stopped.

use rustix::process::Signal;

use crate::inference::BRIEF;
use crate::inference::assert_says;
use crate::inference::brief;
use crate::inference::finding;
use crate::inference::headline;
use crate::inference::inference;
use crate::inference::levels;
use crate::inference::scripted::{Reply, Request, pace, serve};
use crate::inference::steady;
use crate::support::Folder;
use crate::support::background::{Background, send, wait_for};

#[test]
fn what_the_user_must_mend_is_refused_and_leaves_no_file() {
    let without_usage = b"data: {\"choices\": [{\"text\": \"a\"}]}\n\ndata: [DONE]\n\n";
    for (reply, words) in [
        (Reply::Status(401, String::new()), "as OPENAI_API_KEY, and add --api-key-env OPENAI_API_KEY"),
        (Reply::Status(400, r#"{"message": "too\nlong\u001b"}"#.into()), "(too long). Check --served-model"),
        (Reply::Status(404, "<html>".into()), "404 Not Found (with a web page). Check the URL"),
        (Reply::Status(200, "{}".into()), "application/json, not an event stream"),
        (Reply::Raw(without_usage.into()), "honours stream_options.include_usage"),
    ] {
        let (url, folder) = (serve(move |_| reply.clone()), Folder::new());
        assert_says(&crate::inference::run(&mut inference(&folder, &url)).refusal(), words);
        assert_eq!(folder.listing("results"), [""; 0]);
    }
}

#[test]
fn a_server_that_never_answers_whole_is_incomplete() {
    std::thread::scope(|scope| {
        for (reply, flags, words) in [
            (Reply::Stall, "--timeout 200ms", "the server stalled: nothing came for 200 ms"),
            (Reply::HangUp, "", "the stream broke off"),
            (Reply::Close, "", "the stream broke off"),
            (Reply::Status(503, "loading".into()), "", "503 Service Unavailable (loading)"),
            (Reply::Status(429, String::new()), "", "429 Too Many Requests"),
        ] {
            scope.spawn(move || {
                let record = brief(&serve(move |_| reply.clone()), flags).exits(3).json();
                assert_says(&finding(&record, "server-failed"), words);
            });
        }
    });
}

#[test]
fn failed_and_stalled_requests_count_against_the_sla() {
    for (fault, kind) in [(Reply::HangUp, "broken-stream"), (Reply::Stall, "stalled")] {
        let url = serve(move |request| if request.number == 3 { fault.clone() } else { steady(request) });
        let record = brief(&url, "--concurrency 1 --timeout 3s").exits(1).json();
        let level = &levels(&record)[0];
        assert_eq!(
            (&level["failures"][0]["kind"], &level["failures"][0]["count"]),
            (&kind.into(), &1.into())
        );
        assert!(level["sla_ttft"].is_null() && headline(&record).is_none());
    }
}

#[test]
fn a_kept_connection_that_the_server_closes_is_no_failure() {
    let url = serve(|request| if request.is_on_a_kept_connection { Reply::Close } else { steady(request) });
    let record = brief(&url, "--concurrency 1").exits(0).json();
    assert_eq!(finding(&record, "requests-failed"), "");
    assert_eq!(levels(&record)[0]["resent"], 1);
    assert_says(&finding(&record, "requests-resent"), "were sent again. Each later one");
}

#[test]
fn requests_that_the_server_drops_count_against_the_sla() {
    // The first two open the session, and the third is the user's first.
    let twice: fn(&Request) -> bool = |request| [3, 5].contains(&request.number);
    let after_a_wait: fn(&Request) -> bool = |request| {
        std::thread::sleep(std::time::Duration::from_millis(if request.number == 3 { 1100 } else { 0 }));
        request.number == 3
    };
    let flags = BRIEF.replace("0.2", "1") + " --concurrency 1 --json";
    for drops in [twice, after_a_wait] {
        let url = serve(move |request| if drops(request) { Reply::Close } else { steady(request) });
        let record =
            crate::inference::run(&mut inference(&Folder::new(), &format!("{url} {flags}"))).exits(1).json();
        assert_eq!(levels(&record)[0]["failures"][0]["count"], 1);
        assert!(headline(&record).is_none());
    }
}

#[test]
fn finished_levels_outlive_the_server() {
    let has_died = std::sync::atomic::AtomicBool::new(false);
    let url = serve(move |request| {
        match has_died.fetch_or(request.streams() > 2, std::sync::atomic::Ordering::Relaxed) {
            true => Reply::HangUp,
            false => Reply::Tokens(pace(150, 5)),
        }
    });
    let record = brief(&url, "").exits(3).json();
    assert_eq!(headline(&record).unwrap()["params"]["concurrency"], 2);
    assert_says(&finding(&record, "server-failed"), "After the level of 4, even a lone request fails");
}

#[test]
fn finished_levels_outlive_ctrl_c_and_a_kill() {
    let url =
        serve(|request: &Request| Reply::Tokens(pace(if request.streams() > 1 { 100_000 } else { 150 }, 5)));
    for (signal, code) in [(Signal::INT, Some(3)), (Signal::KILL, None)] {
        let folder = Folder::new();
        let running =
            Background::spawn(&folder, &mut inference(&folder, &format!("{url} {BRIEF} --out r.json")));
        let saved = || std::fs::read_to_string(folder.path("r.json")).unwrap_or_default();
        wait_for("the first level", || saved().contains("keeps_sla").then_some(()));
        send(signal, running.supervisor());
        assert_eq!(running.finish().code, code);
        let record = folder.json("r.json");
        assert_eq!((levels(&record).len(), &record["verdict"]), (1, &"incomplete".into()));
    }
}

#[test]
fn bad_flags_are_refused_with_a_remedy_before_any_request() {
    let url = serve(|_| panic!("a request was sent"));
    for (flags, words) in [
        ("--ttft 500", "write it like 500ms"),
        ("--percentile 0.99", "from 50 to 99.999"),
        ("--percentile NaN", "from 50 to 99.999"),
        ("--chips 0", "--chips"),
        ("--output-tokens 1", "--output-tokens"),
        ("--model lama-3.1-8b", "llama-3.1-8b"),
        ("--price 25000", "needs --lifetime and --electricity"),
        ("--price 25000 --lifetime 5y --electricity 0.1", "Give --power"),
        ("--price 25000 --lifetime 5s", "as in 5y"),
        ("--price €25000 --lifetime 5 --electricity $0.1/kWh", "different currencies"),
        ("--price 2/h --lifetime 5y", "includes everything"),
        ("--power-command true", "it printed nothing"),
        ("--ca-cert missing.pem", "missing.pem"),
    ] {
        assert_says(
            &crate::inference::run(&mut inference(&Folder::new(), &format!("{url} {flags}"))).refusal(),
            words,
        );
    }
}

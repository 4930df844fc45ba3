//! nccl-tests, rccl-tests and OSU. The logs are look-alikes.

use serde_json::json;

use crate::import::ALL_REDUCE;
use crate::import::NCCL_FOOTER;
use crate::import::NCCL_HEADER;
use crate::import::has_finding;
use crate::import::headlines;
use crate::import::import;
use crate::import::nccl;
use crate::import::value;
use crate::support::assert_close;

#[test]
fn only_a_collective_within_a_node_is_held_against_the_chip_link() {
    for (hosts, spec, verdict) in [(1, Some(450e9), "pass"), (2, None, "warn")] {
        let record = import(nccl(ALL_REDUCE, hosts), "").exits(0).json();
        let headline = headlines(&record, "collective/all-reduce")[0];
        assert_eq!((headline["spec"].as_f64(), &record["verdict"]), (spec, &verdict.into()));
        assert!(headline["checked"] == true && headline["in_place"] == 422.26e9);
    }
}

#[test]
fn wrong_values_void_the_rate_wherever_they_are_counted() {
    let log = nccl(ALL_REDUCE, 1);
    for wrong in [log.replace("422.26  0", "422.26  1e+06"), log.replace("0 OK", "2 FAILED")] {
        let record = import(wrong, "").exits(1).json();
        assert!(headlines(&record, "collective/all-reduce")[0]["value"].is_null());
    }
}

#[test]
fn the_figures_name_the_collective_or_the_flag_is_asked_for() {
    let row = |middle: &str, bus: &str, checks: [&str; 2]| {
        nccl(
            &format!(
                "1073741824 {middle} 3355.4 320.00 {bus} {} 3355.4 320.00 {bus} {}\n",
                checks[0], checks[1]
            ),
            1,
        )
    };
    for (middle, bus, checks, id) in [
        ("33554432 float none -1", "280.00", ["0", "0"], "all-gather"),
        ("33554432 float none -1", "280.00", ["0", "N/A"], "all-to-all"),
        ("33554432 float sum -1", "280.00", ["0", "0"], "reduce-scatter"),
        ("268435456 float sum -1", "320.00", ["0", "N/A"], "send-receive"),
        ("268435456 float none 0", "320.00", ["0", "0"], "broadcast"),
    ] {
        let record = import(row(middle, bus, checks), "").exits(0).json();
        assert_close(value(&record, &format!("collective/{id}")), bus.parse::<f64>().unwrap() * 1e9);
    }
    let unchecked = row("33554432 float none -1", "280.00", ["N/A", "N/A"]);
    assert!(import(&unchecked, "").refusal().contains("--benchmark collective/all-to-all"));
    let record = import(&unchecked, "--benchmark collective/all-to-all").exits(0).json();
    assert_eq!(headlines(&record, "collective/all-to-all")[0]["checked"], false);
    assert!(
        import(nccl(ALL_REDUCE, 1), "--benchmark all-gather")
            .refusal()
            .contains("not the collective/all-gather")
    );
    assert!(import(nccl(ALL_REDUCE, 1), "--ranks 16").refusal().contains("on 8 ranks"));
}

#[test]
fn a_bare_table_gives_its_ranks_and_one_rank_is_no_result() {
    let record = import(format!("{NCCL_HEADER}{ALL_REDUCE}{NCCL_FOOTER}"), "--spec h100-sxm").exits(0).json();
    assert_eq!(headlines(&record, "collective/all-reduce")[0]["params"]["ranks"], 8);
    let alone =
        format!("{NCCL_HEADER}1048576 262144 float sum -1 4.0 262.1 0.00 0 0.2 5242.9 0.00 0\n{NCCL_FOOTER}");
    assert!(import(alone, "").refusal().contains("one rank"));
}

#[test]
fn rccl_tests_is_named_and_its_asterisk_line_is_no_error() {
    let log = nccl(ALL_REDUCE, 1)
        .replace("NVIDIA H100 80GB HBM3", "AMD Instinct MI300X")
        .replace("# Out of", "# Errors with asterisks indicate errors.\n# Out of");
    let record = import(log, "").exits(0).json();
    assert_eq!(record["devices"][0]["spec"], "mi300x");
    assert_eq!(record["measurements"][0]["tool"], "rccl-tests");
}

#[test]
fn osu_needs_ranks_for_a_collective_and_none_for_a_pair() {
    let gather = "# OSU MPI-CUDA Allgather Latency Test v7.3\n# Size Avg Latency(us)\n1000  10.00\n";
    assert!(import(gather, "").refusal().contains("--ranks"));
    assert_close(value(&import(gather, "--ranks 4").exits(0).json(), "collective/all-gather"), 3e8);
    assert!(has_finding(&import(format!("{gather}2000  1"), "--ranks 4").exits(3).json(), "unreadable-row"));
    for (title, rate) in [("Bandwidth", 2e9), ("Bi-Directional Bandwidth", 1e9), ("Latency", 5e5)] {
        let record =
            import(format!("# OSU MPI {title} Test v7.3\n# Size\n1000  2000.00\n"), "").exits(0).json();
        assert_close(value(&record, "collective/send-receive"), rate);
    }
}

#[test]
fn ranks_that_each_see_only_device_0_are_different_devices() {
    let log =
        (1..8).fold(nccl(ALL_REDUCE, 1), |log, index| log.replace(&format!("device {index}"), "device 0"));
    assert_eq!(import(log, "").exits(0).json()["devices"][7]["id"], "cuda:7");
}

#[test]
fn the_json_report_of_nccl_tests_reads_as_its_table_does() {
    let timing =
        |time, algorithm, bus| json!({"time": time, "alg_bw": algorithm, "bus_bw": bus, "nwrong": 0.0});
    let first_of = |rank, host| json!({"rank": rank, "group": 0, "hostname": host, "device": 0, "device_info": "NVIDIA H100 80GB HBM3"});
    let report = json!({
        "args": ["/opt/gather/build/all_reduce_perf", "-g", "4"],
        "nccl_version": 22803,
        "config": {"nthreads": 1, "ngpus": 4, "devices": [first_of(0, "n0"), first_of(4, "n1")]},
        "results": [{
            "size": 2147483648u64, "count": 536870912, "type": "float", "redop": "sum", "root": "    -1",
            "out_of_place": timing(8947.8, 240.0, 420.0), "in_place": timing(8900.0, 241.29, 422.26),
        }],
        "out_of_bounds": {"count": 0, "okay": "true"},
    });
    let headline = |log: String, status| {
        let mut headline =
            headlines(&import(log, "").exits(status).json(), "collective/all-reduce")[0].clone();
        headline["devices"].as_array_mut().unwrap().sort_by_key(ToString::to_string);
        headline
    };
    assert_eq!(headline(report.to_string(), 0), headline(nccl(ALL_REDUCE, 2), 0));
    let named = import(report.to_string().replace("NVIDIA H100 80GB HBM3", "AMD Infinity X"), "").json();
    assert_eq!(named["devices"][0]["name"], "AMD Infinity X");

    let wrong = report.to_string().replacen("\"nwrong\":0.0", "\"nwrong\":3.0", 1);
    assert_eq!(headline(wrong, 1)["status"], "wrong-result");
    let unfinished = report.to_string().replace("out_of_bounds", "other");
    assert_eq!(headline(unfinished, 3)["value"], 420e9);
    let export = "numCycle, collective, gpus, size, type, redop, inplace, time, algbw, busbw, #wrong\n";
    assert!(import(export, "").refusal().contains("Give what the test printed"));
}

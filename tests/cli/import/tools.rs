//! The layouts and failures that no real capture shows. The logs are look-alikes.

use crate::import::ALL_REDUCE;
use crate::import::has_finding;
use crate::import::headlines;
use crate::import::import;
use crate::import::nccl;
use crate::import::value;
use crate::support::{assert_close, items};

#[test]
fn babelstream_minds_its_unit_and_its_validation() {
    let table = |unit: &str| {
        let row = |name| format!("{name},100,33554432,8,1000,0.1,0.2,0.1\n");
        format!(
            "function,num_times,n_elements,sizeof,max_{unit}_per_sec,min_runtime,max_runtime,avg_runtime\n"
        ) + &["Copy", "Mul", "Add", "Triad", "Dot"].map(row).concat()
    };
    for (unit, rate) in [("mbytes", 1e9), ("mibytes", 1_048_576e3), ("MiB", 1_048_576e3), ("GB", 1e12)] {
        assert_close(value(&import(table(unit), "").exits(0).json(), "memory/triad"), rate);
    }
    let void =
        import(format!("Validation failed on a[]. Average error 1\n{}", table("MB")), "").exits(1).json();
    assert!(headlines(&void, "memory/triad")[0]["value"].is_null());
    import(table("MB").split("Triad").next().unwrap(), "").exits(3);
}

#[test]
fn stream_passes_only_once_it_validates() {
    let log = "Function Best Rate MB/s Avg time Min time Max time\nTriad: 1000.0 0.1 0.1 0.1\n";
    for (ending, status) in [("Solution Validates", 0), ("Failed Validation on array a[]", 1), ("", 3)] {
        import(format!("{log}{ending}"), "").exits(status);
    }
}

#[test]
fn gpu_burn_passes_only_on_work_done_without_errors() {
    let log = |rate: &str, errors: &str, verdict: &str| {
        format!(
            "Initialized device 0 with 1 MB, using FLOATS\n\
             100.0%  proc'd: 9 ({rate} Gflop/s)   errors: {errors}   temps: 60 C \rTested 1 GPUs:\n\tGPU 0: {verdict}\n"
        )
    };
    assert_close(value(&import(log("5000", "0", "OK"), "").exits(0).json(), "gemm/fp32"), 5e12);
    assert!(has_finding(&import(log("0", "0", "OK"), "").exits(1).json(), "no-work"));
    import(log("5000", "-7 (WARNING!)", "OK"), "").exits(1);
    import(log("5000", "0", "FAULTY"), "").exits(1);
    assert!(has_finding(&import(log("5000", "-1 (DIED!)", "FAULTY"), "").exits(1).json(), "device-died"));
}

#[test]
fn gpu_burn_s_ok_without_any_progress_is_too_short_to_pass() {
    let record = import("Burning for 10 seconds.\nTested 1 GPUs:\n\tGPU 0: OK\n", "").exits(3).json();
    let reason = record["measurements"][0]["reason"].as_str().unwrap();
    assert!(reason.contains("no work done") && reason.contains("burn for longer"), "{reason}");
}

/// Two days of two GPUs. `second` gives the second's products and Gflop/s at each percent.
fn two_days_of_gpu_burn(second: impl Fn(u32) -> (u32, u32)) -> String {
    let record = |percent| {
        let ((products, rate), own) = (second(percent), percent * 100);
        let summary =
            if percent % 10 == 0 { format!("\n\tSummary at:   hour {percent}\n") } else { String::new() };
        format!(
            "\r{percent}.0%  proc'd: {own} (5000 Gflop/s) - {products} ({rate} Gflop/s)   errors: 0 - 0 {summary}"
        )
    };
    let records: String = (1..=100).map(record).collect();
    format!(
        "Burning for 172800 seconds.\nInitialized device 0 with 1 MB, using FLOATS\n\
         Results are 268435456 bytes each, thus performing 100 iterations\n{records}Tested 2 GPUs:\nGPU 0: OK\nGPU 1: OK\n"
    )
}

#[test]
fn gpu_burn_fails_a_gpu_whose_rate_drops_or_that_stops_or_never_starts() {
    type Second = fn(u32) -> (u32, u32);
    let cases: [(Second, &str); 6] = [
        (|at| (at * 100, if at > 55 { 1500 } else { 5000 }), "30% after 26.4 h, later than hour 50"),
        (|at| (at * 100, if (41..50).contains(&at) { 2500 } else { 5000 }), "then recovered"),
        (|at| (at.min(60) * 100, 5000), "0% after 28.8 h"),
        (|at| (at.min(60) * 100, if at > 60 { 0 } else { 5000 }), "0% after 28.8 h"),
        (|_| (100, 5000), "fell to 0%"),
        (|_| (0, 0), "did no work"),
    ];
    for (second, words) in cases {
        let record = import(two_days_of_gpu_burn(second), "").exits(1).json();
        let says = |finding: &&serde_json::Value| finding["message"].as_str().unwrap().contains(words);
        let finding = items(&record["findings"]).iter().find(says).expect(words);
        assert!(finding["severity"] == "fail" && finding["devices"] == record["measurements"][1]["devices"]);
    }
}

#[test]
fn gpu_burn_s_slow_first_batch_and_a_gpu_that_had_no_time_to_report_are_no_faults() {
    import(two_days_of_gpu_burn(|at| (at * 100, if at == 1 { 900 } else { 5000 - at })), "").exits(0);
    // Too late to tell whether it lasts.
    let late = two_days_of_gpu_burn(|at| (at * 100, if at == 100 { 900 } else { 5000 }));
    let says =
        |finding: &serde_json::Value| finding["code"] == "rate-drop" && finding["severity"] == "incomplete";
    assert!(items(&import(late, "").json()["findings"]).iter().any(says));
    let short = "Burning for 10 seconds.\n90.0%  proc'd: 100 (900 Gflop/s) - 0 (0 Gflop/s)   errors: 0 - 0\n\
                 Results are 268435456 bytes each, thus performing 100 iterations\nTested 2 GPUs:\nGPU 0: OK\nGPU 1: OK\n";
    import(short, "").exits(3);
}

/// A log of nvbandwidth on one A100, with a figure for each of these tests.
fn on_an_a100(tests: &[(&str, &str)]) -> String {
    let matrix = |(test, rate): &(&str, &str)| {
        format!("Running {test}.\nmemcpy CE CPU(row) GPU(column) bandwidth (GB/s)\n 0\n0 {rate}\nSUM x 1\n")
    };
    let matrices: String = tests.iter().map(matrix).collect();
    format!("nvbandwidth Version: v0.7\nDevice 0: NVIDIA A100-SXM4-80GB (0:1b:00)\n{matrices}")
}

#[test]
fn nvbandwidth_s_local_copy_is_doubled_before_it_meets_the_peak() {
    let record = import(on_an_a100(&[("device_local_copy", "900.00")]), "").exits(0).json();
    let copy = headlines(&record, "memory/copy")[0];
    assert!(copy["value"] == 1800e9 && copy["verdict"] == "pass", "{copy}");
    assert_close(copy["ratio"].as_f64().unwrap(), 1800.0 / 2039.0);
}

#[test]
fn one_direction_may_halve_under_two_way_traffic() {
    let log = on_an_a100(&[
        ("host_to_device_memcpy_ce", "25.00"),
        ("host_to_device_bidirectional_memcpy_ce", "12.00"),
        ("device_to_host_bidirectional_memcpy_ce", "24.00"),
    ]);
    let record = import(log, "--strict").exits(0).json();
    for (direction, rate) in [("h2d", 12e9), ("d2h", 24e9)] {
        let copy =
            items(&record["measurements"]).iter().find(|copy| copy["params"]["direction"] == direction);
        assert!(copy.is_some_and(|copy| copy["value"] == rate && copy["verdict"] == "unjudged"), "{record}");
    }
}

#[test]
fn a_rate_far_above_the_link_is_called_a_broken_measurement() {
    let record = import(on_an_a100(&[("device_to_host_memcpy_ce", "252678.00")]), "--strict").exits(1).json();
    let note = headlines(&record, "transfer/d2h")[0]["note"].as_str().unwrap();
    assert!(has_finding(&record, "above-spec") && note.contains("the timing is wrong"), "{note}");
}

#[test]
fn nvbandwidth_keeps_directions_apart_and_two_way_figures_unjudged() {
    let matrix = |test: &str, arrow: &str, rate: &str| {
        format!(
            "Running {test}.\nmemcpy CE GPU(row) {arrow} GPU(column) bandwidth (GB/s)\n 0 1\n0 N/A {rate}\n1 N/A N/A\nSUM x 1\n"
        )
    };
    let log = "nvbandwidth Version: v0.7\nDevice 0: NVIDIA H200 (0:1b:00)\nDevice 1: NVIDIA H200 (0:43:00)\n"
        .to_owned()
        + &matrix("device_to_device_memcpy_write_ce", "<-", "390.00")
        + &matrix("device_to_device_bidirectional_memcpy_write_ce", "<->", "100.00");
    let record = import(&log, "").exits(0).json();
    let copies = headlines(&record, "transfer/p2p");
    assert!(
        copies[0]["devices"][0] == "cuda:1" && copies[0]["value"] == 390e9 && copies[0]["verdict"] == "pass"
    );
    assert_eq!(copies[1]["verdict"], "unjudged");
    import(&log[..log.len() - 10], "").exits(3);
    import(log + " Invalid value when checking the pattern at <0x1>\n", "").exits(1);
}

#[test]
fn newer_mamf_finder_gives_a_sustained_rate_and_a_burst() {
    let log = "** Dtype: torch.float16\nMAMF (max achievable,  boost burst): 800 TFLOPS @ 4096x4096x8192 (MxNxK)\n\
               MSMF (max sustainable, saturated):   700 TFLOPS @ 4096x4096x4096 (MxNxK)  680W\n";
    let record = import(log, "").exits(0).json();
    assert!(value(&record, "gemm/fp16") == 700e12 && headlines(&record, "gemm/fp16")[0]["best"] == 800e12);
}

#[test]
fn google_s_log_lines_and_json_lines_are_read() {
    let line = |network: &str, rate: f64| {
        format!("psum_{network}: Matrix size: 9x9, matrix_size_gbyte=0.6,achieved_bandwidth_gbyte_s={rate}\n")
    };
    let report =
        r#"{"metrics": {"bw_gbyte_sec_p50": 1400.0}, "dimensions": {"test_name": "single_chip_hbm_copy"}}"#;
    let log = format!("{}{}{report}\n", line("dcn", 4.5), line("ici", 240.0));
    let record = import(&log, "--spec tpu-v6e").exits(0).json();
    assert_close(headlines(&record, "collective/all-reduce")[0]["ratio"].as_f64().unwrap(), 0.6);
    assert_close(value(&record, "memory/copy"), 1400e9);
    import(log + &report[..report.len() - 5], "").exits(3);
}

#[test]
fn google_s_table_is_read_as_a_spreadsheet_saves_it_or_the_row_is_flagged() {
    let table = "TFLOPS_per_sec;\"M\";N;K;in_dtype;Benchmark\n1,5;64;64;64;bfloat16;gemm\n";
    assert_close(value(&import(table, "").exits(0).json(), "gemm/bf16"), 1.5e12);
    let marked = import(format!("{table}2,5;1.024;64;64;bfloat16;gemm\n"), "").exits(3).json();
    assert!(has_finding(&marked, "unreadable-row"));
}

#[test]
fn a_bus_bandwidth_above_the_link_keeps_its_ratio_and_is_put_down_to_the_switch() {
    let rows = ALL_REDUCE.replace("8947.8  240.00  420.00", "7829.4  274.29  480.00");
    let record = import(nccl(&rows, 1), "--strict").exits(0).json();
    let headline = headlines(&record, "collective/all-reduce")[0];
    assert_close(headline["ratio"].as_f64().unwrap(), 480.0 / 450.0);
    assert!(headline["note"].as_str().unwrap().contains("(NVLS)"), "{headline}");
}

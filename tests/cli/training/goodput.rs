//! Restarts, repeated steps and pauses.

use std::ops::RangeInclusive;

use serde_json::{Value, json};

use crate::support::Folder;
use crate::training::RATE;
use crate::training::assert_near;
use crate::training::clock;
use crate::training::megatron_start;
use crate::training::megatron_step;
use crate::training::run_of;
use crate::training::training;

/// Steps of 10 s, the first of which ends at `second`.
fn stamped(steps: RangeInclusive<u64>, second: u64) -> String {
    let first = *steps.start();
    steps
        .map(|step| format!("[{}]{}", clock(second + 10 * (step - first)), megatron_step(step, 10.0, 64)))
        .collect()
}

fn parts(run: &Value) -> Value {
    let keys =
        ["wall", "productive", "repeated", "downtime", "paused", "restarts", "repeated_steps", "pauses"];
    keys.map(|key| run["goodput"][key].as_f64().unwrap().round() as u64).into()
}

/// 20 steps are repeated after 300 s without a job, and a checkpoint takes 100 s.
pub fn attempts() -> [String; 2] {
    [stamped(1..=50, 10) + &stamped(51..=70, 610), stamped(51..=100, 1110)]
        .map(|steps| megatron_start(8) + &steps)
}

#[test]
fn the_parts_of_the_time_are_told_apart() {
    let run = run_of(training(attempts().concat(), ""));
    assert_eq!(parts(&run), json!([1600, 1000, 200, 300, 100, 1, 20, 1]));
    assert_eq!((&run["goodput"]["share"], &run["goodput"]["is_upper_bound"]), (&json!(0.625), &json!(false)));
    assert_near(&run[RATE], 6553.6, 1e-9);
}

#[test]
fn attempts_in_several_files_are_put_in_order_and_counted_once() {
    let (folder, [first, second]) = (Folder::new(), attempts());
    folder.write("999.out", first);
    folder.write("1000.out", second);
    let run = run_of(folder.run("training 1000.out 999.out 999.out --json"));
    assert_eq!(parts(&run), json!([1600, 1000, 200, 300, 100, 1, 20, 1]));
}

#[test]
fn a_clean_resume_loses_only_its_downtime() {
    let log = [stamped(1..=10, 10), stamped(11..=20, 510)].map(|steps| megatron_start(8) + &steps).concat();
    assert_eq!(parts(&run_of(training(log, ""))), json!([600, 200, 0, 400, 0, 1, 0, 0]));
}

#[test]
fn without_stamps_goodput_is_an_upper_bound() {
    let steps = (1..=600).chain(401..=800).map(|line| megatron_step(10 * line, 1.0, 64));
    let run = run_of(training(megatron_start(8) + &steps.collect::<String>(), ""));
    assert_eq!(parts(&run), json!([10_000, 8000, 2000, 0, 0, 1, 2000, 0]));
    assert_eq!(run["goodput"]["is_upper_bound"], true);
}

#[test]
fn a_batch_that_ramps_up_is_no_pause() {
    let batch = |step: u64| if step < 30 { 16 } else { 64 };
    let steps = (1..=40).map(|step| megatron_step(step, f64::from(batch(step)) / 6.4, batch(step)));
    let run = run_of(training(megatron_start(8) + &steps.collect::<String>(), ""));
    assert_near(&run[RATE], 6553.6, 1e-9);
    assert_near(&run["goodput"]["share"], 1.0, 1e-9);
}

#[test]
fn a_rank_whose_output_comes_late_is_no_restart() {
    let restarts = |log: String| run_of(training(log, "--chips 8 --seq 8192"))["goodput"]["restarts"].clone();
    let printed = |text: &str, prefix: &str| -> String {
        let of_rank = |rank| text.lines().map(move |line| format!("{}{line}\n", prefix.replace('#', rank)));
        ["0", "1"].into_iter().flat_map(of_rank).collect()
    };
    let steps: String = (1..=10).map(|step| megatron_step(step, 10.0, 64)).collect();
    assert_eq!(restarts(printed(&steps, "(Worker pid=7#) ")), 0);
    let attempt = printed(&(megatron_start(8) + &steps), "[rank#]:");
    assert_eq!(restarts(attempt.clone()), 0);
    assert_eq!(restarts(attempt.repeat(2)), 1);
}

#[test]
fn lines_that_ranks_print_out_of_order_are_no_restart_but_a_real_one_still_is() {
    // The second rank falls back by one more line after every fifth step, and catches up at the end.
    let mut lines: Vec<(u64, u64, u64)> =
        (1..=30).flat_map(|step| [(step, 0, step), (step + 1 + step / 5, 1, step)]).collect();
    lines.sort_unstable();
    type Prefix = fn(u64, u64, u64) -> String;
    let prefixes: [(&str, Prefix); 3] = [
        ("bare", |_, _, _| String::new()),
        ("stamped on arrival", |start, _, arrival| format!("[{}]", clock(start + 3 * arrival))),
        ("long after", |start, rank, arrival| format!("[rank{rank}]:[{}]", clock(start + 60 * arrival))),
    ];
    for (what, prefix) in prefixes {
        let attempt = |start| -> String {
            let line =
                |&(arrival, rank, step)| prefix(start + rank, rank, arrival) + &megatron_step(step, 3.0, 64);
            lines.iter().map(line).collect()
        };
        for (log, expected) in [(attempt(0), [0, 30]), (attempt(0) + &attempt(9000), [1, 60])] {
            let run = run_of(training(log, "--chips 8 --seq 8192"));
            assert_eq!([&run["goodput"]["restarts"], &run["logged_steps"]], expected, "{what}");
        }
    }
}

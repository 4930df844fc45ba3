//! The search for the highest level that keeps the SLA.

use proptest::prelude::*;
use roofmark::domain::record::inference::{Inference, Level};
use roofmark::measure::inference::search::{Plan, RESOLUTION, Step};

use crate::inference::BRIEF;
use crate::inference::assert_says;
use crate::inference::brief;
use crate::inference::finding;
use crate::inference::headline;
use crate::inference::inference;
use crate::inference::levels;
use crate::inference::run;
use crate::inference::scripted::{Reply, pace, serve};
use crate::inference::steady;
use crate::support::{BINARY, Folder};

fn search(most: u32, mut holds: impl FnMut(Step) -> bool) -> Inference {
    let mut levels = Vec::new();
    while let Some(step) = (Plan::Search { most }).next(&levels) {
        assert!((1..=most).contains(&step.users) && levels.len() < 200, "{step:?} after {levels:?}");
        let (concurrency, confirming) = (step.users, step.is_confirming);
        levels.push(Level { concurrency, confirming, keeps_sla: holds(step), ..Level::default() });
    }
    Inference { levels, ..Inference::default() }
}

proptest! {
    #![proptest_config(crate::inference::seeded())]

    #[test]
    fn it_finds_what_a_long_run_can_hold_though_short_ones_flatter(
        capacity in prop_oneof![0..40u32, 0..40_000u32],
        flattery in prop_oneof![Just(0), 0..500u32],
        most in 1..=32_768u32,
    ) {
        let done = search(most, |step| step.users <= capacity + if step.is_confirming { 0 } else { flattery });
        let found = done.headline().map_or(0, |level| level.concurrency);
        prop_assert!(found <= capacity && capacity.min(most) - found <= found / RESOLUTION, "{found}");
        prop_assert!(flattery > 0 || done.levels.len() <= 22);
    }

    #[test]
    fn whatever_the_server_does_it_ends_on_a_confirmed_level_with_none_broken_below(
        outcomes in prop::collection::vec(prop::bool::weighted(0.7), 200),
        most in 1..5000u32,
    ) {
        let mut outcomes = outcomes.into_iter();
        let done = search(most, |_| outcomes.next().unwrap());
        let deciding = done.headline().or(done.breaking_point()).unwrap();
        prop_assert!(deciding.confirming);
        prop_assert!(done.curve().iter().all(|level| level.keeps_sla || level.concurrency >= deciding.concurrency));
    }
}

fn tried(record: &serde_json::Value) -> String {
    let step = |level: &serde_json::Value| {
        let mark = |key: &str, mark| if level[key] == true { mark } else { "" };
        format!("{}{}{}", level["concurrency"], mark("keeps_sla", "+"), mark("confirming", " long"))
    };
    levels(record).iter().map(step).collect::<Vec<_>>().join(", ")
}

#[test]
fn it_doubles_narrows_and_confirms_and_refusals_break_the_sla() {
    let url = serve(|request| match request.streams() {
        ..=5 => Reply::Tokens(pace(130, 10)),
        _ => Reply::Status(429, r#"{"error": {"message": "slow down"}}"#.into()),
    });
    let record = brief(&url, "").exits(0).json();
    assert_eq!(tried(&record), "1+, 2+, 4+, 8, 6, 5+, 5+ long");
    assert_eq!(headline(&record).unwrap()["params"]["concurrency"], 5);
    assert_eq!(record["measurements"].as_array().unwrap().len(), 6);
    assert!(crate::inference::number(&levels(&record)[6]["seconds"]) >= 0.6);
    assert_says(
        &finding(&record, "requests-failed"),
        "429 Too Many Requests (slow down). Lift its rate limit",
    );
}

#[test]
fn a_late_first_token_breaks_it_too() {
    let url = serve(|request| Reply::Tokens(pace(if request.streams() > 1 { 1700 } else { 200 }, 5)));
    let line = format!("{url} --output-tokens 8 --seconds 0.2 --ttft 1.5s --tpot 1min --json");
    let ran = run(&mut inference(&Folder::new(), &line)).exits(0);
    assert_eq!(tried(&ran.json()), "1+, 2, 1+ long");
    assert_says(&ran.stderr, "the SLA breaks: P99 TTFT is");
}

#[test]
fn it_fails_when_even_one_user_breaks_the_sla() {
    let url = serve(|_| Reply::Tokens(pace(1, 150)));
    let line = format!("{url} --output-tokens 3 --seconds 0.1 --ttft 1min --tpot 1ms --json");
    let record = run(&mut inference(&Folder::new(), &line)).exits(1).json();
    assert_eq!((tried(&record).as_str(), headline(&record)), ("1, 1 long", None));
    assert_says(&finding(&record, "sla-broken"), "Even one user breaks the SLA: P99 TPOT is");
}

#[test]
fn it_says_whether_the_flag_or_the_client_ended_it() {
    let (url, folder) = (serve(steady), Folder::new());
    let record = brief(&url, "--max-concurrency 3").exits(0).json();
    assert_eq!(tried(&record), "1+, 2+, 3+, 3+ long");
    assert_says(&finding(&record, "limit-not-reached"), "Raise --max-concurrency");

    let limited = |limit: &str, flags: &str| {
        let line = format!("ulimit {limit} && exec \"$0\" inference {url} {BRIEF} --json {flags}");
        run(folder.command("sh").args(["-c", &line, BINARY]).env_remove("OPENAI_API_KEY"))
    };
    assert_says(
        &finding(&limited("-n 100", "").exits(0).json(), "client-limit"),
        "holds at 2 users. The client",
    );
    assert_says(&limited("-n 100", "--concurrency 200").refusal(), "allows 2 users, not 200");
    assert_eq!(tried(&limited("-Sn 100", "--concurrency 200").exits(0).json()), "200+");
}

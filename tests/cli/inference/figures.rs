//! Tokens, prompts, cost, energy and the roofline's bound.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use roofmark::measure::inference::prompts::Prompts;

use crate::inference::BRIEF;
use crate::inference::assert_says;
use crate::inference::brief;
use crate::inference::finding;
use crate::inference::inference;
use crate::inference::levels;
use crate::inference::number;
use crate::inference::run;
use crate::inference::scripted::{Pace, Reply, TEMPLATE_TOKENS, pace, serve};
use crate::inference::steady;
use crate::support::{Folder, assert_close, doubles};

#[test]
fn tokens_come_from_the_usage_and_rates_are_per_chip() {
    let url = serve(|_| Reply::Tokens(Pace { tokens_per_chunk: 4, ..pace(30, 10) }));
    let line = format!("{url} --input-tokens 50 --output-tokens 16 --seconds 2 --ttft 1min --tpot 1min");
    let record =
        run(&mut inference(&Folder::new(), &format!("{line} --concurrency 4 --chips 2 --json"))).json();
    let level = &levels(&record)[0];
    assert_eq!((number(&level["input_tokens"]), number(&level["output_tokens"])), (50.0, 16.0));
    assert_eq!(record["inference"]["prompt_words"], 50 - TEMPLATE_TOKENS);
    // Each user's request at either end of the window is cut by it.
    for (rate, tokens) in [("output_rate", 16.0), ("input_rate", 50.0)] {
        let requests = number(&level[rate]) * 2.0 * number(&level["seconds"]) / tokens;
        assert!((requests - number(&level["requests"])).abs() <= 4.01, "{rate} of {level}");
    }
    assert!(number(&level["ttft"]["p50"]) >= 0.06 && number(&level["end_to_end"]["p50"]) >= 0.18, "{level}");
    assert_eq!(record["measurements"][0]["value"], level["output_rate"]);
}

#[test]
fn prompts_differ_from_their_first_words_and_repeat_with_their_seed() {
    let prompts = Prompts::new(7);
    let starts = |count, words| -> HashSet<String> {
        (0..count).map(|_| prompts.next(6).split(' ').take(words).collect::<Vec<_>>().join(" ")).collect()
    };
    assert_eq!((starts(100, 1).len(), starts(50_000, 4).len()), (100, 50_000));

    let sent = |flags: &str| {
        let all = Arc::new(Mutex::new(Vec::new()));
        let seen = all.clone();
        let url = serve(move |request| {
            seen.lock().unwrap().push(request.prompt().to_owned());
            steady(request)
        });
        brief(&url, &format!("--concurrency 1,3 {flags}")).exits(0);
        let all = all.lock().unwrap().clone();
        assert_eq!(HashSet::<&String>::from_iter(&all).len(), all.len());
        all[..4].to_vec()
    };
    assert_eq!(sent("--seed 5"), sent("--seed 5"));
    assert_ne!(sent(""), sent(""));
}

#[test]
fn what_flatters_the_figures_is_warned_of() {
    let sound = brief(&serve(steady), "--concurrency 1").exits(0).json();
    assert_says(&finding(&sound, "few-requests"), "P99 needs 100 requests");
    assert_eq!(finding(&sound, "prefix-cached") + &finding(&sound, "other-lengths"), "");

    let url = serve(|_| Reply::Tokens(Pace { is_cached: true, tokens_per_chunk: 10_000, ..pace(20, 0) }));
    let line = format!(
        "{url} --input-tokens 32 --output-tokens 9000 --seconds 0.2 --ttft 1min --concurrency 1 --json"
    );
    let flattered = run(&mut inference(&Folder::new(), &line)).exits(0).json();
    assert_says(&finding(&flattered, "prefix-cached"), "32 of a prompt's 32 tokens");
    assert_says(&finding(&flattered, "not-streamed"), "in one piece");
}

#[test]
fn cost_comes_from_a_rent_or_from_a_purchase() {
    let url = serve(steady);
    let bought = 43_800.0 / (5.0 * 8760.0);
    for (flags, hourly) in [
        ("--price $2.50/h", 2.5),
        ("--price 20/h/node", 5.0),
        ("--price 43800 --lifetime 5y --electricity 0.10/kWh --power 1.2kW", bought + 0.12),
        ("--price 350400/8chips --lifetime 60months --electricity 0,10 --spec h100-sxm", bought + 0.07),
    ] {
        let record = brief(&url, &format!("--concurrency 2 --chips 4 {flags}")).exits(0).json();
        let level = &levels(&record)[0];
        assert_close(
            number(&level["cost_per_million_tokens"]) * number(&level["output_rate"]) * 3600.0,
            hourly * 1e6,
        );
    }
}

#[test]
fn the_bound_for_one_user_is_the_memory_bandwidth_over_the_weights() {
    let (url, folder) = (serve(steady), Folder::new());
    let level = |flags: &str| {
        let record = brief(&url, &format!("--concurrency 1 --model llama-3.1-8b {flags}")).exits(0).json();
        assert_eq!(record["measurements"][0]["params"]["model"], "llama-3.1-8b");
        (levels(&record)[0].clone(), finding(&record, "above-bound"))
    };
    // 7.505 billion weights are read for each token, at 3.35 TB/s.
    for (flags, bound) in [("--chips 2", 223.2), ("--weights FP8", 446.4)] {
        let (level, _) = level(&format!("--spec h100-sxm {flags}"));
        assert!((number(&level["bound"]) / bound - 1.0).abs() < 0.002, "{level}");
        assert_close(
            number(&level["share_of_bound"]),
            number(&level["output_rate"]) / number(&level["bound"]),
        );
    }
    folder.write("slow.toml", "name = 'Slow'\nmemory_bandwidth = '1 GB/s'\n[peak]\nfp32 = '1 TFLOP/s'");
    assert_says(
        &level(&format!("--spec {}", folder.path("slow.toml").display())).1,
        "times the roofline's bound",
    );
}

#[test]
fn joules_per_token_come_from_a_power_command_and_its_failure_is_told() {
    let (url, folder) = (serve(steady), Folder::new());
    let line = format!(
        "{url} --output-tokens 8 --seconds 2 --ttft 1min --tpot 1min --concurrency 2 --chips 4 --json"
    );
    let with = |command| run(inference(&folder, &line).args(["--power-command", command])).exits(0).json();
    let record = with("echo 1.2 kW");
    let level = &levels(&record)[0];
    assert_close(number(&level["joules_per_token"]) * number(&level["output_rate"]) * 4.0, 1200.0);

    let record = with("mkdir once && echo 1200");
    assert!(levels(&record)[0]["joules_per_token"].is_null());
    assert_says(&finding(&record, "meter-failed"), "is unknown");
}

#[test]
fn local_sensors_give_the_power_the_chips_and_their_sheet() {
    let doubles = doubles();
    let (url, folder) = (serve(steady), Folder::new());
    let power = |sensors: &str, chips: u32| {
        let mut command =
            inference(&folder, &format!("{url} {BRIEF} --concurrency 1 --json --sensors {sensors}"));
        command.env("LD_LIBRARY_PATH", doubles.join("driver")).env("ROOFMARK_DOUBLE_GPUS", "2xh100-sxm");
        let record = run(command.env_remove("CUDA_VISIBLE_DEVICES")).exits(0).json();
        assert_eq!(
            (&record["inference"]["chips"], &record["devices"][0]["spec"]),
            (&chips.into(), &"h100-sxm".into())
        );
        assert!(number(&levels(&record)[0]["joules_per_token"]) > 0.0);
        number(&levels(&record)[0]["power"])
    };
    assert!((power("", 2) / power("cuda:1", 1) - 2.0).abs() < 0.2);
}

//! Real logs give the figures that were worked out for them by hand.

use crate::support::{Folder, items, sample};
use crate::training::RATE;
use crate::training::assert_near;
use crate::training::finding;
use crate::training::run_of;

/// A folder with the samples in it.
fn samples() -> Folder {
    let folder = Folder::new();
    for file in sample("samples/training").read_dir().unwrap().map(Result::unwrap) {
        folder.write(file.file_name().to_str().unwrap(), std::fs::read(file.path()).unwrap());
    }
    folder
}

/// The arguments, the logged steps, and figures of the run.
type Expected = (&'static str, u64, &'static [(&'static str, f64)]);

const EXPECTED: [Expected; 14] = [
    (
        "megatron-gpt-64gpu.log",
        62,
        &[(RATE, 129.4), ("step_seconds", 126.6406), ("chips", 64.0), ("global_batch", 1024.0)],
    ),
    ("megatron-gpt-16gpu-every10.log", 20, &[(RATE, 185.4), ("step_seconds", 1.3806), ("last_step", 200.0)]),
    (
        "megatron-deepspeed-gpt-16gpu.log",
        5,
        &[(RATE, 3485.0), ("step_seconds", 75.216), ("flops_per_chip", 149.2e12)],
    ),
    (
        "megatron-primus-dsv2lite-8gpu.log",
        20,
        &[(RATE, 14309.5), ("step_seconds", 32.05925), ("flops_per_chip", 239.55e12), ("warm_up_until", 2.0)],
    ),
    (
        "torchtitan-qwen3-14b-tp2.log",
        10,
        &[
            (RATE, 9190.0),
            ("flops_per_chip", 774.32e12),
            ("mfu", 0.3441),
            ("chips", 8.0),
            ("global_batch", 640.0),
        ],
    ),
    ("torchtitan-llama3-8b-32gpu-excerpt.log", 1, &[(RATE, 6785.0), ("logged_mfu", 0.3973)]),
    (
        "torchtitan-llama3-8b-32gpu-excerpt.log --model llama-3.1-8b --seq 8192 --spec h100-sxm",
        1,
        &[("mfu", 0.3973), ("flops_per_token", 57.91e9)],
    ),
    (
        "maxtext-deepseek2-16b-excerpt.log --spec tpu-v5p",
        10,
        &[(RATE, 8672.0), ("step_seconds", 5.668), ("mfu", 0.294), ("global_batch", 96.0)],
    ),
    ("maxtext-maxtest-excerpt.log", 5, &[(RATE, 4208.0), ("step_seconds", 11.68)]),
    (
        "maxtext-dpo-qwen3-500steps.log",
        500,
        &[(RATE, 16406.0), ("step_seconds", 0.25), ("flops_per_chip", 85.9e12)],
    ),
    (
        "nemo1-qwen25-32b-16gpu.log",
        20,
        &[(RATE, 5385.0), ("step_seconds", 24.342), ("chips", 16.0), ("warm_up_until", 4.0)],
    ),
    ("nemo1-qwen25-32b-32gpu.log", 20, &[(RATE, 5304.0), ("step_seconds", 12.356)]),
    ("nemo1-qwen25-32b-64gpu.log", 20, &[(RATE, 5097.0), ("step_seconds", 6.429)]),
    (
        "hf-trainer_state.json --chips 1 --seq 512",
        1,
        &[("step_seconds", 3.874), ("global_batch", 16.0), ("flops_per_chip", 1.4692e17 / 38738.0)],
    ),
];

#[test]
#[ignore = "needs other people's logs"]
fn each_gives_its_figures() {
    let folder = samples();
    for (arguments, steps, figures) in EXPECTED {
        println!("{arguments}");
        let run = run_of(folder.run(&format!("training {arguments} --json")));
        assert_eq!((run["logged_steps"].as_u64(), items(&run["restarts"]).len()), (Some(steps), 0));
        figures.iter().for_each(|(key, expected)| assert_near(&run[key], *expected, 0.001));
    }
    let run = run_of(folder.run("training nemo2-checkpoints-excerpt.log --chips 8 --seq 8192 --json"));
    assert_eq!(
        (&run["first_step"], &run["last_step"], &run["global_batch"]),
        (&19.into(), &48.into(), &512.0.into())
    );
    assert_near(&run["step_seconds"], 46.98, 1e-4);
}

#[test]
#[ignore = "needs other people's logs"]
fn those_without_a_rate_say_why() {
    let folder = samples();
    for (file, words) in [
        ("torchtitan-qwen3-14b-oom.log", ["no steady state", "ran out of memory"]),
        ("nemo2-checkpoints-excerpt.log", ["46.98 s a step", "--chips N --seq N."]),
        ("hf-trainer_state.json", ["3.874 s a step at a global batch of 16", "--chips N --seq N."]),
        ("hf-trainer_state-no-runtime.json", ["`train_runtime`", "no throughput"]),
    ] {
        let message = folder.run(&format!("training {file}")).refusal();
        assert!(words.iter().all(|words| message.contains(words)), "{message}");
    }
}

#[test]
#[ignore = "needs other people's logs"]
fn three_sizes_give_their_losses() {
    let folder = samples();
    let logs = [64, 16, 32].map(|chips| format!("nemo1-qwen25-32b-{chips}gpu.log")).join(" ");
    let record = folder.run(&format!("training {logs} --json")).exits(0).json();
    let loss = |run: &serde_json::Value| format!("{:.1}", 100.0 * run["scaling_loss"].as_f64().unwrap());
    assert_eq!(
        items(&record["training"]["runs"]).iter().map(loss).collect::<Vec<_>>(),
        ["0.0", "1.5", "5.3"]
    );
    assert!(record["devices"][0]["spec"] == "b200" && finding(&record, "no-mfu").contains("--model"));
}

//! Other tools' output, and training logs.

use std::path::Path;

use crate::Case;
use crate::joined;
use crate::support::logs::{csv, megatron, nccl_run, osu_run, torchtitan};
use crate::write;
use crate::write_each;

pub const CASES: &[Case] = &[
    ("nccl-tests: runs", 500, |folder, size| repeated(folder, &nccl_run(8, 0), size)),
    ("nccl-tests: ranks", 1024, |folder, size| {
        import(folder, nccl_run(size, 0)) + " --network-rate 3200Gb/s"
    }),
    ("nccl-tests: hosts at once", 100, |folder, size| {
        let of_host = |host| nccl_run(8, 0).replace(" n0 ", &format!(" n{host} "));
        import(folder, joined(size, |host| prefixed(&of_host(host), host)))
    }),
    ("nccl-tests JSON: runs", 5000, |folder, size| repeated(folder, NCCL_JSON, size)),
    ("nvbandwidth: hosts at once", 16, |folder, size| {
        import(folder, joined(size, |host| prefixed(&nvbandwidth(), host)))
    }),
    ("gpu-burn: files", 100, |folder, size| format!("import {}", write_each(folder, "log", size, gpu_burn))),
    ("OSU: runs", 1000, |folder, size| repeated(folder, &osu_run(), size)),
    ("bandwidthTest: runs", 5000, |folder, size| repeated(folder, BANDWIDTH_TEST, size)),
    ("BabelStream: runs", 5000, |folder, size| repeated(folder, BABELSTREAM, size)),
    ("STREAM: runs", 10_000, |folder, size| repeated(folder, STREAM, size)),
    ("mamf-finder: runs", 5000, |folder, size| repeated(folder, MAMF, size)),
    ("accelerator-microbenchmarks: shapes", 2000, |folder, size| {
        let rows = joined(size, |shape| format!("gemm,{},512,512,bfloat16,500.5\n", 64 * (shape + 1)));
        import(folder, format!("benchmark,m,n,k,in_dtype,tflops_per_sec\n{rows}"))
    }),
    ("Megatron-LM: steps", 20_000, |folder, size| training(folder, joined(size, megatron))),
    ("Megatron-LM: files", 50, |folder, size| {
        let attempt = |file| joined(400, |step| megatron(400 * file + step));
        format!("{TRAINING} {}", write_each(folder, "log", size, attempt))
    }),
    ("torchtitan: steps", 20_000, |folder, size| training(folder, joined(size, |step| torchtitan(step, 1)))),
    ("torchtitan: ranks", 1000, |folder, size| training(folder, joined(20, |step| torchtitan(step, size)))),
    ("MaxText: steps", 40_000, |folder, size| {
        training(
            folder,
            joined(size, |step| format!("completed step: {step}, seconds: 2.0, Tokens/s/device: 16384\n")),
        )
    }),
    ("NeMo: steps", 40_000, |folder, size| {
        training(
            folder,
            joined(size, |step| format!("\rEpoch 0: [global_step={step}, train_step_timing in s=2.0]")),
        )
    }),
    ("Hugging Face Trainer: steps", 100_000, |folder, size| {
        let history = joined(size, |step| format!("{{\"loss\": 2.1, \"step\": {step}}},\n"));
        let summary = r#"{"train_runtime": 2000.0, "train_samples_per_second": 256.0}"#;
        training(folder, format!("{{\"global_step\": 1000,\n\"log_history\": [\n{history}{summary}\n]}}\n"))
    }),
    ("table of steps: rows", 40_000, |folder, size| training(folder, joined(size, csv))),
    ("table of steps: columns", 90, |folder, size| {
        let (headings, cells) =
            (joined(size, |column| format!(",metric {column}")), ",0.25".repeat(size as usize));
        training(
            folder,
            format!("step,seconds{headings}\n") + &joined(4000, |step| format!("{step},2.0{cells}\n")),
        )
    }),
];

const TRAINING: &str = "training --chips 64 --seq 4096 --batch 512";

const NCCL_JSON: &str = concat!(
    r#"{"args":["all_reduce_perf"],"nccl_version":22803,"config":{"nthreads":1,"ngpus":8,"devices":[{"rank":0,"#,
    r#""hostname":"n0","device":0,"device_info":"NVIDIA H200"}]},"results":[{"size":2147483648,"count":536870912,"#,
    r#""type":"float","redop":"sum","root":"-1","out_of_place":{"time":8947.8,"alg_bw":240,"bus_bw":420,"nwrong":0}}],"#,
    "\"out_of_bounds\":{\"count\":0}}\n"
);
const BANDWIDTH_TEST: &str = "[CUDA Bandwidth Test] - Starting...\nDevice 0: NVIDIA H200\n\
    Host to Device Bandwidth, 1 Device(s)\nPINNED Memory Transfers\nTransfer Size (Bytes) Bandwidth(GB/s)\n\
    32000000 55.1\nResult = PASS\n";
const BABELSTREAM: &str = "function,num_times,n_elements,sizeof,max_MB_per_sec,min_runtime,max_runtime,avg_runtime\n\
    Copy,100,33554432,8,1000,0.1,0.2,0.1\nMul,100,33554432,8,1000,0.1,0.2,0.1\nAdd,100,33554432,8,1000,0.1,0.2,0.1\n\
    Triad,100,33554432,8,1000,0.1,0.2,0.1\nDot,100,33554432,8,1000,0.1,0.2,0.1\n";
const STREAM: &str =
    "Function Best Rate MB/s Avg time Min time Max time\nTriad: 1000.0 0.1 0.1 0.1\nSolution Validates\n";
const MAMF: &str = "** Command line:\n** Dtype: torch.float16\n\
    MAMF (max achievable, boost burst): 800 TFLOPS @ 4096x4096x8192 (MxNxK)\n\
    MSMF (max sustainable, saturated): 700 TFLOPS @ 4096x4096x4096 (MxNxK) 680W\n";

fn import(folder: &Path, log: String) -> String {
    format!("import {}", write(folder, "log", log))
}

fn repeated(folder: &Path, run: &str, times: u64) -> String {
    import(folder, run.repeat(times as usize))
}

fn training(folder: &Path, log: String) -> String {
    format!("{TRAINING} {}", write(folder, "log", log))
}

/// As pdsh prints it.
fn prefixed(log: &str, host: u64) -> String {
    log.lines().map(|line| format!("n{host}: {line}\n")).collect()
}

fn nvbandwidth() -> String {
    let devices = joined(8, |index| format!("Device {index}: NVIDIA H200 (0:1b:00)\n"));
    let rows = joined(8, |row| format!("{row}{}\n", " 390.00".repeat(8)));
    format!(
        "nvbandwidth Version: v0.7\n{devices}Running device_to_device_memcpy_write_ce.\n\
         memcpy CE GPU(row) <- GPU(column) bandwidth (GB/s)\n0 1 2 3 4 5 6 7\n{rows}SUM x 1\n"
    )
}

fn gpu_burn(node: u64) -> String {
    let listed = joined(8, |index| format!("GPU {index}: NVIDIA H200 (UUID: GPU-{node}-{index})\n"));
    let [rates, errors] = ["9 (50000 Gflop/s)", "0"].map(|each| [each; 8].join(" - "));
    let verdicts = joined(8, |index| format!("GPU {index}: OK\n"));
    format!(
        "{listed}Initialized device 0 with 1 MB, using FLOATS\n100.0%  proc'd: {rates}   errors: {errors}\n\
         Tested 8 GPUs:\n{verdicts}"
    )
}

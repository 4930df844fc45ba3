//! Look-alikes of other programs' output, of any length.

pub fn nccl_run(ranks: u64, noise_per_row: usize) -> String {
    let mut run = "# Collective test starting: all_reduce_perf\n# nThread 1 nGpus 8\n".to_owned();
    let listed =
        |rank| format!("#  Rank {rank} Pid 7 on n{} device {} [0x00] NVIDIA H200\n", rank / 8, rank % 8);
    run.extend((0..ranks).map(listed));
    let bus = 480.0 * (1.0 - 1.0 / ranks as f64);
    run += "#  size  count  type  redop  root  time  algbw  busbw #wrong  time  algbw  busbw #wrong\n";
    for bytes in (3..34).map(|power| 1u64 << power) {
        run += &"n1:7:9 [3] NCCL INFO Channel 00/0 : 3[3] -> 4[4] via P2P/direct pointer\n"
            .repeat(noise_per_row);
        let figures = format!("{:10.2}  240.00  {bus:.2}  0", bytes as f64 / 240e3);
        run += &format!("{bytes:12} {:12}  float  sum  -1 {figures} {figures}\n", bytes / 4);
    }
    run + "# Out of bounds values : 0 OK\n"
}

pub fn osu_run() -> String {
    let rows = (0..23).map(|power| format!("{:<10}{:>18.2}\n", 1 << power, 12.5));
    "# OSU MPI Bandwidth Test v7.3\n".to_owned() + &rows.collect::<String>()
}

/// Two seconds a step, with a checkpoint at every thousandth.
pub fn moment(step: u64) -> jiff::Timestamp {
    jiff::Timestamp::from_second((1_700_000_000 + 2 * step + 30 * (step / 1000)) as i64).unwrap()
}

pub fn megatron(step: u64) -> String {
    format!(
        " [{}] iteration {step:8}/99999999 | consumed samples: {:12} | elapsed time per iteration (ms): {}.0 | \
         throughput per GPU (TFLOP/s/GPU): 410.2 | learning rate: 3.0E-04 | global batch size:   512 | lm loss: \
         2.1E+00 | loss scale: 1.0 | grad norm: 0.2 | number of skipped iterations:   0 |\n",
        moment(step).strftime("%F %T"),
        512 * step,
        1995 + step % 11
    )
}

pub fn torchtitan(step: u64, ranks: u64) -> String {
    let line = format!(
        "[titan] {},250 - root - INFO - \x1b[31mstep: {step}  \x1b[32mloss: 2.1  \x1b[33mmemory: 68.5GiB(86.6%)  \
         \x1b[34mtps: 16,384  \x1b[36mtflops: 410.20  \x1b[35mmfu: 41.46%\x1b[39m\n",
        moment(step).strftime("%F %T")
    );
    (0..ranks).map(|rank| format!("[rank{rank}]:{line}")).collect()
}

pub fn csv(step: u64) -> String {
    let header = if step == 0 { "step,seconds,timestamp,loss,learning rate\n" } else { "" };
    format!("{header}{step},2.0{},{},2.103718,0.000299871\n", step % 7, moment(step))
}

//! The fp32 GEMM shaders under criterion, on the first wgpu adapter, against one that works out one
//! entry in each thread. Every product is checked, and times are the host's.

use std::time::{Duration, Instant};

use criterion::{Criterion, SamplingMode, Throughput, criterion_group, criterion_main};
use roofmark::base::stats;
use roofmark::base::units::Precision;
use roofmark::device::backend::Program;
use roofmark::device::backend::wgpu::{self, Design};
use roofmark::domain::benchmark::gemm::Shape;
use roofmark::domain::record::ExecutionUnit;
use roofmark::measure::bench::{GemmCase, Workload};
use roofmark::measure::sampling::batch;

const CASE: GemmCase = GemmCase::new(Precision::Fp32, Shape::cube(1024));

fn baseline() -> Design {
    Design {
        name: "baseline, one entry a thread".into(),
        units: ExecutionUnit::Vector,
        tile: [16, 16],
        directives: "",
        source: include_str!("baseline.wgsl").into(),
    }
}

fn time(kernel: &mut dyn Program, launches: u64) -> Duration {
    let start = Instant::now();
    batch(kernel, launches).unwrap();
    start.elapsed()
}

/// The kernels take turns, so that a disturbance does not favour one. The first is the baseline.
fn print_speedups(kernels: &mut [Box<dyn Program>]) {
    const ROUNDS: usize = 5;
    let round = |_| Vec::from_iter(kernels.iter_mut().map(|kernel| time(kernel.as_mut(), 1).as_secs_f64()));
    let rounds: Vec<_> = (0..ROUNDS).map(round).collect();
    for (index, kernel) in kernels.iter().enumerate() {
        let median =
            |figure: &dyn Fn(&Vec<f64>) -> f64| stats::median(&Vec::from_iter(rounds.iter().map(figure)));
        let speedup = median(&|times| times[0] / times[index]).unwrap();
        let rate = median(&|times| CASE.counted() / times[index] / 1e9).unwrap();
        println!("{speedup:5.2} x the baseline, {rate:7.2} GFLOP/s: {}", kernel.describe().name);
    }
}

fn shaders(criterion: &mut Criterion) {
    let mut session = match wgpu::open_first(baseline()) {
        Ok(session) => session,
        Err(why) => return eprintln!("The shaders are left out: {why}."),
    };
    let mut staged = CASE.set_up(session.as_mut()).unwrap();
    let mut kernels = session.compile(&staged.calls).unwrap();

    let mut group = criterion.benchmark_group("gemm/fp32/1024");
    group.sample_size(10).sampling_mode(SamplingMode::Flat).warm_up_time(Duration::from_millis(300));
    group.throughput(Throughput::Elements(CASE.counted() as u64));
    for kernel in &mut kernels {
        staged.verifier.reset(kernel.as_mut(), 1).unwrap();
        let first = batch(kernel.as_mut(), 1).unwrap();
        staged.verifier.verify(session.as_mut(), kernel.as_mut(), &first).unwrap();
        group.bench_function(kernel.describe().name, |bencher| {
            bencher.iter_custom(|launches| time(kernel.as_mut(), launches));
        });
    }
    group.finish();
    print_speedups(&mut kernels);
}

criterion_group!(benches, shaders);
criterion_main!(benches);

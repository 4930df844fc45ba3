//! The CPU kernels under criterion: a second opinion on the runner's own timing and statistics.

use std::time::{Duration, Instant};

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use roofmark::base::units::{Bytes, Precision};
use roofmark::device::backend::cpu::Cpu;
use roofmark::device::backend::cpu::isa::Isa;
use roofmark::device::backend::{Backend, Error, MemoryKernel};
use roofmark::device::host::Topology;
use roofmark::domain::benchmark::Metric;
use roofmark::domain::benchmark::collective::Collective;
use roofmark::domain::benchmark::gemm::Shape;
use roofmark::measure::bench::{AnyCase, CollectiveCase, GemmCase, IntensityCase, MemoryCase};
use roofmark::measure::sampling::batch;

const ARRAY_WORDS: u64 = 1 << 27;

fn cases() -> Vec<(AnyCase, String)> {
    let mut cases = Vec::new();
    for precision in [Precision::Fp32, Precision::Fp64, Precision::Bf16, Precision::Int8] {
        let gemm = |side: u64| (AnyCase::Gemm(GemmCase::new(precision, Shape::cube(side))), side.to_string());
        cases.extend([512, 1000, 2048].map(gemm));
    }
    cases.extend(
        MemoryKernel::ALL
            .map(|kernel| (AnyCase::Memory(MemoryCase { kernel, words: ARRAY_WORDS }), "512MiB".into())),
    );
    cases.push((AnyCase::Intensity(IntensityCase { flops: 1024, words: 1 << 20 }), "128".into()));
    let collective =
        |kind| (AnyCase::Collective(CollectiveCase::sized(kind, 2, Bytes::mib(64))), "64MiB".into());
    cases.extend(Collective::MEASURED.map(collective));
    cases
}

fn kernels(criterion: &mut Criterion) {
    for isa in Isa::available() {
        let mut session = Cpu::new(isa, Topology::detect()).open(&[]).unwrap();
        for (case, size) in cases() {
            let staged = match case.set_up(session.as_mut()) {
                Err(Error::Unsupported(_)) => continue,
                staged => staged.unwrap(),
            };
            let mut group = criterion.benchmark_group(format!("{}/{size}", case.benchmark()));
            group
                .sample_size(10)
                .warm_up_time(Duration::from_millis(300))
                .measurement_time(Duration::from_secs(2));
            group.throughput(match case.benchmark().metric() {
                Metric::Bandwidth => Throughput::BytesDecimal(case.counted() as u64),
                _ => Throughput::Elements(case.counted() as u64),
            });
            for mut kernel in session.compile(&staged.calls).unwrap() {
                group.bench_function(kernel.describe().name, |bencher| {
                    bencher.iter_custom(|launches| {
                        let start = Instant::now();
                        batch(kernel.as_mut(), launches).unwrap();
                        start.elapsed()
                    });
                });
            }
            group.finish();
            session.release();
        }
    }
}

criterion_group!(benches, kernels);
criterion_main!(benches);

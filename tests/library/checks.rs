//! A faulty device gets `wrong-result` and no rate, and a sound one is never accused.

use std::cell::Cell;
use std::rc::Rc;

use half::{bf16, f16};
use roofmark::analysis::judge;
use roofmark::base::units::{Bytes, Precision, Seconds};
use roofmark::device::backend::in_place::{self, Bound, Buffer, Device};
use roofmark::device::backend::pattern::Random;
use roofmark::device::backend::{DType, MemoryKernel, Op};
use roofmark::domain::benchmark::collective::Collective;
use roofmark::domain::benchmark::gemm::Shape;
use roofmark::domain::benchmark::transfer::Direction;
use roofmark::domain::benchmark::transfer::HostMemory;
use roofmark::domain::record::{Measurement, Record, Status, Verdict};
use roofmark::measure::bench::{AnyCase, CollectiveCase, GemmCase, IntensityCase, MemoryCase, TransferCase};
use roofmark::measure::runner::{Checks, Phase, Sampling, measure, to_measurement};
use roofmark::measure::worker::Sensors;

use crate::stand_in::StandIn;
use crate::support::take_the_machine;

const WORDS: u64 = 50_001;
const SAMPLING: Sampling = Sampling {
    rest: None,
    warm_up: Seconds(0.0),
    at_least: Seconds(1.0),
    at_most: Seconds(1.0),
    checks: Checks::Added,
};

fn gemm(precision: Precision, [m, n, k]: [u64; 3]) -> AnyCase {
    AnyCase::Gemm(GemmCase::new(precision, Shape { m, n, k }))
}

/// One of each benchmark whose every output bit is known.
fn exact_cases() -> Vec<AnyCase> {
    let transfer = |two_way| {
        AnyCase::Transfer(TransferCase {
            direction: Direction::H2d,
            two_way,
            host_memory: HostMemory::Pinned,
            words: WORDS,
        })
    };
    let mut cases = vec![gemm(Precision::Int8, [301, 203, 9]), transfer(false), transfer(true)];
    cases.push(AnyCase::Intensity(IntensityCase { flops: 16, words: WORDS }));
    cases.extend(MemoryKernel::ALL.map(|kernel| AnyCase::Memory(MemoryCase { kernel, words: WORDS })));
    cases.extend(
        Collective::MEASURED
            .map(|kind| AnyCase::Collective(CollectiveCase { kind, ranks: 2, words: 2 * WORDS })),
    );
    cases
}

fn all_cases() -> Vec<AnyCase> {
    let inexact =
        [Precision::Fp64, Precision::Fp32, Precision::Bf16].map(|precision| gemm(precision, [65, 33, 40]));
    [exact_cases(), inexact.into()].concat()
}

fn measured(device: &mut StandIn, case: &AnyCase, progress: &dyn Fn(Phase)) -> Measurement {
    let _machine = take_the_machine();
    let outcome =
        measure(in_place::session(device.clone()).as_mut(), &Sensors::default(), case, SAMPLING, progress);
    to_measurement(case, &[], outcome)
}

#[track_caller]
fn assert_sound(mut device: StandIn, case: &AnyCase) {
    let result = measured(&mut device, case, &drop);
    assert!(result.checked && result.rate().is_some(), "{case:?}: {:?}", result.reason);
}

/// Gives the reason.
#[track_caller]
fn assert_wrong(result: Measurement) -> String {
    assert_eq!(result.status, Status::WrongResult, "{} {:?}", result.id(), result.case);
    assert_eq!((result.value, result.best, result.seconds, result.checked), (None, None, None, false));
    assert!(result.samples.is_empty());
    let record = judge(Record { measurements: vec![result], ..Record::new(Vec::new(), Vec::new()) });
    assert_eq!(record.verdict, Verdict::Fail);
    record.measurements[0].reason.clone().unwrap()
}

#[track_caller]
fn assert_caught(mut device: StandIn, case: &AnyCase) -> String {
    assert_wrong(measured(&mut device, case, &drop))
}

fn launch(cpu: &mut dyn Device, operation: &[Bound]) {
    cpu.prepare(operation).unwrap()[0].time(1).unwrap();
}

fn last_output(operation: &[Bound]) -> &Buffer {
    operation.last().unwrap().sets.last().unwrap().outputs.last().unwrap()
}

/// Does the work, and then passes one 32-bit word of its output through `spoil`.
fn spoiling(word: u64, spoil: fn(u32) -> u32) -> StandIn {
    StandIn::new(move |cpu, operation| {
        let (output, offset, mut bytes) = (last_output(operation), Bytes(4 * word), [0; 4]);
        // The partial sums of a read are not all rewritten, and a second flip would undo the first.
        output.write(offset, &bytes).unwrap();
        launch(cpu, operation);
        output.read(offset, &mut bytes).unwrap();
        output.write(offset, &spoil(u32::from_le_bytes(bytes)).to_le_bytes()).unwrap();
    })
}

/// A plain GEMM that passes its inputs through `narrow`, adds in fp32 and stores as `output`.
fn plain_gemm(output: DType, narrow: fn(f32) -> f32) -> StandIn {
    let mut device = StandIn::new(move |_, operation| {
        let [Bound { op: Op::Gemm { precision, shape: Shape { m, n, k } }, sets: operands }] = operation
        else {
            unreachable!()
        };
        let matrix = |buffer: &Buffer, lines: u64| -> Vec<f32> {
            let size = precision.size_of(1).0;
            let mut bytes = vec![0; (lines * k * size) as usize];
            buffer.read(Bytes(0), &mut bytes).unwrap();
            let bits =
                |element: &[u8]| element.iter().rev().fold(0, |bits, byte| bits << 8 | u64::from(*byte));
            bytes
                .chunks(size as usize)
                .map(|element| narrow(precision.decode(bits(element)) as f32))
                .collect()
        };
        let (a, b) = (matrix(&operands[0].inputs[0], *m), matrix(&operands[0].inputs[1], *n));
        let mut product = Vec::new();
        for column in b.chunks(*k as usize) {
            for row in a.chunks(*k as usize) {
                let sum: f32 = row.iter().zip(column).map(|(left, right)| left * right).sum();
                match output {
                    DType::Fp16 => product.extend(f16::from_f32(sum).to_le_bytes()),
                    DType::Bf16 => product.extend(bf16::from_f32(sum).to_le_bytes()),
                    _ => product.extend(sum.to_le_bytes()),
                }
            }
        }
        operands[0].outputs[0].write(Bytes(0), &product).unwrap();
    });
    device.gemm_output = Some(output);
    device
}

#[test]
fn honest_work_passes() {
    all_cases().iter().for_each(|case| assert_sound(StandIn::new(launch), case));
}

#[test]
fn one_low_bit_is_caught_wherever_results_are_exact() {
    for case in exact_cases() {
        assert_caught(spoiling(25_013, |word| word ^ 1), &case);
    }
    let write = AnyCase::Memory(MemoryCase { kernel: MemoryKernel::Write, words: WORDS });
    assert_eq!(
        assert_caught(spoiling(25_013, |word| word ^ 1), &write),
        "1 of 50001 words of the output are wrong; word 25013 is 3.0000002 and should be 3"
    );
}

#[test]
fn one_entry_of_a_product_with_the_wrong_sign_is_caught() {
    for shape in [[301, 203, 1], [301, 203, 300], [1, 30_000, 2], [30_000, 1, 2]] {
        assert_caught(spoiling(25_013, |word| word ^ 1 << 31), &gemm(Precision::Fp32, shape));
    }
}

#[test]
fn a_thousandth_of_an_entry_is_caught_anywhere_in_a_product() {
    const SHAPE: [u64; 3] = [131, 67, 300];
    for entry in (0..SHAPE[0] * SHAPE[1]).step_by(397) {
        let device = spoiling(entry, |word| {
            (f32::from_bits(word) * 1.001 + 0.006f32.copysign(f32::from_bits(word))).to_bits()
        });
        let place = format!("the entry in row {} and column {} is", entry % SHAPE[0], entry / SHAPE[0]);
        assert!(assert_caught(device, &gemm(Precision::Fp32, SHAPE)).starts_with(&place), "{place}");
    }
}

#[test]
fn two_entries_that_change_places_are_caught() {
    for first in 70..78 {
        let device = StandIn::new(move |cpu, operation| {
            launch(cpu, operation);
            let (output, mut pair) = (last_output(operation), [0; 8]);
            output.read(Bytes(4 * first), &mut pair).unwrap();
            pair.rotate_left(4);
            output.write(Bytes(4 * first), &pair).unwrap();
        });
        assert_caught(device, &gemm(Precision::Fp32, [4100, 40, 16]));
    }
}

#[test]
fn one_low_bit_in_any_one_timed_batch_is_caught() {
    // Tuning takes one batch, and sampling three.
    for (case, spoiled_batch) in all_cases().into_iter().flat_map(|case| [(case, 3), (case, 4)]) {
        let batches = Cell::new(0);
        let device = StandIn::new(move |cpu, operation| {
            launch(cpu, operation);
            batches.set(batches.get() + 1);
            if batches.get() == spoiled_batch {
                let (output, mut byte) = (last_output(operation), [0]);
                output.read(Bytes(800), &mut byte).unwrap();
                output.write(Bytes(800), &[byte[0] ^ 1]).unwrap();
            }
        });
        assert_caught(device, &case);
    }
}

#[test]
fn a_huge_entry_does_not_widen_its_own_tolerance() {
    for precision in [Precision::Fp64, Precision::Fp32] {
        assert_caught(spoiling(25_013, |word| word ^ 1 << 30), &gemm(precision, [301, 203, 1]));
    }
}

#[test]
fn one_lost_tile_of_a_very_large_product_is_caught() {
    const HEIGHT: u64 = 4200;
    let device = StandIn::new(|cpu, operation| {
        launch(cpu, operation);
        for column in 1001..1007 {
            last_output(operation).write(Bytes(4 * (column * HEIGHT + 1001)), &[0; 64]).unwrap();
        }
    });
    assert_eq!(
        assert_caught(device, &gemm(Precision::Fp32, [HEIGHT, 4200, 1])).split(" is ").next(),
        Some("the entry in row 1001 and column 1001")
    );
}

#[test]
fn work_that_is_dropped_is_caught_even_after_a_sound_warm_up() {
    for case in all_cases() {
        assert_caught(StandIn::new(|_, _| {}), &case);

        let phase = Rc::new(Cell::new(Phase::Opening));
        let seen = phase.clone();
        let mut tiring = StandIn::new(move |cpu, operation| {
            if seen.get() != Phase::Sampling {
                launch(cpu, operation);
            }
        });
        assert_wrong(measured(&mut tiring, &case, &|now| phase.set(now)));
    }
}

#[test]
fn tf32_does_not_pass_for_fp32() {
    let to_tf32 = |value: f32| f32::from_bits((value.to_bits() + 0x1000) >> 13 << 13);
    for shape in [[64, 64, 1], [64, 64, 512], [8, 8, 262_144]] {
        assert_sound(plain_gemm(DType::Fp32, |value| value), &gemm(Precision::Fp32, shape));
        assert_caught(plain_gemm(DType::Fp32, to_tf32), &gemm(Precision::Fp32, shape));
    }
}

#[test]
fn rounding_is_never_called_wrong_however_lopsided_the_shape() {
    let formats = [
        (Precision::Fp32, DType::Fp32),
        (Precision::Tf32, DType::Fp32),
        (Precision::Fp16, DType::Fp16),
        (Precision::Bf16, DType::Bf16),
        (Precision::Fp8, DType::Fp16),
    ];
    let lopsided = [[1, 1, 1], [2, 2, 1 << 20], [1, 100_000, 1], [100_000, 1, 1], [2, 50_000, 2]];
    let shallow = (20..60).map(|side| [side, 3 * side, 1]);
    for shape in lopsided.into_iter().chain(shallow) {
        for (precision, output) in formats {
            assert_sound(plain_gemm(output, |value| value), &gemm(precision, shape));
        }
    }
}

#[test]
fn an_fp16_entry_may_underflow() {
    // The last corner is always sampled, so each side ends on a tiny input.
    let side = |seed| {
        let inputs = Random::new(Precision::Fp16, seed);
        1 + (0..).find(|index| inputs.value(*index).abs() < 1e-3).unwrap()
    };
    assert_sound(plain_gemm(DType::Fp16, |value| value), &gemm(Precision::Fp16, [side(1), side(2), 1]));
}

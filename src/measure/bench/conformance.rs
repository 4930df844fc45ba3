//! The suite that every back end must pass: each of its kernels on awkward sizes, and proof that
//! the checks notice when an output is wrong.

use super::{
    Audit, Case, CollectiveCase, GemmCase, IntensityCase, MemoryCase, PeerCase, Staged, TransferCase,
};
use crate::base::units::{Bytes, Precision};
use crate::device::backend::{Error, MemoryKernel, Result, Session, checksum_on_host};
use crate::domain::benchmark::collective::Collective;
use crate::domain::benchmark::gemm::Shape;
use crate::domain::benchmark::transfer::Direction;
use crate::domain::benchmark::transfer::HostMemory;
use strum::IntoEnumIterator;

/// Around the edges of tiles, vectors, cache lines and cache blocks. The last four suit every library, and
/// the last two are larger than what a GPU's reference works on at a time.
const SHAPES: [[u64; 3]; 12] = [
    [1, 1, 1],
    [2, 3, 5],
    [17, 7, 33],
    [97, 61, 3],
    [1, 203, 129],
    [211, 1, 127],
    [131, 259, 67],
    [35, 29, 4099],
    [128, 128, 128],
    [384, 256, 640],
    [2176, 16, 32],
    [16, 2176, 32],
];
const WORDS: [u64; 6] = [1, 3, 64, 1023, 65_537, 1_000_003];

/// The cases for one device.
pub fn local_cases() -> Vec<Case> {
    let mut cases = Vec::new();
    for precision in Precision::iter() {
        // Every other shape rotates through copies of its operands.
        let gemm = |([m, n, k], copies): ([u64; 3], u64)| {
            Case::Gemm(GemmCase { copies, ..GemmCase::new(precision, Shape { m, n, k }) })
        };
        cases.extend(SHAPES.into_iter().zip([2, 1].into_iter().cycle()).map(gemm));
    }
    for words in WORDS {
        cases.extend(MemoryKernel::ALL.map(|kernel| Case::Memory(MemoryCase { kernel, words })));
    }
    for (words, flops) in [(1, 4096), (1023, 255), (65_537, 16), (1_000_003, 1), (200_000, 2)] {
        cases.push(Case::Intensity(IntensityCase { flops, words }));
    }
    for (words, host_memory) in
        [(1, HostMemory::Pinned), (65_537, HostMemory::Pinned), (1023, HostMemory::Pageable)]
    {
        for direction in [Direction::H2d, Direction::D2h] {
            cases.extend(
                [false, true]
                    .map(|two_way| Case::Transfer(TransferCase { direction, two_way, host_memory, words })),
            );
        }
    }
    cases
}

/// The cases for a group of up to `most_ranks`, an odd count included.
pub fn group_cases(most_ranks: u32) -> Vec<Case> {
    let mut counts = vec![2.min(most_ranks), 3.min(most_ranks), most_ranks];
    counts.dedup();
    let sized = |ranks| {
        [Bytes(1), Bytes(250_000)]
            .map(|size| Collective::MEASURED.map(|kind| CollectiveCase::sized(kind, ranks, size)))
    };
    let last = most_ranks.saturating_sub(1);
    let copies =
        [(0, last, 65_537), (last, 0, 3)].map(|(from, to, words)| Case::Peer(PeerCase { from, to, words }));
    counts.into_iter().flat_map(sized).flatten().map(Case::Collective).chain(copies).collect()
}

/// Puts every kernel that the back end offers for `case` to the test, and says how many there were.
pub fn conform(session: &mut dyn Session, case: &Case) -> Result<usize> {
    let kernels = case.stage(session).and_then(|staged| exercise(session, staged));
    session.release();
    kernels
}

fn exercise(session: &mut dyn Session, staged: Staged) -> Result<usize> {
    let Staged { operation, rotation, mut audit, .. } = staged;
    // Twice round, since launching again must not change the result.
    let launches = 2 * rotation;
    audit.reset(session, launches)?;
    expect_caught(audit.verify(session, launches), "work that was never launched")?;
    let mut kernels = session.prepare(&operation)?;
    for kernel in &mut kernels {
        audit.reset(session, launches)?;
        let time = kernel.time(launches)?;
        if !(time.0.is_finite() && time.0 > 0.0) {
            return Err(Error::Device(format!("{} was timed at {time}", kernel.describe().name)));
        }
        audit.verify(session, launches).map_err(|error| match error {
            Error::WrongResult(why) => Error::WrongResult(format!("{}: {why}", kernel.describe().name)),
            other => other,
        })?;
    }
    let Some(last) = kernels.last_mut() else { return Ok(0) };
    expect_caught(audit.verify(session, launches), "a batch that was never launched")?;
    last.time(launches)?;
    for output in 0..audit.outputs.len() {
        let (buffer, words) = (audit.outputs[output].buffer, audit.size.0 / 4);
        if session.checksums(&[buffer], words)? != [checksum_on_host(session, buffer, words)?] {
            return Err(Error::WrongResult("the device's checksum of an output is not the host's".into()));
        }
        // In an entry near zero, even a high bit can be worth less than rounding.
        expect_flip_caught(session, &mut audit, launches, output, 2)
            .or_else(|_| expect_flip_caught(session, &mut audit, launches, output, 3))?;
    }
    audit.verify(session, launches)?;
    Ok(kernels.len())
}

/// Flips a high bit of the element that lies one part in `parts` along, whatever its size. Both the
/// checksum and the reference must see it.
fn expect_flip_caught(
    session: &mut dyn Session,
    audit: &mut Audit,
    launches: u64,
    output: usize,
    parts: u64,
) -> Result<()> {
    let (buffer, size) = (audit.outputs[output].buffer, audit.size.0);
    let (offset, mut byte) = (Bytes(((size / parts) | 7).min(size - 1)), [0]);
    session.read(buffer, offset, &mut byte)?;
    session.write(buffer, offset, &[byte[0] ^ 0x40])?;
    let differing = audit.differing(session, launches)?;
    let caught = expect_caught(audit.outputs[output].check.verify(session), "a flipped bit");
    session.write(buffer, offset, &byte)?;
    if differing == [output] {
        caught
    } else {
        Err(Error::Device("the checksum missed a flipped bit".into()))
    }
}

fn expect_caught<T>(verdict: Result<T>, fault: &str) -> Result<()> {
    match verdict {
        Err(Error::WrongResult(_)) => Ok(()),
        Ok(_) => Err(Error::Device(format!("the check did not notice {fault}"))),
        Err(other) => Err(other),
    }
}

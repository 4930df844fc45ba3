//! The suite that every back end must pass: each of its kernels on awkward sizes, and proof that
//! the checks notice when an output is wrong.

use super::{
    Case, CollectiveCase, GemmCase, IntensityCase, MemoryCase, Output, PeerCase, Staged, TransferCase,
};
use crate::backend::{Collective, Error, Result, Session, Shape, Stream, checksum_on_host};
use crate::record::{Direction, HostMemory};
use crate::units::{Bytes, Precision};

/// Around the edges of tiles, vectors, cache lines and cache blocks. The last two suit every library.
const SHAPES: [[u64; 3]; 10] = [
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
];
const WORDS: [u64; 6] = [1, 3, 64, 1023, 65_537, 1_000_003];

/// The cases for one device.
pub fn local_cases() -> Vec<Case> {
    let mut cases = Vec::new();
    for precision in Precision::ALL {
        // Every other shape rotates through copies of its operands.
        let gemm = |([m, n, k], copies): ([u64; 3], u64)| {
            Case::Gemm(GemmCase { precision, shape: Shape { m, n, k }, copies })
        };
        cases.extend(SHAPES.into_iter().zip([2, 1].into_iter().cycle()).map(gemm));
    }
    for words in WORDS {
        cases.extend(Stream::ALL.map(|kernel| Case::Memory(MemoryCase { kernel, words })));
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
            .map(|size| Collective::ALL.map(|kind| CollectiveCase::sized(kind, ranks, size)))
    };
    let last = most_ranks.saturating_sub(1);
    let copies =
        [(0, last, 65_537), (last, 0, 3)].map(|(from, to, words)| Case::Peer(PeerCase { from, to, words }));
    counts.into_iter().flat_map(sized).flatten().map(Case::Collective).chain(copies).collect()
}

/// Puts every kernel that the back end offers for `case` to the test, and says how many there were.
pub fn conform(session: &mut dyn Session, case: &Case) -> Result<usize> {
    let kernels = case.stage(session).and_then(|staged| exercise(session, &staged));
    session.release();
    kernels
}

fn exercise(session: &mut dyn Session, staged: &Staged) -> Result<usize> {
    staged.reset_outputs(session)?;
    expect_caught(session, staged, "work that was never launched")?;
    let mut kernels = session.prepare(&staged.operation)?;
    for kernel in &mut kernels {
        staged.reset_outputs(session)?;
        // Twice round, since launching again must not change the result.
        let time = kernel.time(2 * staged.rotation)?;
        if !(time.0.is_finite() && time.0 > 0.0) {
            return Err(Error::Failed(format!("{} was timed at {time}", kernel.describe().name)));
        }
        staged.check.verify(session).map_err(|error| match error {
            Error::WrongResult(why) => Error::WrongResult(format!("{}: {why}", kernel.describe().name)),
            other => other,
        })?;
    }
    for output in &staged.outputs {
        let words = output.size.0 / 4;
        if session.checksum(output.buffer, words)? != checksum_on_host(session, output.buffer, words)? {
            return Err(Error::WrongResult("the device's checksum of an output is not the host's".into()));
        }
        // In an entry near zero, even a high bit can be worth less than rounding.
        expect_flip_caught(session, staged, output, 2)
            .or_else(|_| expect_flip_caught(session, staged, output, 3))?;
    }
    staged.check.verify(session)?;
    Ok(kernels.len())
}

/// Flips a high bit of the element that lies one part in `parts` along, whatever its size.
fn expect_flip_caught(session: &mut dyn Session, staged: &Staged, output: &Output, parts: u64) -> Result<()> {
    let offset = Bytes(((output.size.0 / parts) | 7).min(output.size.0 - 1));
    let mut byte = [0];
    session.read(output.buffer, offset, &mut byte)?;
    session.write(output.buffer, offset, &[byte[0] ^ 0x40])?;
    let caught = expect_caught(session, staged, "a flipped bit");
    session.write(output.buffer, offset, &byte)?;
    caught
}

fn expect_caught(session: &mut dyn Session, staged: &Staged, fault: &str) -> Result<()> {
    match staged.check.verify(session) {
        Err(Error::WrongResult(_)) => Ok(()),
        Ok(()) => Err(Error::Failed(format!("the check did not notice {fault}"))),
        Err(other) => Err(other),
    }
}

//! Checks a soak's products while the load goes on.

use std::time::Instant;

use crate::backend::pattern::POISON;
use crate::backend::{Result, Session};
use crate::bench::Staged;
use crate::record::journal::Sample;
use crate::units::Seconds;

/// Every copy of the operands is the same, so every product must have the same bits.
pub struct Auditor<'a> {
    pub staged: &'a Staged,
    checksum: u32,
    next: usize,
    /// The products that the latest batch wrote and no check has seen.
    pub unchecked: usize,
    pub has_found_wrong: bool,
    pub spent: Seconds,
}

impl<'a> Auditor<'a> {
    /// The first product must just have been checked against the host.
    pub fn new(session: &mut dyn Session, staged: &'a Staged) -> Result<Self> {
        let first = &staged.outputs[0];
        Ok(Self {
            staged,
            checksum: session.checksum(first.buffer, first.size.0 / 4)?,
            next: 0,
            unchecked: 0,
            has_found_wrong: false,
            spent: Seconds(0.0),
        })
    }

    /// Checks the next product, and poisons it so that the next check needs new work to pass.
    pub fn check_next(&mut self, session: &mut dyn Session, sample: &mut Sample) -> Result<()> {
        let (started, output) = (Instant::now(), &self.staged.outputs[self.next]);
        sample.checked += 1;
        let words = output.size.0 / 4;
        let checksum = session.checksum(output.buffer, words)?;
        if checksum != self.checksum {
            sample.wrong += 1;
            sample.unwritten +=
                u64::from(checksum == u32::from_le_bytes([POISON; 4]).wrapping_mul(words as u32));
        }
        session.fill(output.buffer, &output.before)?;
        self.unchecked -= 1;
        self.next = (self.next + 1) % self.staged.outputs.len();
        self.spent = self.spent + started.elapsed().into();
        Ok(())
    }
}

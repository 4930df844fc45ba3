//! Checks the outputs of batch after batch: the first against a reference, and the others against
//! the first, bit for bit, by a checksum that costs one pass through memory.

use super::WORD;
use crate::base::units::Bytes;
use crate::device::backend::pattern::{Fill, POISON, mix};
use crate::device::backend::{Buffer, Error, Result, Session};

/// Compares an output with a reference that the kernels had no part in.
pub trait Check {
    fn describe(&self) -> String;

    /// Where rounding is allowed for, gives the largest share of the tolerance that was used.
    fn verify(&self, session: &mut dyn Session) -> Result<Option<f64>>;
}

pub struct Output {
    pub buffer: Buffer,
    pub check: Box<dyn Check>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Writing {
    /// Each launch writes all the outputs.
    Together,
    /// Launch `n` of a batch writes output `n % len`, and all get the same bits.
    InTurn,
}

pub struct Audit {
    pub outputs: Vec<Output>,
    /// Of each output.
    pub size: Bytes,
    /// What an output holds before the work: never the right answer.
    pub blank: Fill,
    writing: Writing,
    /// Of the outputs that passed their checks.
    checksums: Vec<u32>,
    pub tolerance_used: Option<f64>,
}

/// How many of a batch's outputs were looked at, and what was found.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tally {
    pub checked: u64,
    pub wrong: u64,
    /// Among the wrong ones.
    pub unwritten: u64,
}

impl Audit {
    pub fn new(outputs: Vec<Output>, size: Bytes, writing: Writing) -> Self {
        Self { outputs, size, blank: Fill::Poison, writing, checksums: Vec::new(), tolerance_used: None }
    }

    /// For batches of `launches`.
    pub fn describe(&self, launches: u64) -> String {
        let seen = match self.launches_seen(launches) {
            seen if seen == launches => "every launch".into(),
            1 => "the last launch of every batch".into(),
            seen => format!("the last {seen} launches of every batch of {launches}"),
        };
        format!("{}; then {seen} against that output, by checksum", self.outputs[0].check.describe())
    }

    /// Of a batch, the launches whose output no later one overwrites.
    pub fn launches_seen(&self, launches: u64) -> u64 {
        match self.writing {
            Writing::Together => 1,
            Writing::InTurn => launches.min(self.outputs.len() as u64),
        }
    }

    pub fn has_reference(&self) -> bool {
        !self.checksums.is_empty()
    }

    /// Starts anew, for a kernel that runs in batches of up to `launches`. Another kernel may round otherwise.
    pub fn reset(&mut self, session: &mut dyn Session, launches: u64) -> Result<()> {
        self.checksums.clear();
        self.written_by(launches).iter().try_for_each(|buffer| session.fill(*buffer, &self.blank))
    }

    /// After a batch. It leaves outputs that only new work can make right.
    pub fn verify(&mut self, session: &mut dyn Session, launches: u64) -> Result<()> {
        let is_first = !self.has_reference();
        if let Some(wrong) = self.differing(session, launches)?.first() {
            // The output is wrong whatever the reference makes of it, which can only say more.
            return Err(match self.outputs[*wrong].check.verify(session) {
                Err(place @ Error::WrongResult(_)) => place,
                _ => Error::WrongResult("two launches on the same inputs gave different bits".into()),
            });
        }
        self.clear(session, launches)?;
        if is_first && self.differing(session, 1)?.len() < self.checksums.len() {
            return Err(Error::WrongResult("an output still looks right after it was overwritten".into()));
        }
        Ok(())
    }

    /// [`Audit::verify`] for a load that goes on after a wrong result.
    pub fn tally(&mut self, session: &mut dyn Session, launches: u64) -> Result<Tally> {
        let mut tally = Tally { checked: self.written_by(launches).len() as u64, ..Tally::default() };
        for wrong in self.differing(session, launches)? {
            let mut start = vec![0; self.size.min(WORD).0 as usize];
            session.read(self.outputs[wrong].buffer, Bytes(0), &mut start)?;
            tally.wrong += 1;
            tally.unwritten += u64::from(start.iter().all(|byte| *byte == POISON));
        }
        self.clear(session, launches)?;
        Ok(tally)
    }

    /// The outputs of a batch that are not what they should be. It changes none.
    pub(super) fn differing(&mut self, session: &mut dyn Session, launches: u64) -> Result<Vec<usize>> {
        let found = self.take_checksums(session, &self.written_by(launches))?;
        if !self.has_reference() {
            let distinct = self.written_by(1).len();
            for output in &self.outputs[..distinct] {
                self.tolerance_used = output.check.verify(session)?;
            }
            self.checksums = found[..distinct].to_vec();
        }
        let pairs = found.iter().zip(self.checksums.iter().cycle()).enumerate();
        Ok(pairs.filter(|(_, (found, right))| found != right).map(|(output, _)| output).collect())
    }

    fn written_by(&self, launches: u64) -> Vec<Buffer> {
        let count = if self.writing == Writing::InTurn { launches as usize } else { self.outputs.len() };
        self.outputs.iter().take(count).map(|output| output.buffer).collect()
    }

    fn take_checksums(&self, session: &mut dyn Session, buffers: &[Buffer]) -> Result<Vec<u32>> {
        let words = self.size.0 / WORD.0;
        let mut checksums = session.checksums(buffers, words)?;
        // An odd number of 16-bit entries ends in half a word.
        let rest = (self.size.0 % WORD.0) as usize;
        for (checksum, buffer) in checksums.iter_mut().zip(buffers).filter(|_| rest > 0) {
            let mut last = [0; 4];
            session.read(*buffer, WORD * words, &mut last[..rest])?;
            *checksum = checksum.wrapping_add(mix(words as u32, u32::from_le_bytes(last)));
        }
        Ok(checksums)
    }

    fn clear(&self, session: &mut dyn Session, launches: u64) -> Result<()> {
        let written = self.written_by(launches);
        match self.writing {
            Writing::InTurn => session.spoil(&written, self.size),
            Writing::Together => written.iter().try_for_each(|buffer| session.fill(*buffer, &self.blank)),
        }
    }
}

//! Exact checks of arrays whose every word is known in advance.

use std::ops::Range;

use super::WORD;
use super::verifier::Check;
use crate::base::units::Bytes;
use crate::device::backend::pattern::{POISON, Sequence};
use crate::device::backend::{Error, Result, SUM_SLOTS, Session, Tensor};

pub const INTEGER_DATA: &str = "random whole numbers in fp32, so that every result is exact";

/// The words that the host reads at a time.
const WINDOW: u64 = 1 << 12;

/// A stretch of an output, and what it must hold.
pub struct Span {
    /// For the message: "the output", "rank 3".
    pub owner: String,
    pub words: Range<u64>,
    pub expected: Sequence,
}

impl Span {
    pub fn whole(owner: &str, words: u64, expected: Sequence) -> Box<dyn Check> {
        Box::new(vec![Self { owner: owner.into(), words: 0..words, expected }])
    }

    fn verify(&self, session: &mut dyn Session, output: Tensor) -> Result<()> {
        let Range { start, end } = self.words;
        let wrong = self.count_wrong(session, output, start..end)?;
        // The device has compared every word. The host looks for itself at the first wrong word, or at both ends.
        if wrong > 0 {
            let first = self.first_wrong_window(session, output)?;
            self.verify_window(session, output, first, wrong)?;
            return Err(self.error(wrong, "a second look finds them right, so reads are unreliable"));
        }
        self.verify_window(session, output, start, 1)?;
        self.verify_window(session, output, end.saturating_sub(WINDOW).max(start), 1)
    }

    fn error(&self, wrong: u64, detail: &str) -> Error {
        let words = self.words.end - self.words.start;
        Error::WrongResult(format!("{wrong} of {words} words of {} are wrong; {detail}", self.owner))
    }

    fn expected_from(&self, word: u64) -> Sequence {
        self.expected.skip(word - self.words.start)
    }

    fn count_wrong(&self, session: &mut dyn Session, output: Tensor, words: Range<u64>) -> Result<u64> {
        let right = session.count_matches(output, words.clone(), &self.expected_from(words.start))?;
        Ok((words.end - words.start).abs_diff(right))
    }

    fn first_wrong_window(&self, session: &mut dyn Session, output: Tensor) -> Result<u64> {
        let Range { mut start, mut end } = self.words;
        while end - start > WINDOW {
            let middle = start.midpoint(end);
            if self.count_wrong(session, output, start..middle)? > 0 { end = middle } else { start = middle }
        }
        Ok(start)
    }

    /// `wrong` is the count for the message, should a word differ.
    fn verify_window(&self, session: &mut dyn Session, output: Tensor, first: u64, wrong: u64) -> Result<()> {
        let words = first..self.words.end.min(first + WINDOW);
        let mut found = vec![0f32; (words.end - words.start) as usize];
        let mut expected = found.clone();
        session.read(output, WORD * words.start, bytemuck::cast_slice_mut(&mut found))?;
        self.expected_from(words.start).write(&mut expected);
        let mut triples = words.zip(found).zip(expected);
        let difference = triples.find(|((_, found), expected)| found.to_bits() != expected.to_bits());
        let Some(((word, found), expected)) = difference else { return Ok(()) };
        Err(match found.to_le_bytes() {
            [POISON, POISON, POISON, POISON] => self.error(wrong, &format!("word {word} was never written")),
            _ => self.error(wrong, &format!("word {word} is {found} and should be {expected}")),
        })
    }
}

impl Check for Vec<Span> {
    fn describe(&self) -> String {
        "every word, bit for bit".into()
    }

    fn verify(&self, session: &mut dyn Session, output: Tensor) -> Result<Option<f64>> {
        self.iter().try_for_each(|span| span.verify(session, output)).map(|()| None)
    }
}

/// The partial sums must add up to the sum of the input.
pub struct Sum {
    pub input: Sequence,
    pub words: u64,
}

impl Check for Sum {
    fn describe(&self) -> String {
        "the sum of every word, exactly".into()
    }

    fn verify(&self, session: &mut dyn Session, sums: Tensor) -> Result<Option<f64>> {
        let mut slots = vec![0u32; SUM_SLOTS as usize];
        session.read(sums, Bytes(0), bytemuck::cast_slice_mut(&mut slots))?;
        let (found, expected) =
            (slots.into_iter().fold(0, u32::wrapping_add), self.input.sum_of_bits(self.words));
        if found == expected {
            return Ok(None);
        }
        Err(Error::WrongResult(match found {
            0 => "the sum of the words was never written".into(),
            _ => format!("the words that were read add up to {found:#010x}, not {expected:#010x}"),
        }))
    }
}

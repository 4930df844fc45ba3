//! Prompts of random words, no two alike, so that a prefix cache has nothing to reuse.

use std::sync::atomic::{AtomicU32, Ordering};

use crate::device::backend::pattern::mix;

/// Common enough to be one token each in most vocabularies.
const WORDS: &str = "time year people way day man thing woman life child world school state family student group \
    country problem hand part place case week company system program question work government number night point \
    home water room mother area money story fact month lot right test book eye job word business issue side kind \
    head house service friend father power hour game line end member law car city name team minute idea body back \
    parent face level office door health person art war history party result change morning reason research girl \
    moment air teacher force foot boy age policy music market sense nation plan college interest field light road \
    paper table river tree stone fire food sea wind rain star ship farm bird horse glass garden window winter";

/// These words spell a prompt's number, the fastest digit first.
pub const FEWEST_WORDS: u32 = 4;

pub struct Prompts {
    vocabulary: Vec<&'static str>,
    seed: u32,
    made: AtomicU32,
}

impl Prompts {
    pub fn new(seed: u32) -> Self {
        Self { vocabulary: WORDS.split_whitespace().collect(), seed, made: AtomicU32::new(0) }
    }

    pub fn next(&self, words: u32) -> String {
        let number = self.made.fetch_add(1, Ordering::Relaxed).wrapping_add(mix(self.seed, 0) >> 1);
        let (base, own_seed) = (self.vocabulary.len() as u32, mix(self.seed, number));
        let word = |place: u32| {
            let choice = if place < FEWEST_WORDS { number / base.pow(place) } else { mix(own_seed, place) };
            self.vocabulary[(choice % base) as usize]
        };
        (0..words.max(FEWEST_WORDS)).map(word).collect::<Vec<_>>().join(" ")
    }
}

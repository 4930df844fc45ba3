//! What the requests of one level add up to.

use std::ops::Range;

use super::Failure;
use super::answer::Answer;
use super::percentiles::{Histogram, Sorted};
use crate::base::stats;
use crate::base::units::{Seconds, TokenRate};
use crate::domain::record::inference::{Failures, Level, Sla};

#[derive(Default)]
pub struct LevelStats {
    /// Each with only its first arrival, to save memory.
    answers: Vec<Answer>,
    failures: Vec<Failures>,
    pub resent: u64,
    gaps: Histogram,
    /// Those of any request that fell into the window.
    input_tokens: f64,
    output_tokens: f64,
}

impl LevelStats {
    /// `window` is on the answer's own clock. Its tokens are spread evenly over its chunks.
    pub fn add_tokens(&mut self, answer: &Answer, window: Range<f64>) {
        let inside = answer.arrivals.iter().filter(|arrival| window.contains(&arrival.0)).count();
        self.output_tokens += f64::from(answer.output_tokens) * inside as f64 / answer.arrivals.len() as f64;
        if window.contains(&answer.ttft().0) {
            self.input_tokens += f64::from(answer.input_tokens);
        }
    }

    pub fn add_times(&mut self, answer: &Answer) {
        answer.arrivals.windows(2).for_each(|pair| self.gaps.add(Seconds(pair[1].0 - pair[0].0)));
        self.answers.push(Answer { arrivals: vec![answer.ttft()], ..*answer });
    }

    pub fn add_failure(&mut self, failure: &Failure) {
        match self.failures.iter_mut().find(|known| known.kind == failure.kind) {
            Some(known) => known.count += 1,
            None => {
                self.failures.push(Failures { kind: failure.kind, count: 1, message: failure.to_string() })
            }
        }
    }

    pub fn level(mut self, sla: Sla, window: Seconds, chips: u32) -> Level {
        self.failures.sort_by_key(|failures| std::cmp::Reverse(failures.count));
        let failed: u64 = self.failures.iter().map(|failures| failures.count).sum();
        let sorted = |time: fn(&Answer) -> Option<Seconds>| Sorted::new(self.answers.iter().filter_map(time));
        let mean = |count: fn(&Answer) -> Option<u32>| {
            stats::mean(&Vec::from_iter(self.answers.iter().filter_map(count).map(f64::from)))
        };
        let ttfts = sorted(|answer| Some(answer.ttft()));
        let (ttft, tpot) = (ttfts.summary(), sorted(Answer::tpot).summary());
        let sla_ttft = ttfts.at(sla.percentile, failed);
        // An answer of one token has no later token to be late with.
        let sla_tpot = sorted(|answer| Some(answer.tpot().unwrap_or_default())).at(sla.percentile, failed);
        let is_good = |answer: &&Answer| answer.ttft() <= sla.ttft && answer.tpot() <= Some(sla.tpot);
        let input_tokens = mean(|answer| Some(answer.input_tokens));
        let per_chip = |tokens: f64| TokenRate(tokens / window.0 / f64::from(chips));
        let rate = |tokens: f64, time: Seconds| Some(TokenRate(tokens / time.0)).filter(|_| time.0 > 0.0);
        Level {
            seconds: window,
            requests: self.answers.len() as u64 + failed,
            keeps_sla: sla_ttft
                .zip(sla_tpot)
                .is_some_and(|(ttft, tpot)| ttft <= sla.ttft && tpot <= sla.tpot),
            sla_ttft,
            sla_tpot,
            goodput: self.answers.iter().filter(is_good).count() as f64 / window.0,
            output_rate: per_chip(self.output_tokens),
            input_rate: per_chip(self.input_tokens),
            output_rate_per_user: tpot.and_then(|tpot| rate(1.0, tpot.p50)),
            input_rate_per_user: input_tokens.zip(ttft).and_then(|(tokens, ttft)| rate(tokens, ttft.p50)),
            ttft,
            tpot,
            inter_token: self.gaps.summary(),
            end_to_end: sorted(|answer| Some(answer.ended)).summary(),
            input_tokens,
            output_tokens: mean(|answer| Some(answer.output_tokens)),
            cached_tokens: mean(|answer| answer.cached_tokens),
            failures: self.failures,
            resent: self.resent,
            ..Level::default()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_level_is_what_its_requests_come_to() {
        let answer = Answer {
            arrivals: [0.5, 1.0, 1.5, 2.5].map(Seconds).into(),
            ended: Seconds(2.5),
            input_tokens: 100,
            output_tokens: 9,
            hidden_tokens: 0,
            cached_tokens: None,
        };
        let level = |percentile| {
            let mut stats = LevelStats::default();
            // Begun in the warm-up, within the window, and cut by its end.
            for window in [1.2..5.2, -1.0..3.0, -3.2..0.8] {
                stats.add_tokens(&answer, window);
            }
            (0..2).for_each(|_| stats.add_times(&answer));
            stats.add_failure(&Failure::stalled(Seconds(1.0)));
            stats.level(Sla { percentile, ttft: Seconds(0.5), tpot: Seconds(0.25) }, Seconds(4.0), 2)
        };
        let median = level(50.0);
        assert_eq!((median.output_rate.0, median.input_rate.0), (9.0 * 1.75 / 8.0, 25.0));
        assert_eq!(median.output_rate_per_user, Some(TokenRate(4.0)));
        assert_eq!(median.input_rate_per_user, Some(TokenRate(200.0)));
        assert_eq!((median.requests, median.goodput, median.keeps_sla), (3, 0.5, true));
        assert_eq!((level(90.0).sla_ttft, level(90.0).keeps_sla), (None, false));
    }
}

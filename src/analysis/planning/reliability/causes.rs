//! What ended jobs or took nodes down, and which of it counts as a failure.

use anyhow::bail;
use itertools::Itertools;
use serde::Serialize;

use crate::base::suggest;

/// A level, where the log has them, and a class or a job's state.
pub type Label<'a> = (Option<&'a str>, &'a str);

#[derive(Debug, Serialize)]
pub struct Cause {
    pub level: Option<String>,
    pub name: String,
    pub count: u64,
    /// Whether it is in the MTBF.
    pub counted: bool,
}

/// Names of levels, classes or states. With none to count, all count.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    pub count: Vec<String>,
    pub ignore: Vec<String>,
}

/// `Hardware Failure` is also `hardware`, and `NODE_FAIL` is `node-fail`.
fn plain(name: &str) -> String {
    let letters = name.to_lowercase().replace([' ', '_', '-'], "");
    letters.strip_suffix("failure").filter(|rest| !rest.is_empty()).unwrap_or(&letters).to_owned()
}

impl Selection {
    pub fn counts(&self, (level, class): Label) -> bool {
        let names = |words: &[String]| {
            words.iter().any(|word| level.into_iter().chain([class]).any(|name| plain(name) == plain(word)))
        };
        (self.count.is_empty() || names(&self.count)) && !names(&self.ignore)
    }

    /// A misspelt cause would pass for a cluster that never fails.
    pub fn check<'a>(&self, known: impl Iterator<Item = &'a str>) -> anyhow::Result<()> {
        let known: Vec<String> = known.map(str::to_lowercase).collect();
        for word in self.count.iter().chain(&self.ignore) {
            if !known.iter().any(|name| plain(name) == plain(word)) {
                let hint = suggest::did_you_mean(word, known.iter().map(String::as_str));
                bail!(
                    "the log has no cause `{word}`.{hint} Without --count and --ignore, its causes are listed."
                );
            }
        }
        Ok(())
    }

    /// The most frequent first.
    pub fn count_causes<'a>(&self, labels: impl Iterator<Item = Label<'a>>) -> Vec<Cause> {
        let counts =
            labels.counts().into_iter().sorted_by_key(|&(label, count)| (std::cmp::Reverse(count), label));
        let cause = |(label, count): (Label, usize)| Cause {
            level: label.0.map(str::to_owned),
            name: label.1.into(),
            count: count as u64,
            counted: self.counts(label),
        };
        counts.map(cause).collect()
    }
}

//! One input's way through a target, and the properties that must hold on it.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fmt::Display;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::panic::{self, AssertUnwindSafe};
use std::path::{Path, PathBuf};
use std::sync::Once;

use fastrand::Rng;

/// What the mutations put into text, to see whether it comes out as markup.
pub const TAG: &str = "<fuzz>";
pub const FILE_NAME: &str = "input";

pub struct Trial<'a> {
    pub bytes: &'a [u8],
    /// Holds `bytes`, alone in a folder.
    pub path: &'a Path,
    /// Seeded by the input, so that a saved one takes the same way again.
    choices: RefCell<Rng>,
    /// The words for what is no number, but for those that the input holds and output may quote.
    non_numbers: Vec<&'static str>,
    /// Each kind of fault, with an example.
    faults: RefCell<BTreeMap<String, String>>,
}

thread_local! {
    /// `Some` while a panic would be a finding, and then where and why it happened.
    static PANIC: RefCell<Option<(String, String)>> = const { RefCell::new(None) };
}

fn listen_for_panics() {
    let usual = panic::take_hook();
    panic::set_hook(Box::new(move |info| {
        PANIC.with_borrow_mut(|caught| match caught {
            Some((place, cause)) => {
                *place = info.location().map(ToString::to_string).unwrap_or_default();
                let formatted = info.payload().downcast_ref::<String>().map(String::as_str);
                let message = formatted.or_else(|| info.payload().downcast_ref::<&str>().copied());
                *cause = message.unwrap_or_default().chars().take(300).collect();
            }
            None => usual(info),
        })
    }));
}

/// Not as part of a word, nor in the backticks with which a message quotes syntax.
fn find_word(text: &str, word: &str) -> Option<usize> {
    text.match_indices(word).map(|(at, _)| at).find(|at| {
        !text[..*at].ends_with(|c: char| c.is_alphabetic() || c == '`')
            && !text[at + word.len()..].starts_with(char::is_alphabetic)
    })
}

impl<'a> Trial<'a> {
    pub fn new(bytes: &'a [u8], path: &'a Path) -> Self {
        static LISTENING: Once = Once::new();
        LISTENING.call_once(listen_for_panics);
        console::set_colors_enabled(false);
        let mut hasher = DefaultHasher::new();
        bytes.hash(&mut hasher);
        let lower = String::from_utf8_lossy(bytes).to_lowercase().replace('\0', "");
        let is_absent = |word: &&str| find_word(&lower, &word.to_lowercase()).is_none();
        let non_numbers = ["NaN", "inf"].into_iter().filter(is_absent).collect();
        Self {
            bytes,
            path,
            choices: Rng::with_seed(hasher.finish()).into(),
            non_numbers,
            faults: RefCell::default(),
        }
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(self.bytes).into_owned()
    }

    pub fn beside(&self, name: &str) -> PathBuf {
        self.path.with_file_name(name)
    }

    pub fn pick<T: Clone>(&self, choices: &[T]) -> T {
        choices[self.choices.borrow_mut().usize(..choices.len())].clone()
    }

    /// For what is too slow to do each time.
    pub fn one_in(&self, times: u32) -> bool {
        self.choices.borrow_mut().u32(..times) == 0
    }

    pub fn require(&self, holds: bool, fault: &str, example: impl Display) {
        if !holds {
            self.faults
                .borrow_mut()
                .entry(fault.into())
                .or_insert(example.to_string().chars().take(300).collect());
        }
    }

    /// A panic is a fault, after which the rest of the trial goes on.
    pub fn survives<T>(&self, work: impl FnOnce() -> T) -> Option<T> {
        let outer = PANIC.replace(Some(Default::default()));
        let result = panic::catch_unwind(AssertUnwindSafe(work)).ok();
        let (place, cause) = PANIC.replace(outer).unwrap_or_default();
        self.require(result.is_some(), &format!("a panic at {place}"), cause);
        result
    }

    /// A step that may refuse, in words.
    pub fn attempts<T, E: Display>(&self, step: impl FnOnce() -> Result<T, E>) -> Option<T> {
        let check = |error: E| {
            let message = format!("{error:#}");
            self.require(message.split(' ').count() >= 3, "an error without a cause", &message);
            self.check_numbers("an error", &message);
        };
        self.survives(step)?.map_err(check).ok()
    }

    /// A reader's refusal names the file, or else says what to give.
    pub fn reads<T>(&self, reader: impl FnOnce(&Path) -> anyhow::Result<T>) -> Option<T> {
        let check = |error: &anyhow::Error| {
            let message = format!("{error:#}");
            let is_placed = message.contains(&*self.path.to_string_lossy()) || message.contains(". Give ");
            self.require(is_placed, "an error without its file", message);
        };
        self.attempts(|| reader(self.path).inspect_err(check))
    }

    pub fn check_numbers(&self, output: &str, text: &str) {
        for (word, at) in self.non_numbers.iter().filter_map(|word| Some((word, find_word(text, word)?))) {
            let before = text[..at].rsplit('\n').next().unwrap_or_default();
            let words = before.rsplit(|c: char| !c.is_ascii_alphabetic()).filter(|word| word.len() > 2);
            let fault = format!("{output} shows {word} after {:?}", words.take(1).collect::<String>());
            let start = before.char_indices().rev().take(150).last().map_or(0, |(start, _)| start);
            let after: String = text[at..].chars().take_while(|c| *c != '\n').take(100).collect();
            self.require(false, &fault, format!("{}{after}", &before[start..]));
        }
    }

    /// A file in some format.
    pub fn writes(&self, output: &str, write: impl FnOnce() -> String) -> String {
        let text = self.survives(write).unwrap_or_default();
        self.check_numbers(output, &text);
        text
    }

    /// Text for a terminal, which must find nothing in it to obey.
    pub fn prints(&self, output: &str, print: impl FnOnce() -> String) {
        let text = self.writes(output, print);
        let line = text.split('\n').find(|line| line.contains(char::is_control));
        self.require(line.is_none(), &format!("{output} holds a control character"), format!("{line:?}"));
    }

    pub fn writes_html(&self, output: &str, write: impl FnOnce() -> String) -> String {
        let text = self.writes(output, write);
        let line = text.lines().find(|line| line.contains(TAG));
        self.require(line.is_none(), &format!("{output} takes text for markup"), line.unwrap_or_default());
        text
    }

    pub fn writes_xml(&self, output: &str, write: impl FnOnce() -> String) {
        let text = self.writes_html(output, write);
        if let Some(error) = roxmltree::Document::parse(&text).err().filter(|_| !text.is_empty()) {
            self.require(false, &format!("{output} is not XML"), error);
        }
    }

    pub fn into_faults(self) -> BTreeMap<String, String> {
        self.faults.into_inner()
    }
}

#[test]
fn each_property_can_fail() {
    let trial = Trial::new(b"", Path::new(FILE_NAME));
    trial.prints("a", || "information, infinite, NaNo\n".into());
    assert!(trial.faults.borrow().is_empty());
    trial.prints("b", || format!("rate {}\x1b", f64::NAN));
    trial.writes_xml("c", || format!("<a>{TAG} -inf</a>"));
    trial.reads(|_| Err::<(), _>(anyhow::anyhow!("wrong")));
    trial.survives(|| Vec::<u8>::new().remove(0));
    let faults = Vec::from_iter(trial.into_faults().into_keys()).join("\n");
    for fault in
        ["b shows NaN", "control", "c shows inf", "markup", "not XML", "a cause", "its file", "a panic at"]
    {
        assert!(faults.contains(fault), "no {fault:?} in {faults}");
    }
}

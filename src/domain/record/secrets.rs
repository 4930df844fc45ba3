//! What no record may hold: a power command, which often has a password in it, and a URL's credentials.

use super::{Finding, Record};
use crate::base::pattern;
use crate::domain::finding::Code;

/// What stands in a secret's place.
pub const HIDDEN: &str = "(hidden)";

const POWER_FLAG: &str = "--power-command";
const QUOTES: [char; 3] = ['"', '\'', '`'];

/// For a record that roofmark 0.1.0 made, which kept them.
pub fn hide_in(record: &mut Record) {
    for command in hide_in_command(&mut record.command) {
        for message in meter_failures(&mut record.findings) {
            *message = without_command(message, &command);
        }
    }
}

/// Returns the power commands that it took out of the command line.
pub fn hide_in_command(words: &mut [String]) -> Vec<String> {
    let (mut commands, mut follows_the_flag) = (Vec::new(), false);
    for word in words {
        if std::mem::replace(&mut follows_the_flag, word == POWER_FLAG) {
            commands.push(std::mem::replace(word, HIDDEN.into()));
        } else if let Some((POWER_FLAG, command)) = word.split_once('=') {
            commands.push(command.into());
            *word = format!("{POWER_FLAG}={HIDDEN}");
        } else {
            *word = without_credentials(word);
        }
    }
    commands.retain(|command| command != HIDDEN);
    commands
}

/// `text` without the user, password, query and fragment of any URL in it.
pub fn without_credentials(text: &str) -> String {
    pattern!(r#"://(?:[^\s/]*@)?([^\s?#"]*)(?:[?#][^\s"]*)?"#).replace_all(text, "://$1").into_owned()
}

/// A meter's `problem`, less each word that it printed which may be a part of `command`. Shells and
/// tools repeat their arguments when they fail, whole, cut short or quoted anew.
pub fn without_command(problem: &str, command: &str) -> String {
    const TELLING: usize = 4;
    let arguments: Vec<&str> = command.split_whitespace().map(|word| word.trim_matches(QUOTES)).collect();
    let is_secret = |word: &str| {
        let mut parts = word.as_bytes().windows(TELLING);
        parts.any(|part| memchr::memmem::find(command.as_bytes(), part).is_some())
            || arguments.windows(2).any(|pair| pair[0].starts_with('-') && pair[1] == word)
    };
    let (own, printed) = split_at_output(problem);
    let words = printed.split(' ').map(|word| {
        match word.trim_matches(|mark| QUOTES.contains(&mark) || ".,:;".contains(mark)) {
            bare if !bare.is_empty() && is_secret(bare) => word.replace(bare, HIDDEN),
            _ => word.to_owned(),
        }
    });
    own.to_owned() + &without_credentials(&words.collect::<Vec<_>>().join(" "))
}

/// Our own words, and the rest, from the quote that opens what the meter printed.
pub(super) fn split_at_output(problem: &str) -> (&str, &str) {
    problem.split_at(problem.find('"').unwrap_or(problem.len()))
}

pub(super) fn meter_failures(findings: &mut [Finding]) -> impl Iterator<Item = &mut String> {
    findings
        .iter_mut()
        .filter(|finding| finding.code == Code::MeterFailed)
        .map(|finding| &mut finding.message)
}

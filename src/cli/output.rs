//! Standard output for the answer, standard error for everything else.

use std::io::{self, Write};

use anyhow::Context;
use serde::Serialize;

use crate::report::text::{sanitize, wrapped};

#[derive(Clone, Copy)]
pub struct Output {
    pub json: bool,
}

impl Output {
    /// Prints a command's answer in the form that was asked for. A closed pipe is no error.
    pub fn answer(self, document: &impl Serialize, text: impl FnOnce() -> String) -> anyhow::Result<()> {
        let answer = if self.json { serde_json::to_string_pretty(document)? + "\n" } else { text() };
        let mut stdout = io::stdout().lock();
        match stdout.write_all(answer.as_bytes()).and_then(|()| stdout.flush()) {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            result => result.context("cannot write to standard output"),
        }
    }
}

/// A message on standard error, which is wrapped on a terminal and stays one line in a log. Unlike `eprintln!`,
/// this outlives a terminal that has gone away.
pub fn tell(message: &str) {
    let columns = console::Term::stderr().size_checked().map(|(_, columns)| columns.into());
    for line in message.lines().map(sanitize) {
        let _ =
            writeln!(io::stderr(), "{}", columns.map(|columns| wrapped("", &line, columns)).unwrap_or(line));
    }
}

//! The help of every command, as the program prints it.

use std::sync::LazyLock;

use crate::manual::assert_none;
use crate::manual::pages;
use crate::manual::pattern;
use crate::support::{BINARY, Folder};

/// The usual terminal. A longer line is wrapped, and an example then breaks when it is pasted.
const COLUMNS: &str = "80";

pub struct Help {
    /// As in `roofmark plan power`.
    pub command: String,
    text: String,
}

pub static ALL: LazyLock<Vec<Help>> = LazyLock::new(|| with_subcommands("roofmark".into()));

fn with_subcommands(command: String) -> Vec<Help> {
    let folder = Folder::new();
    let mut asking = folder.command(BINARY);
    let output =
        asking.args(command.split(' ').skip(1)).arg("--help").env("COLUMNS", COLUMNS).output().unwrap();
    assert!(output.status.success(), "{command} --help");
    let help = Help { command, text: String::from_utf8(output.stdout).unwrap() };
    let rows = help.section(&["Commands:"]);
    let names = rows.iter().filter_map(|row| row.strip_prefix("  ")?.split(' ').next());
    let below: Vec<_> = (names.filter(|name| !["", "help"].contains(name)))
        .flat_map(|name| with_subcommands(format!("{} {name}", help.command)))
        .collect();
    std::iter::once(help).chain(below).collect()
}

impl Help {
    fn section(&self, headings: &[&str]) -> Vec<&str> {
        let lines = self.text.lines().skip_while(|line| !headings.contains(line)).skip(1);
        lines.take_while(|line| !line.is_empty()).collect()
    }

    pub fn example_lines(&self) -> Vec<&str> {
        self.section(&["Example:", "Examples:"])
    }

    fn has_flag(&self, flag: &str) -> bool {
        let rows = self.text.lines().map(str::trim_start).filter(|row| row.starts_with('-'));
        rows.flat_map(|row| row.split(' ').take(2)).any(|word| word == flag)
    }
}

#[test]
fn each_command_has_an_example_of_itself() {
    assert!(ALL.iter().any(|help| help.command == "roofmark plan power"));
    let lacking =
        ALL.iter().filter(|help| !help.example_lines().iter().any(|line| line.contains(&help.command)));
    assert_none(lacking.map(|help| format!("{} --help has no example", help.command)));
}

#[test]
fn no_example_is_broken_by_a_narrow_terminal() {
    let mut faults = Vec::new();
    for help in ALL.iter() {
        let text = help.example_lines().join("\n");
        let is_whole = |line: &&str| pattern(r"^  [a-z]").is_match(line) && line.contains(' ');
        let joined = text.replace("\\\n", "");
        let is_example = |line: &&str| is_whole(line) && (line.contains("roofmark") || line.contains(" > "));
        let rests = joined.lines().filter(|line| !is_example(line));
        faults
            .extend(rests.map(|rest| format!("{} --help wraps at {COLUMNS} columns: {rest}", help.command)));
    }
    assert_none(faults);
}

#[test]
fn each_flag_is_described_and_its_value_has_a_name_for_people() {
    fn faults(command: &clap::Command) -> Vec<String> {
        let is_bare = |flag: &&clap::Arg| {
            let names = flag.get_value_names().unwrap_or_default();
            let is_raw = flag.get_action().takes_values() && names.iter().any(|name| name.contains('_'));
            flag.get_help().is_none() || is_raw && flag.get_long().is_some_and(|long| long.contains('-'))
        };
        let bare = command.get_arguments().filter(is_bare);
        let below = command.get_subcommands().filter(|below| !below.is_hide_set()).flat_map(faults);
        bare.map(|flag| format!("{}: {}", command.get_name(), flag.get_id())).chain(below).collect()
    }
    assert_none(faults(&roofmark::cli::definition()));
}

/// That is in a synopsis, and in a command that is named within a sentence.
#[test]
fn a_page_gives_a_command_only_flags_that_it_has() {
    let (quoted, flag) = (pattern(r"`(roofmark [^`]+)`"), pattern(r"--[a-z][a-z-]*"));
    let mut faults = Vec::new();
    for page in pages::all() {
        let synopses = page.blocks.iter().filter(|block| block.text.starts_with("roofmark "));
        let synopses = synopses.filter(|block| block.language == "text").flat_map(|block| {
            block.text.split("roofmark ").skip(1).map(|rest| format!("roofmark {rest}")).collect::<Vec<_>>()
        });
        for text in quoted.captures_iter(&page.prose).map(|found| found[1].replace('\n', " ")).chain(synopses)
        {
            let help = ALL.iter().rfind(|help| text.starts_with(&help.command)).unwrap();
            if help.command == "roofmark" && !text.starts_with("roofmark -") {
                faults.push(format!("{}: `{text}` is no command", page.path));
            }
            let unknown =
                flag.find_iter(&text).map(|found| found.as_str()).filter(|flag| !help.has_flag(flag));
            faults.extend(unknown.map(|flag| format!("{}: {} has no {flag}", page.path, help.command)));
        }
    }
    assert_none(faults);
}

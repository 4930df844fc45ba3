//! Finds the examples. A block marked `text` is a synopsis or a screen, and any other may hold some.

use std::sync::LazyLock;

use clap::error::ErrorKind;

use crate::manual::assert_none;
use crate::manual::help;
use crate::manual::pages::{self, Block};
use crate::manual::shell;

/// In their lines, `roofmark` is a package or a folder.
const INSTALLERS: [&str; 9] = ["cargo", "cd", "git", "install", "man", "pip", "pipx", "tar", "uv"];

#[derive(Debug, PartialEq)]
pub struct Example {
    /// One line for a shell.
    pub line: String,
    /// The screen that follows a `$ ` prompt, in which `...` stands for any lines.
    pub quoted: Vec<String>,
}

/// A page or one command's help. Its examples run in order, and one may use the files of another.
pub struct Source {
    pub name: String,
    pub examples: Vec<Example>,
}

pub static SOURCES: LazyLock<Vec<Source>> = LazyLock::new(|| {
    let pages = pages::all().into_iter().map(|page| Source {
        name: page.path,
        examples: page.blocks.iter().filter(|block| block.language != "text").flat_map(in_block).collect(),
    });
    let helps = help::ALL.iter().map(|help| Source {
        name: format!("{} --help", help.command),
        examples: in_block(&Block { language: "sh".into(), text: help.example_lines().join("\n") }),
    });
    pages.chain(helps).collect()
});

fn in_block(block: &Block) -> Vec<Example> {
    let has_prompts = block.text.starts_with("$ ");
    let mut examples: Vec<Example> = Vec::new();
    for line in block.text.replace("\\\n", " ").lines() {
        match if has_prompts { line.strip_prefix("$ ") } else { Some(line) } {
            Some(command) => examples.push(Example { line: tidy(command), quoted: Vec::new() }),
            None => examples.last_mut().unwrap().quoted.push(line.into()),
        }
    }
    examples.retain(|example| starts_roofmark(&example.line));
    examples
}

/// Without its comment, and with single spaces.
fn tidy(line: &str) -> String {
    line.split_whitespace().take_while(|word| *word != "#").collect::<Vec<_>>().join(" ")
}

fn starts_roofmark(line: &str) -> bool {
    line.split(['|', '&', ';', '(', '`']).any(|command| {
        let mut words = command.split_whitespace().skip_while(|word| *word == "sudo" || word.contains('='));
        let program = words.next().unwrap_or_default();
        let is_ours = |word: &str| word == "roofmark" || word.contains("slurm/") && word.ends_with(".sbatch");
        is_ours(program.rsplit('/').next().unwrap())
            || !INSTALLERS.contains(&program) && words.any(|word| is_ours(word.trim_start_matches("./")))
    })
}

#[test]
fn a_block_gives_its_roofmark_commands_and_their_screens() {
    let read = |text: &str| in_block(&Block { language: "sh".into(), text: text.into() });
    let others = "pip install -t ~/.cache/roofmark roofmark\ntar xf a.tgz && cd roofmark\n# roofmark run\n";
    assert_eq!(read(others), []);
    for line in ["./roofmark rnu", "sudo roofmark energy", "a | roofmark import -", "b --c=\"$(roofmark d)\""]
    {
        assert_eq!(read(&format!("{line}  # why\n"))[0].line, line);
    }
    let shown = Example { line: "roofmark spec list".into(), quoted: vec!["id".into(), "...".into()] };
    assert_eq!(read("$ ls\na\n$ roofmark spec \\\n    list\nid\n...\n"), [shown]);
}

#[test]
fn each_parses_as_it_is_written() {
    let mut faults = Vec::new();
    for Source { name, examples } in SOURCES.iter() {
        for Example { line, .. } in examples {
            let calls = shell::Words::of(line).calls();
            if calls.is_empty() {
                faults.push(format!("{name}: a shell finds no roofmark command in `{line}`"));
            }
            let errors =
                calls.iter().filter_map(|call| roofmark::cli::definition().try_get_matches_from(call).err());
            let errors = errors
                .filter(|error| !matches!(error.kind(), ErrorKind::DisplayHelp | ErrorKind::DisplayVersion));
            faults.extend(errors.map(|error| format!("{name}: `{line}`: {error}")));
        }
    }
    assert_none(faults);
}

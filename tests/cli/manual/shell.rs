//! A shell in a scratch folder, which sees only roofmark, the stand-ins and a few plain tools.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::manual::in_repository;
use crate::manual::pattern;
use crate::support::launchers::Launcher;
use crate::support::{BINARY, DEADLINE, Folder, Ran};

const TOOLS: [&str; 7] = ["bash", "sh", "cat", "head", "gzip", "zcat", "mkdir"];

/// What an example needs of the machine.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Machine {
    Any,
    /// This many doubles of an H100.
    Gpus(u32),
    Mpi,
    /// Two nodes with a GPU each.
    Slurm,
}

/// The words of each command in a line.
pub struct Words(Vec<Vec<String>>);

pub struct Shell {
    pub folder: Folder,
    programs: Folder,
}

fn installed(tool: &str) -> PathBuf {
    let path = std::env::var_os("PATH").unwrap();
    std::env::split_paths(&path).map(|folder| folder.join(tool)).find(|file| file.is_file()).expect(tool)
}

/// An absolute path, or one in the home folder, is moved into the scratch folder, and roofmark is found by its name.
fn confined(line: &str) -> String {
    let line = pattern(r#"([^\s("]*/)roofmark "#).replace_all(line, "roofmark ");
    pattern(r#"(^|[\s='"<>])~?/([\w.])"#).replace_all(&line, "$1./$2").into()
}

/// The file that takes the line's output.
pub fn redirected_to(line: &str) -> Option<String> {
    pattern(r" > ?(\S+)").captures(&confined(line)).map(|found| found[1].to_owned())
}

impl Words {
    /// bash splits the line but finds no program, so nothing is run.
    pub fn of(line: &str) -> Self {
        let folder = Folder::new();
        let noting = r#"command_not_found_handle() { printf '%s\0' "$@" $'\n' >>"$HOME/words"; }"#;
        let line = pattern(r" [<>]+ ?[^\s(]+").replace_all(&confined(line), "").into_owned();
        let mut bash = folder.command(installed("bash").to_str().unwrap());
        bash.env_clear().env("HOME", folder.path("")).env("PATH", folder.path("none"));
        bash.args(["-fc", &format!("{noting}\n{line}")]).output().unwrap();
        let text = std::fs::read_to_string(folder.path("words")).unwrap_or_default();
        let words = |command: &str| command.split_terminator('\0').map(String::from).collect();
        Self(text.split_terminator("\n\0").map(words).collect())
    }

    pub fn all(&self) -> impl Iterator<Item = &str> {
        self.0.iter().flatten().map(String::as_str)
    }

    pub fn value_of(&self, flag: &str) -> Option<&str> {
        self.all().skip_while(|word| *word != flag).nth(1)
    }

    /// What roofmark is started with, by a launcher or by one of its own job scripts too.
    pub fn calls(&self) -> Vec<Vec<String>> {
        let call = |words: &Vec<String>| {
            words.iter().enumerate().find_map(|(place, word)| {
                let start = match Path::new(word).file_name()?.to_str()? {
                    "roofmark" => "roofmark",
                    "cluster-check.sbatch" => "roofmark run --mpi",
                    "rack-soak.sbatch" => "roofmark soak --resume-or-start --out",
                    _ => return None,
                };
                Some(start.split(' ').map(String::from).chain(words[place + 1..].to_vec()).collect())
            })
        };
        self.0.iter().filter_map(call).collect()
    }
}

impl Shell {
    pub fn new() -> Self {
        let programs = Folder::new();
        let stand_ins = in_repository("tests/cli/manual/stand-ins").read_dir().unwrap();
        for file in stand_ins.map(|entry| entry.unwrap().path()).chain(TOOLS.map(installed)) {
            symlink(&file, programs.path("").join(file.file_name().unwrap())).unwrap();
        }
        symlink(BINARY, programs.path("roofmark")).unwrap();
        Self { folder: Folder::new(), programs }
    }

    pub fn run(&self, line: &str, machine: Machine) -> Ran {
        let (programs, home) = (self.programs.path(""), self.folder.path(""));
        if let Some(file) = redirected_to(line) {
            std::fs::create_dir_all(self.folder.path(&file).parent().unwrap()).unwrap();
        }
        let script = format!("set -eo pipefail\n{}", confined(line));
        let launched = |launcher: Launcher, set_up: &str, ending: &str| {
            let script = format!("export PATH=\"$PROGRAMS:$PATH\" {set_up}\n{ending}\n{script}");
            launcher.script(&self.folder, &script).env("PROGRAMS", &programs).env("HOME", &home)
        };
        let mut bash = self.folder.command(installed("bash").to_str().unwrap());
        bash.env_clear().env("HOME", &home).env("PATH", &programs).args(["-c", &script]);
        match machine {
            Machine::Any => finish(bash),
            Machine::Gpus(count) => {
                let state = Folder::new();
                let doubles = crate::support::doubles();
                let libraries = ["driver", "cublas", "nccl"].map(|name| doubles.join(name));
                bash.env("LD_LIBRARY_PATH", std::env::join_paths(libraries).unwrap())
                    .env("ROOFMARK_DOUBLE_GPUS", format!("{count}xh100-sxm"))
                    .env("ROOFMARK_DOUBLE_FAULTS", "may-set-limit")
                    .env("ROOFMARK_DOUBLE_STATE", state.path(""));
                finish(bash)
            }
            Machine::Mpi => launched(Launcher::OpenMpi, "", "").run(),
            // A site has a default MPI, and a user reads a batch job's output once it has ended.
            Machine::Slurm => {
                let ending = ": >batch.out; trap 'cat batch.out' EXIT";
                let set_up = "SLURM_MPI_TYPE=pmix SBATCH_WAIT=1 SBATCH_OUTPUT=batch.out";
                launched(Launcher::Slurm, set_up, ending).with_gpus("1xh100-sxm").run()
            }
        }
    }
}

fn finish(command: Command) -> Ran {
    let output = assert_cmd::Command::from_std(command).timeout(DEADLINE).output().unwrap();
    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
    Ran { code: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr) }
}

#[test]
fn a_line_is_split_as_a_shell_does_and_stays_in_its_folder() {
    let words =
        Words::of(r#"sudo ./roofmark soak --out /a/{host} --name 'b c' > /d | tee "$(roofmark e *)""#);
    let mut calls = words.calls();
    calls.sort();
    assert_eq!(
        calls,
        [&["roofmark", "e", "*"][..], &["roofmark", "soak", "--out", "./a/{host}", "--name", "b c"]]
    );
}

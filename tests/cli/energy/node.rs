//! A node of modelled GPUs, with a home and a state of its own.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;

use crate::support::{BINARY, DEADLINE, Folder, Ran, doubles, items};

const SAVED_LIMITS: &str = "state/roofmark/power-limits";

pub struct Node {
    pub folder: Folder,
    doubles: PathBuf,
    gpus: &'static str,
}

impl Node {
    pub fn of(gpus: &'static str) -> Self {
        let doubles = doubles();
        let folder = Folder::new();
        fs::create_dir(folder.path("doubles")).unwrap();
        Self { folder, doubles, gpus }
    }

    pub fn command(&self, faults: &str, line: &str) -> Command {
        let libraries = ["driver", "cublas", "nccl"].map(|name| self.doubles.join(name));
        let mut command = self.folder.command(BINARY);
        command
            .args(line.split_whitespace())
            .env("LD_LIBRARY_PATH", std::env::join_paths(libraries).unwrap())
            .env("ROOFMARK_DOUBLE_GPUS", self.gpus)
            .env("ROOFMARK_DOUBLE_FAULTS", faults)
            .env("ROOFMARK_DOUBLE_STATE", self.folder.path("doubles"))
            .env("HOME", self.folder.path("home"))
            .env("XDG_STATE_HOME", self.folder.path("state"))
            .env_remove("CUDA_VISIBLE_DEVICES");
        command
    }

    pub fn run(&self, faults: &str, line: &str) -> Ran {
        let output =
            assert_cmd::Command::from_std(self.command(faults, line)).timeout(DEADLINE).output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Ran { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }

    /// Every limit that a GPU has been set to, in watts and in order.
    pub fn limits_set(&self, gpu: usize) -> Vec<u32> {
        let log = fs::read_to_string(self.folder.path(&format!("doubles/limits-{gpu}"))).unwrap_or_default();
        log.lines().map(|line| line.parse().unwrap()).collect()
    }

    /// The files of original limits, from the node's folder.
    pub fn saved_limits(&self) -> Vec<String> {
        let names = self.folder.listing(SAVED_LIMITS).into_iter().filter(|name| name.ends_with(".json"));
        names.map(|name| format!("{SAVED_LIMITS}/{name}")).collect()
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        if let Ok(misuse) = fs::read_to_string(self.folder.path("doubles/misuse.log")) {
            assert!(std::thread::panicking(), "a library was misused:\n{misuse}");
        }
    }
}

/// Of the findings that bear on the verdict.
pub fn codes(record: &Value) -> Vec<&str> {
    let grave = items(&record["findings"]).iter().filter(|finding| finding["severity"] != "info");
    grave.map(|finding| finding["code"].as_str().unwrap()).collect()
}

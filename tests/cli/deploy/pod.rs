//! Starts a container's commands as the kubelet would, on two doubles of an H100, with a folder for its root.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Command;

use serde_json::Value;

use crate::deploy::{each, in_repository, pod_of, words};
use crate::support::{BINARY, DEADLINE, Folder, Ran, doubles};

/// The folders that the containers mount or that their image has.
const MOVED: [&str; 4] = ["/results", "/host", "/opt/roofmark", "/usr/local/bin"];

pub struct Pod<'a> {
    pub root: &'a Folder,
    pub container: &'a Value,
    pub node: &'a str,
    pub faults: &'a str,
}

/// What the Containerfile puts in the image, and a `sleep` that ends a loop.
pub fn image() -> Folder {
    let root = Folder::for_measuring();
    for folder in MOVED.into_iter().chain(["/state", "/host/sys"]) {
        fs::create_dir_all(root.path(&folder[1..])).unwrap();
    }
    symlink(BINARY, root.path("usr/local/bin/roofmark")).unwrap();
    symlink(in_repository("deploy/start-ranks"), root.path("usr/local/bin/start-ranks")).unwrap();
    root.write("usr/local/bin/sleep", "#!/bin/sh\nexit 99\n");
    fs::set_permissions(root.path("usr/local/bin/sleep"), fs::Permissions::from_mode(0o755)).unwrap();
    root
}

impl<'a> Pod<'a> {
    pub fn of(workload: &'a Value, root: &'a Folder, node: &'a str) -> Self {
        Self { root, container: &pod_of(workload)["containers"][0], node, faults: "" }
    }

    pub fn line(&self) -> Vec<String> {
        [words(&self.container["command"]), words(&self.container["args"])].concat()
    }

    fn moved(&self, text: &str) -> String {
        let inside = |folder: &str| self.root.path(&folder[1..]).display().to_string();
        let folder = MOVED.into_iter().find(|folder| text.contains(folder));
        folder.map_or(text.into(), |folder| text.replace(folder, &inside(folder)))
    }

    fn variables(&self) -> Vec<(&'a str, String)> {
        let value = |variable: &Value| match variable["valueFrom"]["fieldRef"]["fieldPath"].as_str() {
            None => self.moved(variable["value"].as_str().unwrap()),
            Some("spec.nodeName") => self.node.into(),
            Some("metadata.labels['batch.kubernetes.io/job-name']") => "job-1".into(),
            Some(other) => panic!("no value for {other}"),
        };
        each(&self.container["env"])
            .map(|variable| (variable["name"].as_str().unwrap(), value(variable)))
            .collect()
    }

    pub fn command(&self, line: &[String]) -> Command {
        let variables = self.variables();
        let filled = |word: &String| {
            let fill =
                |word: String, (name, value): &(&str, String)| word.replace(&format!("$({name})"), value);
            variables.iter().fold(self.moved(word), fill)
        };
        let libraries = ["driver", "cublas", "nccl"].map(|name| doubles().join(name));
        let mut command = self.root.command(&filled(&line[0]));
        command.args(line[1..].iter().map(filled)).env_clear();
        command.env("PATH", format!("{}:/usr/bin:/bin", self.moved("/usr/local/bin")));
        command.env("LD_LIBRARY_PATH", std::env::join_paths(libraries).unwrap());
        command.envs([("ROOFMARK_DOUBLE_GPUS", "2xh100-sxm"), ("ROOFMARK_DOUBLE_FAULTS", self.faults)]);
        // The doubles tell nodes apart by this, and --host has to win over it.
        command.env("SLURMD_NODENAME", format!("double-{}", self.node));
        let folders =
            [("ROOFMARK_DOUBLE_STATE", "state"), ("ROOFMARK_ROOT", "host"), ("ROOFMARK_SYSFS", "host/sys")];
        command.envs(folders.map(|(name, folder)| (name, self.root.path(folder)))).envs(variables.clone());
        command
    }

    pub fn run(&self, line: &[String]) -> Ran {
        finish(self.command(line))
    }
}

pub fn finish(command: Command) -> Ran {
    let output = assert_cmd::Command::from_std(command).timeout(DEADLINE).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Ran { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
}

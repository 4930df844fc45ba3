//! A run that goes on while a test watches it and signals it.

use std::fs::{self, File};
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};

use super::{BINARY, DEADLINE, Folder, Ran};

pub struct Background<'a> {
    folder: &'a Folder,
    child: Child,
}

impl<'a> Background<'a> {
    pub fn start(folder: &'a Folder, line: &str) -> Self {
        Self::spawn(folder, folder.command(BINARY).args(line.split_whitespace()))
    }

    pub fn spawn(folder: &'a Folder, command: &mut Command) -> Self {
        let file = |name| File::create(folder.path(name)).unwrap();
        Self { folder, child: command.stdout(file("stdout")).stderr(file("stderr")).spawn().unwrap() }
    }

    pub fn supervisor(&self) -> Pid {
        Pid::from_child(&self.child)
    }

    /// Its own live children, and so never a process of another run.
    pub fn workers(&self) -> Vec<Pid> {
        let names = fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.file_name());
        let all = names.filter_map(|name| Pid::from_raw(name.to_str()?.parse().ok()?));
        all.filter(|pid| status(*pid, "PPid") == Some(self.child.id().to_string()) && is_alive(*pid))
            .collect()
    }

    pub fn worker(&self) -> Pid {
        wait_for("a worker", || self.workers().pop())
    }

    pub fn wait_for_first_result(&self) {
        wait_for("the first result", || self.folder.read("stderr").contains("[1/").then_some(()));
    }

    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    pub fn finish(mut self) -> Ran {
        let code = wait_for("the end of the run", || self.child.try_wait().unwrap()).code();
        Ran { code, stdout: self.folder.read("stdout"), stderr: self.folder.read("stderr") }
    }
}

impl Drop for Background<'_> {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

pub fn send(signal: Signal, pid: Pid) {
    kill_process(pid, signal).unwrap();
}

/// A field of `/proc/<pid>/status`.
pub fn status(pid: Pid, key: &str) -> Option<String> {
    let text = fs::read_to_string(format!("/proc/{}/status", pid.as_raw_nonzero())).ok()?;
    roofmark::device::host::field(&text, key).map(String::from)
}

/// A zombie is dead: a container may have nothing that reaps it.
pub fn is_alive(pid: Pid) -> bool {
    status(pid, "State").is_some_and(|state| !state.starts_with(['Z', 'X']))
}

#[track_caller]
pub fn wait_for<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(started.elapsed() < DEADLINE, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

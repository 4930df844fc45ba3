//! A machine whose only Vulkan drivers are those that a test gives it.

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::support::{BINARY, DEADLINE, Folder, Ran, items};

pub struct Machine {
    folder: Folder,
    manifest: Value,
    drivers: Vec<String>,
    fault: &'static str,
}

fn installed_manifest() -> Option<PathBuf> {
    let usual = format!("/usr/share/vulkan/icd.d/lvp_icd.{}.json", std::env::consts::ARCH);
    let usual = [usual.as_str(), "/usr/share/vulkan/icd.d/lvp_icd.json"].map(PathBuf::from);
    let given = std::env::var_os("ROOFMARK_TEST_LAVAPIPE").map(PathBuf::from);
    given.or_else(|| usual.into_iter().find(|path| path.exists()))
}

impl Machine {
    /// With this many software adapters.
    pub fn with_adapters(count: usize) -> Self {
        let path = installed_manifest().expect("lavapipe is missing; run scripts/test");
        let manifest: Value = serde_json::from_str(&std::fs::read_to_string(path).unwrap()).unwrap();
        let mut machine = Self { folder: Folder::for_measuring(), manifest, drivers: Vec::new(), fault: "" };
        (0..count).for_each(|_| machine.add_driver(machine.manifest.clone()));
        machine
    }

    /// With one adapter, whose driver has one of the faults in `faulty_driver.c`.
    pub fn with_fault(fault: &'static str) -> Self {
        let mut machine = Self { fault, ..Self::with_adapters(0) };
        let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/wgpu/faulty_driver.c");
        let arguments = ["-shared", "-fPIC", "-Wall", "-o", "faulty.so", source, "-ldl"];
        assert!(machine.folder.command("cc").args(arguments).status().unwrap().success());
        let mut manifest = machine.manifest.clone();
        manifest["ICD"]["library_path"] = json!(machine.folder.path("faulty.so"));
        machine.add_driver(manifest);
        machine
    }

    fn add_driver(&mut self, manifest: Value) {
        let name = format!("driver-{}.json", self.drivers.len());
        self.folder.write(&name, manifest.to_string());
        self.drivers.push(self.folder.path(&name).display().to_string());
    }

    pub fn run(&self, line: &str) -> Ran {
        let drivers = if self.drivers.is_empty() { "none.json".into() } else { self.drivers.join(":") };
        let output = assert_cmd::Command::from_std(self.folder.command(BINARY))
            .args(line.split_whitespace())
            // Older loaders know only the second name.
            .envs([("VK_DRIVER_FILES", &drivers), ("VK_ICD_FILENAMES", &drivers)])
            .env("LAVAPIPE", self.manifest["ICD"]["library_path"].as_str().unwrap())
            .env("FAULT", self.fault)
            // Mesa's layer for choosing a default GPU reorders adapters that look alike.
            .env("NODEVICE_SELECT", "1")
            .timeout(DEADLINE)
            .output()
            .unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Ran { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }

    /// The record of a brief run, which must end with this status.
    #[track_caller]
    pub fn record(&self, arguments: &str, status: i32) -> Value {
        self.run(&format!("run {arguments} --seconds 0.01 --json")).exits(status).json()
    }
}

/// One key of every entry of a list, where it is text.
pub fn texts<'a>(list: &'a Value, key: &str) -> Vec<&'a str> {
    items(list).iter().filter_map(|item| item[key].as_str()).collect()
}

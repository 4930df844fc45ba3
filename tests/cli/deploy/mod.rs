//! The files in deploy/: valid for Kubernetes, and with commands that work.

mod commands;
mod manifests;
mod pod;

use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::LazyLock;

use serde_json::Value;

use crate::support::installed;

fn in_repository(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(name)
}

fn text_of(name: &str) -> String {
    std::fs::read_to_string(in_repository(name)).expect(name)
}

fn validate(manifests: impl IntoIterator<Item = PathBuf>) -> Output {
    let mut python = Command::new(installed("ROOFMARK_TEST_KUBERNETES").join("bin/python"));
    python.arg("-B").arg(in_repository("tests/cli/deploy/validate.py")).args(manifests).output().unwrap()
}

/// Of all manifests, once they are known to be valid.
static OBJECTS: LazyLock<Vec<Value>> = LazyLock::new(|| {
    let files = in_repository("deploy").read_dir().unwrap().map(|entry| entry.unwrap().path());
    let output = validate(files.filter(|file| file.extension().is_some_and(|ending| ending == "yaml")));
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
});

fn object(kind: &str, name: &str) -> &'static Value {
    let is_named =
        |object: &Value| ["name", "generateName"].iter().any(|key| object["metadata"][key] == name);
    OBJECTS.iter().find(|object| object["kind"] == kind && is_named(object)).expect(name)
}

fn pod_of(workload: &Value) -> &Value {
    &workload["spec"]["template"]["spec"]
}

/// None where the key is absent.
fn each(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn words(list: &Value) -> Vec<String> {
    each(list).map(|word| word.as_str().unwrap().to_owned()).collect()
}

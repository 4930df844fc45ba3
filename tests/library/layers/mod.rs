//! Holds `src/` to its layout. This needs only the standard library.

mod imports;
mod source;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::fs;
use std::path::Path;

use imports::{Crate, Import};
use source::Module;

/// Each folder, and the others that it may import.
const LAYERS: [(&str, &[&str]); 7] = [
    ("base", &[]),
    ("domain", &["base"]),
    ("device", &["base", "domain"]),
    ("measure", &["base", "domain", "device"]),
    ("analysis", &["base", "domain"]),
    ("report", &["base", "domain", "analysis"]),
    ("cli", &["base", "domain", "device", "measure", "analysis", "report"]),
];

/// Each vendor's crate, and the one folder that may name it.
const VENDOR_CRATES: [(&str, &str); 5] = [
    ("cudarc", "device/backend/cuda"),
    ("nvml_wrapper", "device/vendor/nvidia"),
    ("nvml_wrapper_sys", "device/vendor/nvidia"),
    ("wgpu", "device/backend/wgpu"),
    ("ash", "device/backend/wgpu"),
];

const MAY_BE_UNSAFE: [&str; 2] = ["device", "base/os"];

/// For each child of a folder, the other children that it imports, with one example of each.
type Siblings = BTreeMap<Module, BTreeMap<Module, String>>;

fn violations(files: &[(impl AsRef<str>, impl AsRef<str>)]) -> Vec<String> {
    let (tree, mut found, mut siblings) = (Crate::new(files), BTreeSet::new(), Siblings::new());
    for source in tree.sources().filter(|source| source.module != ["lib"] && source.module != ["main"]) {
        let (from, name) = (&source.module, source.module.join("/"));
        let is_in = |folder: &str| Path::new(&name).starts_with(folder);
        let Some((layer, below)) = LAYERS.into_iter().find(|(layer, _)| is_in(layer)) else {
            found.insert(format!("{name} is in no layer"));
            continue;
        };
        if source.has_word("unsafe") && !MAY_BE_UNSAFE.into_iter().any(is_in) {
            found.insert(format!("{name} has unsafe code"));
        }
        for path in &source.paths {
            for import in tree.imports(source, path) {
                match import {
                    Import::Other(other) => {
                        if VENDOR_CRATES.iter().any(|(vendor, home)| *vendor == other && !is_in(home)) {
                            found.insert(format!("{name} uses the crate {other}"));
                        }
                    }
                    Import::File(to) if to[0] != layer => {
                        if !below.contains(&&*to[0]) {
                            found.insert(format!("{name} imports {}", to[0]));
                        }
                    }
                    // A file's tests may use whatever is built on it.
                    Import::File(_) if path.inside == ["tests"] => {}
                    Import::File(to) => {
                        if let Some(fork) = from.iter().zip(&to).position(|(from, to)| from != to) {
                            let imported = siblings.entry(from[..=fork].to_vec()).or_default();
                            let example = format!("{name} uses {}", path.segments.join("::"));
                            imported.entry(to[..=fork].to_vec()).or_insert(example);
                        }
                    }
                }
            }
        }
    }
    found.extend(siblings.keys().filter_map(|start| shortest_circle(&siblings, start)));
    found.into_iter().collect()
}

fn shortest_circle(siblings: &Siblings, start: &Module) -> Option<String> {
    let (mut queue, mut seen) = (VecDeque::from([(start, Vec::new())]), BTreeSet::new());
    while let Some((from, steps)) = queue.pop_front() {
        for (to, example) in siblings.get(from).into_iter().flatten() {
            let mut steps = [&steps[..], &[example.as_str()]].concat();
            if to == start {
                steps.sort();
                return Some(format!("a circle: {}", steps.join("; ")));
            }
            if seen.insert(to) {
                queue.push_back((to, steps));
            }
        }
    }
    None
}

fn read_all(root: &Path, path: &Path) -> Vec<(String, String)> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| read_all(root, &entry.unwrap().path())).collect(),
        Err(_) if path.extension().is_some_and(|kind| kind == "rs") => {
            vec![(path.strip_prefix(root).unwrap().display().to_string(), fs::read_to_string(path).unwrap())]
        }
        Err(_) => Vec::new(),
    }
}

#[test]
fn the_source_keeps_to_its_layout() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let files = read_all(&root, &root);
    for (layer, _) in LAYERS {
        assert!(files.iter().any(|(file, _)| *file == format!("{layer}/mod.rs")), "there is no src/{layer}");
    }
    let found = violations(&files);
    assert!(found.is_empty(), "against the layout:\n{}\n", found.join("\n"));
}

#[test]
fn an_import_against_the_layers_fails_however_it_is_written() {
    let with = |code| violations(&[("base/mod.rs", ""), ("device/mod.rs", ""), ("analysis/a.rs", code)]);
    for code in [
        "use crate::device::A;",
        "use crate::{base::{self, B}, device as d};",
        "use super::super::device::*;",
        "mod tests { use super::super::super::device; }",
        "fn a<'a>(_: &'a u8) { b('\"', '\\'', \"\\\"\", r\"\\\", Vec::<crate::device::A>::new()) }",
    ] {
        assert_eq!(with(code), ["analysis/a imports device"], "{code}");
    }
    let quoted = "use crate::base::B; // crate::device::A\nconst A: &str = r#\"\" crate::device::A\"#;";
    assert_eq!(with(quoted), [""; 0]);
    assert_eq!(violations(&[("extra.rs", "")]), ["extra is in no layer"]);
}

#[test]
fn a_circle_of_siblings_fails_even_through_their_parent() {
    let with = |parent, c| {
        let (a, b) = ("use super::b::inner::B;", "fn b() { crate::base::c::c() }");
        violations(&[("base/mod.rs", parent), ("base/a.rs", a), ("base/b/inner.rs", b), ("base/c.rs", c)])
    };
    let circle = |last| {
        let first = "base/a uses super::b::inner::B; base/b/inner uses crate::base::c::c";
        [format!("a circle: {first}; base/c uses {last}")]
    };
    assert_eq!(with("", "use super::a::A;"), circle("super::a::A"));
    assert_eq!(with("pub use a::{A as Z};", "use super::Z;"), circle("super::Z"));
    assert_eq!(with("use self::a::A;", "use super::*;"), circle("super::*"));
    assert_eq!(with("pub use a::A; pub struct Own;", "use super::Own;"), [""; 0]);
    assert_eq!(with("", "mod tests { use crate::base::a::A; }"), [""; 0]);

    let (parent, a, b) = ("pub use a::*;", "use super::b; pub struct A;", "use super::A;");
    assert_eq!(violations(&[("base/mod.rs", parent), ("base/a.rs", a), ("base/b.rs", b)]).len(), 1);
}

#[test]
fn a_vendor_s_crate_fails_outside_its_folder() {
    for (vendor, home) in VENDOR_CRATES {
        let code = format!("fn a() -> {vendor}::A {{}}");
        let found = violations(&[(format!("{home}/a.rs"), &code), ("device/a.rs".into(), &code)]);
        assert_eq!(found, [format!("device/a uses the crate {vendor}")]);
    }
    let namesake = [("device/backend/mod.rs", "use wgpu::A;"), ("device/backend/wgpu/mod.rs", "")];
    assert_eq!(violations(&namesake), [""; 0]);
}

#[test]
fn unsafe_code_fails_outside_its_folders() {
    let files = ["base/os/a.rs", "base/osmium.rs", "device/a.rs"].map(|file| (file, "fn a() { unsafe {} }"));
    assert_eq!(violations(&files), ["base/osmium has unsafe code"]);
}

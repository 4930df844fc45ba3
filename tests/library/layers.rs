//! Holds the imports in `src/` to the table of modules in docs/architecture.md.

use std::fs;
use std::path::{Path, PathBuf};

/// These two meet only in the command line.
const HALVES: [&str; 2] = ["measuring", "judging"];

#[derive(Clone, Copy)]
struct Place<'a> {
    row: usize,
    layer: &'a str,
}

impl Place<'_> {
    fn may_import(self, other: Self) -> bool {
        let crosses =
            self.layer != other.layer && HALVES.contains(&self.layer) && HALVES.contains(&other.layer);
        other.row < self.row && !crosses
    }
}

fn place_in<'a>(manual: &'a str, module: &str) -> Place<'a> {
    let place = manual.lines().enumerate().find_map(|(row, line)| {
        let [_, layer, modules, ..] = line.split('|').collect::<Vec<_>>()[..] else { return None };
        let is_named = modules.split(',').any(|name| name.trim().trim_matches('`') == module);
        is_named.then_some(Place { row, layer: layer.trim() })
    });
    place.unwrap_or_else(|| panic!("give `{module}` a place in the table of docs/architecture.md"))
}

fn sources(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| sources(&entry.unwrap().path())).collect(),
        Err(_) if path.extension().is_some_and(|kind| kind == "rs") => vec![path.into()],
        Err(_) => Vec::new(),
    }
}

/// The top-level modules that `code` names. `depth` steps of `super` lead from it to the crate's root.
fn imports(code: &str, depth: usize) -> Vec<String> {
    let upwards = format!("\nuse {}", "super::".repeat(depth));
    let mut modules = Vec::new();
    for rest in code.split("crate::").skip(1).chain(code.split(&upwards).skip(1)) {
        let paths = rest.split(if rest.starts_with('{') { ';' } else { ',' }).next().unwrap_or_default();
        let mut open_braces = 0;
        for item in paths.trim_start_matches('{').split(',') {
            let name =
                item.trim().split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap_or_default();
            if open_braces == 0 && !name.is_empty() {
                modules.push(name.to_owned());
            }
            open_braces += item.matches('{').count() as i32 - item.matches('}').count() as i32;
        }
    }
    modules
}

#[test]
fn imports_point_one_way() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let manual = fs::read_to_string(root.join("docs/architecture.md")).unwrap();
    let (mut allowed, mut against) = (0, Vec::new());
    for file in sources(&root.join("src")) {
        let path = file.strip_prefix(root.join("src")).unwrap().with_extension("");
        let parts: Vec<_> =
            path.iter().filter_map(|part| part.to_str()).filter(|part| *part != "mod").collect();
        if matches!(parts[..], ["lib" | "main"]) {
            continue;
        }
        let own = place_in(&manual, parts[0]);
        for module in imports(&fs::read_to_string(&file).unwrap(), parts.len()) {
            match module == parts[0] || own.may_import(place_in(&manual, &module)) {
                true => allowed += 1,
                false => against.push(format!("{} imports `{module}`", file.display())),
            }
        }
    }
    assert!(against.is_empty(), "against the layers in docs/architecture.md:\n{}", against.join("\n"));
    assert!(allowed > 500, "only {allowed} imports were found");
}

#[test]
fn every_way_to_write_an_import_is_seen() {
    let code = "use crate::{a, b::{c, d}, e as f};\nuse super::super::g::H;\nuse super::own;\nfn i() { crate::j::k() }";
    assert_eq!(imports(code, 2), ["a", "b", "e", "j", "g"]);
}

#[test]
fn a_module_imports_only_from_rows_above_and_never_from_the_other_half() {
    let table = "| base | `a`, `b` |\n| measuring | `c` |\n| judging | `d` |\n| top | `e` |";
    let may = |from, to| place_in(table, from).may_import(place_in(table, to));
    assert!(may("c", "a") && may("d", "b") && may("e", "c") && may("e", "d"));
    assert!(!may("a", "b") && !may("a", "c") && !may("d", "c") && !may("c", "d"));
}

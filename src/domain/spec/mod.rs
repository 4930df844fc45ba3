//! Spec sheets: the compiled-in catalog, users' files, and matching a device to a sheet.

mod band;
mod catalog;
mod document;
mod figure;
mod file;
mod floor;
mod identify;
mod sheet;

use std::path::Path;

use anyhow::bail;

pub use catalog::catalog;
pub use floor::{Floor, FloorBasis};
pub use identify::{Identified, Identity, differences, identify};
pub use sheet::{Band, Basis, Origin, PRECISIONS, Spec};

use crate::base::suggest::did_you_mean;

/// The sheet that a user names: a catalog id in any letter case, or the path of a TOML file.
pub fn load(spec: &str) -> anyhow::Result<Spec> {
    let id = spec.trim().to_lowercase();
    if let Some(sheet) = catalog().iter().find(|sheet| sheet.id.as_ref() == Some(&id)) {
        return Ok(sheet.clone());
    }
    let path = Path::new(spec);
    if spec.contains(std::path::is_separator) || id.ends_with(".toml") || path.is_file() {
        return file::read(path);
    }
    bail!(
        "`{spec}` is neither a chip in the catalog nor a file.{} `roofmark spec list` shows the catalog.",
        suggestion(&id)
    )
}

/// `h100` could be any of three parts, and naming only one would steer the user to a wrong sheet.
fn suggestion(typed: &str) -> String {
    let ids = catalog().iter().filter_map(|sheet| sheet.id.as_deref());
    let has_typed_part = |id: &&str| format!("-{id}-").contains(&format!("-{typed}-"));
    match ids.clone().filter(has_typed_part).collect::<Vec<_>>()[..] {
        [] => did_you_mean(typed, ids),
        [only] => format!(" Did you mean `{only}`?"),
        [ref others @ .., last] => format!(" Did you mean `{}` or `{last}`?", others.join("`, `")),
    }
}

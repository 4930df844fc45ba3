//! The built-in models, compiled in from `catalog.toml`.

use serde::Deserialize;

use super::{Model, from_config};

#[derive(Deserialize)]
struct Catalog {
    model: Vec<Entry>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    id: String,
    name: String,
    repository: String,
    config: serde_json::Value,
}

fn entries() -> Vec<Entry> {
    toml::from_str::<Catalog>(include_str!("catalog.toml")).expect("tests read the catalog").model
}

fn into_model(Entry { id, name, repository, config }: Entry) -> Model {
    let model = from_config(&id, &config).expect("tests count every built-in model");
    Model { name, source: format!("config.json of {repository} on Hugging Face"), ..model }
}

pub fn built_ins() -> Vec<Model> {
    entries().into_iter().map(into_model).collect()
}

/// By id, name or repository, in any letter case.
pub fn find(typed: &str) -> Option<Model> {
    let is_named = |entry: &Entry| {
        [&entry.id, &entry.name, &entry.repository].iter().any(|name| name.eq_ignore_ascii_case(typed))
    };
    entries().into_iter().find(is_named).map(into_model)
}

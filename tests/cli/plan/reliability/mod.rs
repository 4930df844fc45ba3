//! `roofmark plan reliability`.

mod arithmetic;
mod examples;
mod flags;
mod logs;

use serde_json::Value;

use crate::support::{Folder, items};

const HOUR: f64 = 3600.0;
const DAY: f64 = 86_400.0;

#[track_caller]
fn plan_in(folder: &Folder, flags: &str) -> Value {
    folder.run(&format!("plan reliability {flags} --json")).exits(0).json()
}

#[track_caller]
fn plan(flags: &str) -> Value {
    plan_in(&Folder::new(), flags)
}

#[track_caller]
fn number(plan: &Value, pointer: &str) -> f64 {
    plan.pointer(pointer).and_then(Value::as_f64).expect(pointer)
}

/// Whether a figure, in `unit`s and rounded as `expected` is, reads the same.
#[track_caller]
fn assert_reads(plan: &Value, pointer: &str, unit: f64, expected: &str) {
    let decimals = expected.split_once('.').map_or(0, |(_, decimals)| decimals.len());
    assert_eq!(format!("{:.decimals$}", number(plan, pointer) / unit), expected, "{pointer}");
}

#[track_caller]
fn origin<'a>(plan: &'a Value, name: &str) -> &'a Value {
    &items(&plan["assumptions"]).iter().find(|one| one["name"] == name).expect(name)["origin"]
}

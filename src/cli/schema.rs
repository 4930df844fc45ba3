//! `roofmark schema`: the JSON Schema of a record.

use super::output::Output;
use crate::domain::record;

pub fn run(output: Output) -> anyhow::Result<()> {
    let schema = record::file::schema();
    output.answer(&schema, || format!("{:#}\n", schema.as_value()))
}

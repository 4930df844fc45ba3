//! A record as a JSON file: reading, writing and the schema.

use std::path::Path;

use anyhow::{anyhow, bail, ensure};
use schemars::generate::SchemaSettings;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;
use serde_json::error::Category;

use super::{FORMAT, Record, VERSION, secrets};
use crate::base::text::input;
use crate::base::units::Bytes;

/// For a file that opens as roofmark writes a record. Nothing larger is saved.
pub const LARGEST: Bytes = Bytes::gib(4);
/// For any other, which is more likely something else.
const LARGEST_IN_DOUBT: Bytes = Bytes::mib(256);
/// Each takes about a kilobyte of memory, however little the file says of it.
const MOST_BARE_IDS: usize = 1_000_000;
/// roofmark writes more than this of every device and result.
const BYTES_PER_ID: usize = 256;

const WHERE_RECORDS_COME_FROM: &str = "Give a file that `roofmark run` saved.";

/// The keys that every version shares, and that say how to read the rest.
#[derive(Deserialize)]
struct Header {
    format: Option<Value>,
    version: Option<Value>,
    measurements: Option<IgnoredAny>,
}

pub fn read(path: &Path) -> anyhow::Result<Record> {
    let text = text_of(path)?;
    let (file, most) = (path.display(), MOST_BARE_IDS.max(text.len() / BYTES_PER_ID));
    ensure!(
        memchr::memmem::find_iter(text.as_bytes(), b"\"id\"").nth(most).is_none(),
        "{file} has over {most} devices and results, the limit for a record of its size. Check that it is the right file."
    );
    // A sound record is parsed once. Only a faulty one needs its header read first.
    let parsed = match serde_json::from_str::<Record>(&text) {
        Ok(mut record) if record.format == FORMAT && (1..=VERSION).contains(&record.version) => {
            secrets::hide_in(&mut record);
            return Ok(record);
        }
        parsed => parsed,
    };
    if !text.trim_start().starts_with('{') {
        bail!("{file} is not a roofmark record: it does not start with `{{`. {WHERE_RECORDS_COME_FROM}");
    }
    let header: Header = serde_json::from_str(&text).map_err(|error| explain(path, &error))?;
    if header.format.is_none_or(|format| format != FORMAT) {
        bail!("{file} is not a roofmark record: its `format` is not \"{FORMAT}\". {WHERE_RECORDS_COME_FROM}");
    }
    match header.version.as_ref().and_then(Value::as_u64) {
        Some(version) if version > u64::from(VERSION) => bail!(
            "{file} is a version {version} record, newer than this roofmark reads (version {VERSION}). \
             Upgrade roofmark to open it."
        ),
        None | Some(0) => {
            bail!(
                "{file} has no valid `version`. It must be a whole number with no quotes or point, such as {VERSION}."
            )
        }
        Some(_) => parsed.map_err(|error| explain(path, &error)),
    }
}

fn text_of(path: &Path) -> anyhow::Result<String> {
    input::read_text(path, "record", if opens_as_a_record(path) { LARGEST } else { LARGEST_IN_DOUBT })
}

fn opens_as_a_record(path: &Path) -> bool {
    let opening: String = input::opening(path).split_whitespace().take(5).collect();
    opening.starts_with(&format!("{{\"format\":\"{FORMAT}\""))
}

/// Whether the file says that it is one, even if it is damaged or of another version.
pub fn is_record(path: &Path) -> bool {
    let format = || serde_json::from_str::<Header>(&text_of(path).ok()?).ok()?.format;
    opens_as_a_record(path)
        || input::opening(path).trim_start().starts_with('{')
            && format().is_some_and(|format| format == FORMAT)
}

/// Whether the file is whole JSON that does not even resemble a record.
pub fn is_other_json(path: &Path) -> bool {
    let text = text_of(path).unwrap_or_default();
    // Its values are passed over, since a profiler's trace would take gigabytes.
    if !text.trim_start().starts_with('{') {
        return serde_json::from_str::<IgnoredAny>(&text).is_ok();
    }
    serde_json::from_str::<Header>(&text).is_ok_and(|header| {
        header.format.is_none_or(|format| format != FORMAT) && header.measurements.is_none()
    })
}

fn explain(path: &Path, error: &serde_json::Error) -> anyhow::Error {
    const LONGEST_CAUSE: usize = 200;
    let message = error.to_string();
    let cause = message.rsplit_once(" at line ").map_or(message.as_str(), |(cause, _)| cause);
    let cause = console::truncate_str(cause, LONGEST_CAUSE, "...");
    let place = format!("{}, line {}, column {}", path.display(), error.line(), error.column());
    match error.classify() {
        Category::Eof => anyhow!("{place}: the record is cut off. Copy the file again, or repeat the run."),
        Category::Data => {
            anyhow!("{place}: {cause}. Correct it there; `roofmark schema` prints the form of a record.")
        }
        Category::Syntax | Category::Io => {
            anyhow!("{place}: not valid JSON ({cause}). Correct it there, or repeat the run.")
        }
    }
}

pub fn to_json(record: &Record) -> String {
    serde_json::to_string_pretty(record).expect("every map in a record has strings for keys") + "\n"
}

/// The JSON Schema of what roofmark writes, so a key that is always written is `required`.
pub fn schema() -> schemars::Schema {
    SchemaSettings::draft2020_12().for_serialize().into_generator().into_root_schema_for::<Record>()
}

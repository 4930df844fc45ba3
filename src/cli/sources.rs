//! Tells apart the records, soaks and tables that commands are given, and reads the first two.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use crate::analysis::soak::Tally;
use crate::base::text::input::ends_in;
use crate::domain::record::journal::{self, Reader};
use crate::domain::record::{self, Record};

/// By its name, or else by its first character. A pipe can be read only once, so it is a table.
pub fn is_record(path: &Path) -> bool {
    let opens_with_brace = || {
        let mut start = Vec::new();
        File::open(path).and_then(|file| file.take(256).read_to_end(&mut start)).is_ok()
            && start.into_iter().find(u8::is_ascii_graphic) == Some(b'{')
    };
    ends_in(path, &["json"]) || (path.is_file() && opens_with_brace())
}

pub fn is_table(source: &Path) -> bool {
    ends_in(source, &["csv", "tsv", "txt", "xlsx", "xls", "ods"]) && !is_record(source)
}

pub fn read(source: &Path) -> anyhow::Result<Record> {
    let is_journal = ends_in(source, &["jsonl"]);
    let folder = match source.parent() {
        Some(parent) if is_journal => parent,
        _ if source.is_dir() => source,
        _ => return record::file::read(source),
    };
    // Asked first, so that a soak which ends during the reading is not taken for killed.
    let is_running = journal::is_in_use(folder);
    Ok(tally_of(source)?.record(is_running))
}

pub fn tally_of(journal: &Path) -> anyhow::Result<Tally> {
    let (header, reader) = Reader::open(journal)?;
    let mut tally = Tally::new(header);
    if let Some(damage) = reader.read(|entry| tally.add(entry))? {
        tally.add_damage(damage);
    }
    Ok(tally)
}

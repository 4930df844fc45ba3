//! The kinds of file that roofmark writes, and how each is told from a user's file of the same name.

use std::path::Path;

use crate::base::text::input;
use crate::domain::record::file;

#[derive(Clone, Copy)]
pub enum Kind {
    Record,
    Plot,
    Html,
    Markdown,
    Csv,
    Junit,
    Metrics,
}

impl Kind {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Record => "record",
            Self::Plot => "plot",
            Self::Html | Self::Markdown | Self::Csv | Self::Junit | Self::Metrics => "report",
        }
    }

    /// Whether roofmark wrote the file as one of this kind, in this release or an earlier one.
    pub(super) fn describes(self, path: &Path) -> bool {
        let (start, mark) = match self {
            Self::Record => return file::is_record(path),
            Self::Plot => ("<svg xmlns=", "'Liberation Sans', sans-serif\" role=\"img\">"),
            Self::Html => ("<!DOCTYPE html>", " · roofmark</title>"),
            Self::Markdown => ("# roofmark report", ""),
            Self::Csv => ("record,host,devices,chip,benchmark,", ""),
            Self::Junit => ("<?xml ", "<testsuites name=\"roofmark\""),
            Self::Metrics => ("# HELP roofmark_", ""),
        };
        let opening = input::opening(path);
        opening.starts_with(start) && opening.contains(mark)
    }
}

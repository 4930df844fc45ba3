//! The one place that reads a user's text file, however their editor or shell saved it.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use anyhow::{anyhow, bail, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;
use jiter::serde::JiterDeserializer;
use serde::Deserialize;
use transcoding_rs::{GuessResult, I18nReaderEncodingDetector};

use crate::base::units::Bytes;

/// The encoding of a table is worked out from this many bytes.
const OPENING: usize = 1 << 20;
/// Other code pages are told apart too poorly in a short table: a pound sign may come out as a Polish letter.
const TABLE_ENCODINGS: [&str; 4] = ["UTF-8", "UTF-16LE", "UTF-16BE", "windows-1252"];

/// The text of a file that a program wrote, such as JSON. Line endings are left as they are.
///
/// `what` names the kind of file in errors, without an article: `record`.
pub fn read_text(path: &Path, what: &str, limit: Bytes) -> anyhow::Result<String> {
    read(path, what, limit, "UTF-8", |bytes, text| decoded(bytes).read_to_string(text).map(|_| true))
}

/// The same for a table or a spec file, which Excel and Notepad may save in Windows-1252.
pub fn read_edited(path: &Path, what: &str, limit: Bytes) -> anyhow::Result<String> {
    let format = if ends_in(path, &["toml"]) { "UTF-8" } else { "CSV UTF-8" };
    read(path, what, limit, format, |bytes, text| {
        let detector = I18nReaderEncodingDetector::new().bytes_to_guess(OPENING).non_text_threshold(100);
        let GuessResult::Success(mut reader, encoding) = detector.guess_utf8(bytes)? else { return Ok(true) };
        reader.read_to_string(text)?;
        Ok(TABLE_ENCODINGS.contains(&encoding.name()) && !reader.had_replacement_or_unmappable())
    })
}

/// UTF-16 with a byte order mark becomes UTF-8. Anything else passes through unchecked.
pub(super) fn decoded(bytes: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes)
}

/// `decode` says whether the text that it gave can be trusted.
fn read(
    path: &Path,
    what: &str,
    limit: Bytes,
    format: &str,
    decode: impl FnOnce(&mut dyn Read, &mut String) -> io::Result<bool>,
) -> anyhow::Result<String> {
    let name = path.display();
    ensure!(!path.is_dir(), "{name} is a folder; name the {what} itself");
    let not_text =
        || anyhow!("{name} is not text, or its encoding is uncertain; check the path, or save as {format}");
    let unreadable = |error: io::Error| match error.kind() {
        io::ErrorKind::NotFound => anyhow!("the {what} {name} does not exist; check the path"),
        io::ErrorKind::InvalidData => not_text(),
        _ => anyhow!("cannot read the {what} {name}: {error}"),
    };
    let too_large =
        || anyhow!("{name} is over {limit}, the limit for a {what}; check that it is the right file");
    let file = File::open(path).map_err(unreadable)?;
    let length = file.metadata().map_err(unreadable)?.len();
    ensure!(length <= limit.0, too_large());
    // Devices and pipes state no length, so the read is bounded as well.
    let (mut file, mut opening, mut text) = (file.take(limit.0.saturating_add(1)), Vec::new(), String::new());
    file.by_ref().take(OPENING as u64).read_to_end(&mut opening).map_err(unreadable)?;
    if let Some(problem) = packed(&opening) {
        bail!("{name} {problem}");
    }
    ensure!(!opening.starts_with(&[0; 4]), not_text());
    text.try_reserve_exact(length as usize).map_err(|error| unreadable(error.into()))?;
    let is_trusted = decode(&mut opening.chain(&mut file), &mut text).map_err(unreadable)?;
    ensure!(is_trusted && !text.contains('\0'), not_text());
    ensure!(file.limit() > 0, too_large());
    text.drain(..text.len() - text.trim_start_matches('\u{feff}').len());
    ensure!(!text.trim().is_empty(), "the {what} {name} is empty");
    Ok(text)
}

/// The first 64 KiB of a regular file, as UTF-8. Empty for a pipe, which can be read only once.
pub fn opening(path: &Path) -> String {
    let mut bytes = Vec::new();
    if path.is_file() {
        let _ = File::open(path).and_then(|file| file.take(Bytes::kib(64).0).read_to_end(&mut bytes));
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

/// For a file that holds its text in packed form: what it is and what to do, to follow its name.
pub fn packed(opening: &[u8]) -> Option<&'static str> {
    match opening {
        [0x1f, 0x8b, ..]
        | [0x28, 0xb5, 0x2f, 0xfd, ..]
        | [0xfd, b'7', b'z', b'X', b'Z', ..]
        | [b'B', b'Z', b'h', _, b'1', b'A', b'Y', ..] => Some("is compressed. Unpack it, and give that"),
        [b'P', b'K', 3, 4, ..] | [0xd0, 0xcf, 0x11, 0xe0, ..] => {
            Some("is a workbook or an archive. Save its sheet as CSV, or unpack it, and give that")
        }
        _ => None,
    }
}

/// With every line ended by `\n` alone.
pub fn with_newlines(text: &str) -> Cow<'_, str> {
    if !text.contains('\r') {
        return text.into();
    }
    let mut plain = String::with_capacity(text.len());
    for (index, part) in text.split('\r').enumerate() {
        plain.extend((index > 0 && !part.starts_with('\n')).then_some('\n'));
        plain.push_str(part);
    }
    plain.into()
}

/// JSON as Python writes it. Its `NaN` and `Infinity` become strings, and so are no figures.
pub fn python_json(text: &str) -> anyhow::Result<serde_json::Value> {
    let mut parser = JiterDeserializer::new(text.as_bytes()).with_allow_inf_nan();
    let value = serde_json::Value::deserialize(&mut parser).and_then(|value| parser.finish().map(|()| value));
    value.map_err(|error| anyhow!(error.description(text.as_bytes())))
}

/// Whether the file's name has one of these endings after its last dot, in any letter case.
pub fn ends_in(path: &Path, endings: &[&str]) -> bool {
    path.extension().is_some_and(|own| endings.iter().any(|ending| own.eq_ignore_ascii_case(ending)))
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEXT: &str = "Café;2 €\r\n";

    fn read(bytes: &[u8]) -> Result<String, String> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, bytes).unwrap();
        read_edited(file.path(), "table", Bytes(64)).map_err(|error| error.to_string())
    }

    #[test]
    fn every_encoding_gives_the_same_text() {
        let marked = format!("\u{feff}{TEXT}");
        let little: Vec<u8> = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let big: Vec<u8> = marked.encode_utf16().flat_map(u16::to_be_bytes).collect();
        for bytes in [TEXT.as_bytes(), marked.as_bytes(), &little, &big, b"Caf\xe9;2 \x80\r\n"] {
            assert_eq!(read(bytes).unwrap(), TEXT);
        }
    }

    #[test]
    fn what_would_be_garbled_is_refused() {
        let cyrillic = b"chip;price\n\xd1\xe5\xf0\xe2\xe5\xf0 \xee\xe4\xe8\xed;2\n";
        for bytes in [&cyrillic[..], b"\xef\xbb\xbfCaf\xe9;2", b"\xff\xfea\0\0\xd8b\0", b"a\0b\0"] {
            assert!(read(bytes).unwrap_err().ends_with("save as CSV UTF-8"), "{bytes:?}");
        }
    }

    #[test]
    fn what_is_not_a_text_file_is_named_for_what_it_is() {
        assert!(read(b"\xef\xbb\xbf \n").unwrap_err().contains("is empty"));
        assert!(read(b"\x7fELF\x02\x01\x01\0\0").unwrap_err().contains("is not text"));
        let folder = tempfile::tempdir().unwrap();
        let error = |path: &Path| read_text(path, "record", Bytes(64)).unwrap_err().to_string();
        assert!(error(folder.path()).contains("is a folder"));
        assert!(error(&folder.path().join("gone.json")).contains("gone.json does not exist"));
    }

    #[test]
    fn the_limit_is_the_last_length_that_is_read() {
        assert_eq!(read(&[b'a'; 64]).unwrap().len(), 64);
        assert!(read(&[b'a'; 65]).unwrap_err().contains("is over 64 B"));
    }

    #[test]
    fn numbers_that_json_lacks_are_no_figures_and_names_stay_whole() {
        let read = python_json(r#"{"gpu": "AMD Infinity X", "rates": [NaN, -Infinity]}"#).unwrap();
        assert_eq!(read, serde_json::json!({"gpu": "AMD Infinity X", "rates": ["NaN", "-Infinity"]}));
    }

    #[test]
    fn every_line_ending_becomes_one_newline() {
        assert_eq!(with_newlines("a\r\nb\rc\n\r\r\nd\r"), "a\nb\nc\n\n\nd\n");
    }
}

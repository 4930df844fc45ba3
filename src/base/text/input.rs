//! The one place that reads a user's text file, however their editor or shell saved it.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::LazyLock;

use anyhow::{anyhow, ensure};
use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};
use regex::Regex;

use crate::base::units::Bytes;

/// Enough of a file to tell whether it is text.
const OPENING: usize = 256;

/// The text of the file at `path`, without its byte order mark. Line endings are left as they are.
///
/// `what` names the kind of file in errors, without an article: `spec file`, `record`.
pub fn read_text(path: &Path, what: &str, limit: Bytes) -> anyhow::Result<String> {
    let name = path.display();
    ensure!(!path.is_dir(), "{name} is a folder; name the {what} itself");
    let unreadable = |error: io::Error| match error.kind() {
        io::ErrorKind::NotFound => anyhow!("the {what} {name} does not exist; check the path"),
        _ => anyhow!("cannot read the {what} {name}: {error}"),
    };
    let too_large =
        || anyhow!("{name} is over {limit}, the limit for a {what}; check that it is the right file");
    let file = File::open(path).map_err(unreadable)?;
    let length = file.metadata().map_err(unreadable)?.len();
    ensure!(length <= limit.0, too_large());
    // Devices and pipes state no length, so the read is bounded as well.
    let (mut file, mut bytes) = (file.take(limit.0.saturating_add(1)), Vec::new());
    bytes.try_reserve_exact(length as usize).map_err(|error| unreadable(error.into()))?;
    file.by_ref().take(OPENING as u64).read_to_end(&mut bytes).map_err(unreadable)?;
    let not_text = || anyhow!("{name} is not text, so it is not a {what}; check the path");
    packed(&bytes).map_or(Ok(()), |problem| Err(anyhow!("{name} {problem}")))?;
    decode(bytes.clone()).ok_or_else(not_text)?;
    file.read_to_end(&mut bytes).map_err(unreadable)?;
    ensure!(bytes.len() as u64 <= limit.0, too_large());
    let text = decode(bytes).ok_or_else(not_text)?;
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

/// Python writes numbers that JSON does not have. They become `null`, and strings stay as they are.
pub fn finite_json(text: &str) -> String {
    static STRING_OR_NUMBER: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"(?s)"(?:[^"\\]|\\.)*"?|-?Infinity|NaN"#).expect("it is a constant"));
    let (mut finite, mut done) = (String::with_capacity(text.len()), 0);
    for number in STRING_OR_NUMBER.find_iter(text).filter(|found| !found.as_str().starts_with('"')) {
        finite.extend([&text[done..number.start()], "null"]);
        done = number.end();
    }
    finite + &text[done..]
}

/// `None` for binary data, which is told by its NUL characters.
fn decode(mut bytes: Vec<u8>) -> Option<String> {
    let (encoding, mark_length) = Encoding::for_bom(&bytes).unwrap_or_else(|| (unmarked_encoding(&bytes), 0));
    bytes.drain(..mark_length);
    let converted = |bytes: &[u8]| encoding.decode_without_bom_handling(bytes).0.into_owned();
    // Not copied, so that a large file is in memory once.
    let text = match encoding == UTF_8 {
        true => String::from_utf8(bytes).unwrap_or_else(|error| converted(error.as_bytes())),
        false => converted(&bytes),
    };
    (!text.contains('\0')).then_some(text)
}

fn unmarked_encoding(bytes: &[u8]) -> &'static Encoding {
    unmarked_utf16(bytes).unwrap_or_else(|| if str::from_utf8(bytes).is_ok() { UTF_8 } else { WINDOWS_1252 })
}

pub fn unmarked_utf16(bytes: &[u8]) -> Option<&'static Encoding> {
    match bytes {
        [1..=127, 0, 1..=127, 0, ..] => Some(UTF_16LE),
        [0, 1..=127, 0, 1..=127, ..] => Some(UTF_16BE),
        _ => None,
    }
}

/// Whether the file's name has one of these endings after its last dot, in any letter case.
pub fn ends_in(path: &Path, endings: &[&str]) -> bool {
    path.extension().is_some_and(|own| endings.iter().any(|ending| own.eq_ignore_ascii_case(ending)))
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEXT: &str = "name = \"Café µ\"\r\n";

    fn read(bytes: &[u8]) -> Result<String, String> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, bytes).unwrap();
        read_text(file.path(), "record", Bytes(64)).map_err(|error| error.to_string())
    }

    #[test]
    fn every_encoding_gives_the_same_text() {
        for text in [TEXT.to_owned(), format!("\u{feff}{TEXT}")] {
            let little: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
            let big: Vec<u8> = text.encode_utf16().flat_map(u16::to_be_bytes).collect();
            for bytes in [text.as_bytes(), &little, &big] {
                assert_eq!(read(bytes).unwrap(), TEXT);
            }
        }
        assert_eq!(read(&WINDOWS_1252.encode(TEXT).0).unwrap(), TEXT);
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
    fn only_numbers_that_json_lacks_become_null() {
        let text = r#"{"NaN": [NaN, -Infinity], "a\\": Infinity, "b": "Infinity Fabric \"NaN\""}"#;
        assert_eq!(
            finite_json(text),
            r#"{"NaN": [null, null], "a\\": null, "b": "Infinity Fabric \"NaN\""}"#
        );
    }

    #[test]
    fn every_line_ending_becomes_one_newline() {
        assert_eq!(with_newlines("a\r\nb\rc\n\r\r\nd\r"), "a\nb\nc\n\n\nd\n");
    }
}

//! Changes to the numbers, words and lines of any text.

use std::ops::Range;

use fastrand::Rng;

use super::{NUMBERS, SCRAPS, pick, some};

pub fn text(parent: &[u8], seeds: &[Vec<u8>], rng: &mut Rng) -> Vec<u8> {
    let (mut text, donor) = (parent.to_vec(), pick(seeds, rng));
    for _ in 0..some(6, rng) {
        edit(&mut text, donor, rng);
    }
    if rng.u8(..60) == 0 {
        return String::from_utf8_lossy(&text).encode_utf16().flat_map(u16::to_le_bytes).collect();
    }
    text
}

fn is_in_number(byte: u8) -> bool {
    byte.is_ascii_digit() || byte == b'.'
}

fn is_in_word(byte: u8) -> bool {
    byte.is_ascii_alphabetic() || byte == b'_'
}

fn is_in_line(byte: u8) -> bool {
    byte != b'\n'
}

/// The runs of such bytes.
fn spans(text: &[u8], belongs: fn(u8) -> bool) -> Vec<Range<usize>> {
    let mut spans: Vec<Range<usize>> = Vec::new();
    for at in (0..text.len()).filter(|at| belongs(text[*at])) {
        match spans.last_mut() {
            Some(last) if last.end == at => last.end += 1,
            _ => spans.push(at..at + 1),
        }
    }
    spans
}

fn span(text: &[u8], belongs: fn(u8) -> bool, rng: &mut Rng) -> Range<usize> {
    rng.choice(spans(text, belongs)).unwrap_or_default()
}

fn edit(text: &mut Vec<u8>, donor: &[u8], rng: &mut Rng) {
    let (number, scrap) = (pick(&NUMBERS, rng).as_bytes(), pick(&SCRAPS, rng).as_bytes());
    let at = rng.usize(..=text.len());
    let (place, new) = match rng.u8(..23) {
        0..3 => (span(text, is_in_number, rng), number.to_vec()),
        3 | 20..23 => {
            let end = span(text, is_in_number, rng).end;
            (end..end, pick(&["0", "000", "e-2", "e-5", "e2", "e5"], rng).as_bytes().to_vec())
        }
        4..6 => return replace_all(text, is_in_number, number, rng),
        6..8 => return replace_column(text, number, rng),
        8 => (span(text, is_in_number, rng), donor[span(donor, is_in_number, rng)].to_vec()),
        9 => (span(text, is_in_word, rng), donor[span(donor, is_in_word, rng)].to_vec()),
        10 => (span(text, is_in_word, rng), scrap.to_vec()),
        11 => return replace_all(text, is_in_word, scrap, rng),
        12 | 13 => (at..at, scrap.repeat(*pick(&[1, 1, 1, 2, 300], rng))),
        14 => (at..text.len().min(at + some(40, rng)), Vec::new()),
        15 => (at..text.len(), Vec::new()),
        16 => (span(text, is_in_line, rng), Vec::new()),
        kind => {
            let source = if kind == 17 { donor } else { &text[..] };
            let line = [&source[span(source, is_in_line, rng)], b"\n"].concat();
            let start = span(text, is_in_line, rng).start;
            (start..start, line.repeat(if line.len() < 1000 { some(3, rng) } else { 1 }))
        }
    };
    text.splice(place, new);
}

fn replace(text: &mut Vec<u8>, places: Vec<Range<usize>>, new: &[u8]) {
    for place in places.into_iter().rev() {
        text.splice(place, new.iter().copied());
    }
}

/// Wherever one number or word stands, so that what had to agree still does.
fn replace_all(text: &mut Vec<u8>, belongs: fn(u8) -> bool, new: &[u8], rng: &mut Rng) {
    let (old, mut places) = (span(text, belongs, rng), spans(text, belongs));
    places.retain(|place| text[place.clone()] == text[old.clone()]);
    replace(text, places, new);
}

/// The same number of each line that has as many as one of them, since a median hides a lone one.
fn replace_column(text: &mut Vec<u8>, new: &[u8], rng: &mut Rng) {
    let count = spans(&text[span(text, is_in_line, rng)], is_in_number).len();
    let column = rng.usize(..count.max(1));
    let cell = |line: Range<usize>| {
        let numbers = spans(&text[line.clone()], is_in_number);
        let cell = numbers.get(column).filter(|_| numbers.len() == count)?;
        Some(line.start + cell.start..line.start + cell.end)
    };
    let places = spans(text, is_in_line).into_iter().filter_map(cell).collect();
    replace(text, places, new);
}

//! Mutations that know enough of a format to get past its syntax.

mod json;
mod text;

use fastrand::Rng;

pub use json::{json, json_lines};
pub use text::text;

/// From a parent, and the seeds that it may borrow from.
pub type Mutation = fn(&[u8], &[Vec<u8>], &mut Rng) -> Vec<u8>;

#[rustfmt::skip]
const NUMBERS: [&str; 36] = [
    "0", "0", "0.0", "-0", "1", "1", "2", "3", "-1", "0.5", "0.001", "255", "1024", "9999", "65536", "131072",
    "1000000000", "2147483648", "4294967295", "4294967296", "999999999999", "9223372036854775807",
    "18446744073709551615", "18446744073709551616", "1e-29", "9e29", "1e-9", "1e18", "1e308", "1e-320", "1e999",
    "1,000", "1.000,5", "nan", "-inf", "٣",
];

#[rustfmt::skip]
const SCRAPS: [&str; 40] = [
    "", " ", "\t", "\n", "\r", "\"", "'", "\\", ",", ";", "|", ":", "/", "-", ".", "=", "%", "#", "(", ")", "[", "]",
    "{", "}", "&", "]]>", "é", "İ", "ß", "漢字", "🙂", "\u{301}", "\u{a0}", "\u{feff}", "\u{202e}", "\u{ffff}", "\x1b[2J",
    "\u{9b}", "\0", crate::trial::TAG,
];

fn pick<'a, T>(choices: &'a [T], rng: &mut Rng) -> &'a T {
    &choices[rng.usize(..choices.len())]
}

/// Mostly few, up to `most`.
fn some(most: usize, rng: &mut Rng) -> usize {
    let bound = rng.usize(1..=most);
    rng.usize(1..=bound)
}

/// For a format without syntax.
pub fn bytes(parent: &[u8], _: &[Vec<u8>], rng: &mut Rng) -> Vec<u8> {
    let mut bytes = parent.to_vec();
    for _ in 0..some(4, rng) {
        let at = rng.usize(..=bytes.len());
        let end = if rng.u8(..16) == 0 { bytes.len() } else { bytes.len().min(at + 1) };
        let any = rng.u8(..);
        bytes.splice(at..end, [*pick(&[0, 1, 0xff, any], rng)]);
    }
    bytes
}

/// A command line from a template: its first line, some of the others, and one of each `a|b|c`.
pub fn command_line(_: &[u8], templates: &[Vec<u8>], rng: &mut Rng) -> Vec<u8> {
    let template = String::from_utf8_lossy(pick(templates, rng).as_slice()).into_owned();
    let mut words = Vec::new();
    let rarity = rng.u8(2..8);
    for (number, line) in template.lines().enumerate() {
        if number == 0 || rng.u8(..rarity) == 0 {
            words.extend(line.split(' ').map(|word| *pick(&Vec::from_iter(word.split('|')), rng)));
        }
    }
    words.join(" ").into_bytes()
}

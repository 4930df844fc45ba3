//! Fitting text into a width. The viewer picks the font, so widths are those of the widest likely one,
//! DejaVu Sans, rounded up.

pub const FONT_FAMILY: &str = "Helvetica, Arial, 'Liberation Sans', sans-serif";

/// Bold text takes the room of regular text that is this much larger.
pub const BOLD: f64 = 1.16;

/// What XML forbids, and the marks that would reorder the text around them.
pub fn is_hidden(c: char) -> bool {
    c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
}

pub fn printable(text: &str) -> String {
    text.chars().map(|c| if c.is_whitespace() { ' ' } else { c }).filter(|c| !is_hidden(*c)).collect()
}

pub fn width(text: &str, size: f64) -> f64 {
    text.chars().map(em_width).sum::<f64>() * size
}

fn em_width(c: char) -> f64 {
    match c {
        'i' | 'j' | 'l' | '\'' => 0.28,
        ' ' | 'I' | '.' | ',' => 0.32,
        'f' | '-' | ':' | ';' | '/' | '|' => 0.365,
        'r' | 't' | '(' | ')' | '[' | ']' | '!' => 0.415,
        'c' | 's' | 'z' | '"' => 0.55,
        'm' | 'W' | '%' | '@' => 1.02,
        'w' | 'M' | '#' | '+' | '<' | '=' | '>' | '^' | '~' => 0.87,
        'C' | 'D' | 'G' | 'H' | 'N' | 'O' | 'Q' | 'R' | 'U' | '&' => 0.79,
        'A'..='Z' => 0.69,
        ' '..='~' => 0.64,
        '\u{a0}'..='\u{24f}' => 0.84,
        _ => 1.1,
    }
}

/// Shortened in the middle, since names of chips and hosts tend to differ at their ends.
pub fn elided(text: &str, size: f64, room: f64) -> String {
    let text = printable(text);
    if width(&text, size) <= room {
        return text;
    }
    let half = (room - width("…", size)) / 2.0;
    let start: String = fitting(text.chars(), size, half).collect();
    let end: Vec<char> = fitting(text.chars().rev(), size, half).collect();
    format!("{}…{}", start.trim_end(), end.iter().rev().collect::<String>().trim_start())
}

fn fitting(chars: impl Iterator<Item = char>, size: f64, mut room: f64) -> impl Iterator<Item = char> {
    chars.take_while(move |c| {
        room -= em_width(*c) * size;
        room >= 0.0
    })
}

pub fn wrapped(text: &str, size: f64, room: f64) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in text.split_whitespace().map(|word| elided(word, size, room)) {
        match lines.last_mut() {
            Some(line) if width(&format!("{line} {word}"), size) <= room => *line += &format!(" {word}"),
            _ => lines.push(word),
        }
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    /// DejaVu Sans's advances from the space to the tilde, in thousandths of an em.
    const DEJAVU: [u16; 95] = [
        318, 401, 460, 838, 636, 950, 780, 275, 390, 390, 500, 838, 318, 361, 318, 337, 636, 636, 636, 636,
        636, 636, 636, 636, 636, 636, 337, 337, 838, 838, 838, 531, 1000, 684, 686, 698, 770, 632, 575, 775,
        752, 295, 295, 656, 557, 863, 748, 787, 603, 787, 695, 635, 611, 732, 684, 989, 685, 611, 685, 390,
        337, 390, 838, 500, 500, 613, 635, 550, 635, 615, 352, 635, 634, 278, 278, 579, 278, 974, 634, 612,
        635, 635, 411, 521, 392, 634, 592, 818, 592, 592, 525, 636, 337, 636, 838,
    ];

    #[test]
    fn a_wrapped_line_fits_its_room_in_dejavu_sans() {
        for (c, advance) in (' '..='~').zip(DEJAVU) {
            let advance = f64::from(advance) / 1e3;
            assert!(em_width(c) >= advance, "{c}");
            for line in wrapped(&format!("{c}{c}{c} ").repeat(200), 11.0, 500.0) {
                let spaces = line.matches(' ').count() as f64;
                let width = f64::from(DEJAVU[0]) / 1e3 * spaces + advance * (line.len() as f64 - spaces);
                assert!(11.0 * width <= 500.0, "{line}");
            }
        }
    }
}

//! Finds the paths that a Rust file names.

/// The names from the crate's root down, as in `["device", "backend"]`.
pub type Module = Vec<String>;

pub struct Source {
    pub module: Module,
    pub paths: Vec<Named>,
    tokens: Vec<String>,
}

/// A path as it is written, in a `use` or elsewhere.
pub struct Named {
    pub segments: Vec<String>,
    /// The name that a `use` gives it, or `*`.
    pub binding: Option<String>,
    /// The `mod name { .. }` blocks around it.
    pub inside: Module,
}

impl Source {
    /// `file` is relative to `src/`.
    pub fn new(file: &str, code: &str) -> Self {
        let names = file.trim_end_matches(".rs").split('/');
        let module = names.filter(|name| *name != "mod").map(String::from).collect();
        let tokens = tokens(code);
        Self { module, paths: paths(&Vec::from_iter(tokens.iter().map(String::as_str))), tokens }
    }

    pub fn has_word(&self, word: &str) -> bool {
        self.tokens.iter().any(|token| token == word)
    }

    pub fn defines(&self, name: &str) -> bool {
        const ITEMS: [&str; 7] = ["fn", "struct", "enum", "trait", "type", "const", "static"];
        self.tokens.windows(2).any(|pair| ITEMS.contains(&&*pair[0]) && pair[1] == name)
    }
}

fn is_in_word(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_'
}

/// Words, `::` and single signs, without comments and without what is in quotes.
fn tokens(mut code: &str) -> Vec<String> {
    let mut tokens = Vec::new();
    while let Some(first) = code.chars().next() {
        if let Some(length) = comment_or_literal(code) {
            code = &code[length..];
            continue;
        }
        let length = match first {
            ':' if code.starts_with("::") => 2,
            _ if is_in_word(first) => code.find(|letter| !is_in_word(letter)).unwrap_or(code.len()),
            _ => first.len_utf8(),
        };
        if !first.is_whitespace() {
            tokens.push(code[..length].to_owned());
        }
        code = &code[length..];
    }
    tokens
}

/// The length of the one that `code` starts with.
fn comment_or_literal(code: &str) -> Option<usize> {
    let through =
        |from: usize, end: &str| code[from..].find(end).map_or(code.len(), |at| from + at + end.len());
    if let Some(raw) = ["r", "br", "cr"].iter().find_map(|prefix| code.strip_prefix(prefix)) {
        let (hashes, text) = raw.split_at(raw.find(|letter| letter != '#')?);
        return text.starts_with('"').then(|| through(code.len() - text.len() + 1, &format!("\"{hashes}")));
    }
    let mut letters = code.char_indices();
    match (letters.next()?.1, letters.clone().next()?.1) {
        ('/', '/') => Some(through(2, "\n")),
        ('/', '*') => Some(through(2, "*/")),
        ('\'', '\\') => Some(through(3, "'")),
        ('\'', _) => letters.nth(1).filter(|(_, letter)| *letter == '\'').map(|(at, _)| at + 1),
        ('"', _) => loop {
            match letters.next()? {
                (at, '"') => break Some(at + 1),
                (_, '\\') => _ = letters.next(),
                _ => {}
            }
        },
        _ => None,
    }
}

fn paths(mut rest: &[&str]) -> Vec<Named> {
    let mut paths = Vec::new();
    // For each open brace, the module that it starts, if any.
    let mut blocks: Vec<Option<String>> = Vec::new();
    while let [first, after @ ..] = rest {
        let mut found = Vec::new();
        rest = match (*first, after) {
            ("use", _) => tree(after, Vec::new(), &mut found),
            (_, ["::", ..]) if first.starts_with(is_in_word) => tree(rest, Vec::new(), &mut found),
            ("mod", [name, "{", after @ ..]) => {
                blocks.push(Some(name.to_string()));
                after
            }
            _ => {
                match *first {
                    "{" => blocks.push(None),
                    "}" => _ = blocks.pop(),
                    _ => {}
                }
                after
            }
        };
        paths.extend(found.into_iter().map(|(segments, name)| Named {
            segments,
            binding: (*first == "use").then_some(name),
            inside: blocks.iter().flatten().cloned().collect(),
        }));
    }
    paths
}

/// Reads `a::{self, b::C as D}` into paths and their names, and returns the tokens after it.
fn tree<'a, 'b>(
    tokens: &'a [&'b str],
    mut path: Vec<String>,
    found: &mut Vec<(Vec<String>, String)>,
) -> &'a [&'b str] {
    match tokens {
        ["::", rest @ ..] => tree(rest, path, found),
        ["{", rest @ ..] => {
            let mut rest = rest;
            while let [first, after @ ..] = rest {
                match *first {
                    "}" => return after,
                    "," => rest = after,
                    _ => rest = tree(rest, path.clone(), found),
                }
            }
            rest
        }
        [segment, rest @ ..] => {
            if *segment != "self" || path.is_empty() {
                path.push(segment.to_string());
            }
            let (name, rest) = match rest {
                ["::", ..] if *segment != "<" => return tree(rest, path, found),
                ["as", name, rest @ ..] => (name.to_string(), rest),
                _ => (path[path.len() - 1].clone(), rest),
            };
            found.push((path, name));
            rest
        }
        [] => tokens,
    }
}

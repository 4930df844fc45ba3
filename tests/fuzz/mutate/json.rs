//! Changes to the values of JSON, most of which keep their type.

use fastrand::Rng;
use serde_json::Value;

use super::{SCRAPS, pick, some, text};

const WHOLE: [u64; 12] = [0, 0, 0, 1, 1, 2, 3, 1024, 1 << 17, 1 << 31, u32::MAX as u64, u64::MAX];
const REAL: [f64; 16] =
    [0.0, 0.0, 0.0, 0.0, -0.0, -1.0, -1e15, 1.0, 100.0, 1e-9, 1e19, 1e-45, 1e45, 1e-320, 1e308, -1e308];

pub fn json(parent: &[u8], seeds: &[Vec<u8>], rng: &mut Rng) -> Vec<u8> {
    match serde_json::from_slice(parent) {
        Ok(mut tree) if rng.u8(..10) > 0 => {
            edit(&mut tree, rng);
            serde_json::to_vec(&tree).unwrap()
        }
        _ => text(parent, seeds, rng),
    }
}

/// Lines that end in JSON, as those of a journal and of an event stream do.
pub fn json_lines(parent: &[u8], seeds: &[Vec<u8>], rng: &mut Rng) -> Vec<u8> {
    if rng.u8(..4) == 0 {
        return text(parent, seeds, rng);
    }
    let parent = String::from_utf8_lossy(parent);
    let (mut openings, mut trees) = (Vec::new(), Vec::new());
    for line in parent.lines() {
        let (opening, json) = line.split_at(line.find('{').unwrap_or(line.len()));
        openings.push(opening);
        trees.push(serde_json::from_str(json).unwrap_or(Value::Null));
    }
    let mut tree = Value::Array(trees);
    edit(&mut tree, rng);
    let line = |(opening, tree): (&&str, &Value)| match tree {
        Value::Null => format!("{opening}\n"),
        tree => format!("{opening}{tree}\n"),
    };
    openings.iter().cycle().zip(tree.as_array().unwrap()).map(line).collect::<String>().into_bytes()
}

/// Each value below `tree` as its JSON pointer, after the same without the places in lists.
fn list(tree: &Value, kind: &str, pointer: &str, places: &mut Vec<(String, String)>) {
    let named = tree.as_object().into_iter().flatten().map(|(key, value)| {
        let key = key.replace('~', "~0").replace('/', "~1");
        (format!("{kind}/{key}"), format!("{pointer}/{key}"), value)
    });
    let items = tree.as_array().into_iter().flatten().enumerate();
    let numbered = items.map(|(index, value)| (format!("{kind}/"), format!("{pointer}/{index}"), value));
    for (kind, pointer, value) in named.chain(numbered).filter(|(.., value)| !value.is_null()) {
        list(value, &kind, &pointer, places);
        places.push((kind, pointer));
    }
}

/// Each kind of value is as likely as any other, however many there are of it.
fn edit(tree: &mut Value, rng: &mut Rng) {
    let mut places = Vec::new();
    list(tree, "", "", &mut places);
    places.sort_unstable();
    let kinds: Vec<_> = places.chunk_by(|one, other| one.0 == other.0).collect();
    for _ in 0..some(kinds.len() / 8 + 3, rng) {
        let Some(kind) = rng.choice(&kinds) else { return };
        let sibling = tree.pointer(&pick(kind, rng).1).cloned().unwrap_or_default();
        let chosen = if rng.bool() { kind } else { std::slice::from_ref(pick(kind, rng)) };
        let same_draws = rng.fork();
        for (_, pointer) in chosen {
            if let Some(value) = tree.pointer_mut(pointer) {
                change(value, &sibling, &mut same_draws.clone());
            }
        }
    }
}

fn change(value: &mut Value, sibling: &Value, rng: &mut Rng) {
    match (rng.u8(..16), &mut *value) {
        (0, _) => *value = Value::Null,
        (1..4, _) => *value = sibling.clone(),
        (_, Value::Bool(flag)) => *flag = !*flag,
        (_, Value::Number(number)) if number.is_u64() => *value = (*pick(&WHOLE, rng)).into(),
        (_, Value::Number(_)) => *value = (*pick(&REAL, rng)).into(),
        (4..8, Value::String(text)) => *text = pick(&SCRAPS, rng).repeat(*pick(&[0, 1, 300], rng)),
        (_, Value::String(text)) => {
            let at = text.char_indices().nth(rng.usize(..=text.len())).map_or(text.len(), |(at, _)| at);
            text.insert_str(at, pick::<&str>(&SCRAPS, rng));
        }
        (4..9, Value::Array(items)) => items.clear(),
        (9..11, Value::Array(items)) => items.truncate(1),
        (11..13, Value::Array(items)) => items.reverse(),
        (_, Value::Array(items)) => items.extend(rng.choice(items.clone())),
        (_, Value::Object(fields)) => {
            let key = rng.choice(fields.keys()).cloned();
            fields.remove(&key.unwrap_or_default());
        }
        (_, Value::Null) => {}
    }
}

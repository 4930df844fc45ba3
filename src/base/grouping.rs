//! Lists as users see them: grouped and cut short, in the order of first appearance.

use std::collections::HashMap;
use std::hash::{BuildHasher, Hash};

/// Items with equal keys together. No group is empty.
pub fn grouped<T, K: PartialEq + Hash>(
    items: impl IntoIterator<Item = T>,
    key: impl Fn(&T) -> K,
) -> Vec<Vec<T>> {
    let mut groups: Vec<(K, Vec<T>)> = Vec::new();
    // By the hash and not the key, which as a quantity has no `Eq`.
    let mut places: HashMap<u64, Vec<usize>> = HashMap::new();
    for item in items {
        let own = key(&item);
        let hash = places.hasher().hash_one(&own);
        let alike = places.entry(hash).or_default();
        match alike.iter().find(|place| groups[**place].0 == own) {
            Some(place) => groups[*place].1.push(item),
            None => {
                alike.push(groups.len());
                groups.push((own, vec![item]));
            }
        }
    }
    groups.into_iter().map(|(_, group)| group).collect()
}

/// Each item once.
pub fn distinct<T: PartialEq + Hash + Clone>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    grouped(items, T::clone).into_iter().filter_map(|group| group.into_iter().next()).collect()
}

/// `a, b and 3 more`.
pub fn first_of(names: &[impl AsRef<str>], most: usize) -> String {
    let named: Vec<&str> = names.iter().take(most).map(AsRef::as_ref).collect();
    let more = (names.len() > most).then(|| format!(" and {} more", names.len() - most));
    named.join(", ") + &more.unwrap_or_default()
}

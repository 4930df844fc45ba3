//! "Did you mean" for names that a user mistyped.

/// The known name nearest to `typed`, if any is near enough to be what was meant.
pub fn nearest<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    const NEAR_ENOUGH: f64 = 0.75;
    let typed: String = typed.to_lowercase().chars().take(64).collect();
    let likeness = |name: &str| {
        let last_part = name.rsplit('/').next().unwrap_or(name);
        strsim::jaro_winkler(&typed, name).max(strsim::jaro_winkler(&typed, last_part))
    };
    known
        .into_iter()
        .map(|name| (likeness(name), name))
        .filter(|(score, _)| *score >= NEAR_ENOUGH)
        .min_by(|left, right| right.0.total_cmp(&left.0))
        .map(|(_, name)| name)
}

/// A sentence to put into an error, with a leading space; empty when nothing is near.
pub fn did_you_mean<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    nearest(typed, known).map(|name| format!(" Did you mean `{name}`?")).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::nearest;

    #[test]
    fn near_names_are_suggested_and_far_ones_are_not() {
        let known = ["gemm", "gemm/fp32", "memory/triad"];
        assert_eq!(nearest("gem", known), Some("gemm"));
        assert_eq!(nearest("triad", known), Some("memory/triad"));
        assert_eq!(nearest("xyzzy", known), None);
    }
}

//! Writes loops out in full, which WGSL has no way to ask for.
//!
//! Drivers give up on unrolling a large loop, and an array that it indexes then lies in memory, not in
//! registers. That makes a tiled GEMM several times slower.

/// Repeats the body of each `for (var i = 0u; i < BOUND; i++) {` whose bound `counts` names, with `i` as
/// a constant. A loop ends at the first brace that is indented as far as its `for`.
pub fn unrolled(source: &str, counts: &[(&str, u32)]) -> String {
    let (mut text, mut lines) = (String::new(), source.lines());
    while let Some(line) = lines.next() {
        let Some((indent, variable, count)) = counted_loop(line, counts) else {
            text += &format!("{line}\n");
            continue;
        };
        let body: Vec<&str> =
            lines.by_ref().take_while(|line| line.strip_prefix(indent) != Some("}")).collect();
        let body = unrolled(&body.join("\n"), counts);
        text.extend((0..count).map(|turn| format!("{{ const {variable} = {turn}u;\n{body}}}\n")));
    }
    text
}

fn counted_loop<'a>(line: &'a str, counts: &[(&str, u32)]) -> Option<(&'a str, &'a str, u32)> {
    let (indent, rest) = line.split_once("for (var ")?;
    let (variable, rest) = rest.split_once(" = 0u; ")?;
    let (_, count) =
        counts.iter().find(|(bound, _)| rest == format!("{variable} < {bound}; {variable}++) {{"))?;
    Some((indent, variable, *count))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_loops_with_a_named_bound_are_written_out() {
        let inner = "  for (var j = 0u; j < n; j++) {\n    f(i, j);\n  }\n";
        let source = format!("for (var i = 0u; i < N; i++) {{\n{inner}}}\ng();");
        let expected = format!("{{ const i = 0u;\n{inner}}}\n{{ const i = 1u;\n{inner}}}\ng();\n");
        assert_eq!(unrolled(&source, &[("N", 2)]), expected);
        assert_eq!(unrolled(&source, &[("N", 2), ("n", 3)]).matches("f(i, j)").count(), 6);
    }
}

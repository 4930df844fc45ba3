//! The worked figures of Google Cloud's guide to accelerator benchmarking, to the digit.

use crate::compare::assert_says;
use crate::compare::column;
use crate::support::{Folder, items};

/// Each chip's results and specs for chip to chip, GEMM, memory, H2D and D2H.
fn two_chips() -> String {
    let tests = ["transfer/p2p", "gemm/bf16", "memory/copy", "transfer/h2d", "transfer/d2h"];
    let mut table = "chip,benchmark,result,spec,unit\n".to_owned();
    for (chip, results, specs) in [
        ("A", [800, 1800, 6000, 58, 55], [1000, 2500, 8000, 70, 70]),
        ("B", [850, 1800, 6500, 60, 55], [900, 2000, 7500, 65, 65]),
    ] {
        for ((test, result), spec) in tests.iter().zip(results).zip(specs) {
            let unit = if test.starts_with("gemm") { "TFLOP/s" } else { "GB/s" };
            table += &format!("Chip {chip},{test},{result},{spec},{unit}\n");
        }
    }
    table
}

fn per_dollar() -> String {
    let mut table = "chip,benchmark,result,unit,price\n".to_owned();
    for (chip, price, rates) in [
        ("A", 100, [820.0, 720.0, 770.0, 850.0]),
        ("B", 180, [1e3; 4]),
        ("C", 200, [1322.6, 1309.1, 1262.3, 1371.0]),
    ] {
        for (model, rate) in ["Llama 8B", "Mixtral", "Llama 405B", "DeepSeek-V3"].iter().zip(rates) {
            table += &format!("Chip {chip},{model},{rate},token/s,{price}\n");
        }
    }
    table
}

/// The same table as a spreadsheet saves it in Brazil: with a title, semicolons and decimal commas.
fn as_a_spreadsheet(table: &str) -> String {
    let cell = |cell: &str| match cell.parse::<u32>() {
        Ok(number @ 1000..) => format!("{}.{:03},0", number / 1000, number % 1000),
        Ok(number) => format!("{number},0"),
        Err(_) => cell.replace("GB/s", "GBps").replace("TFLOP/s", "TFLOPS"),
    };
    let rows = table.lines().map(|row| Vec::from_iter(row.split(',').map(cell)).join(";") + "\r\n");
    format!("\u{feff}Aceleradores;;;;\r\n;;;;\r\n{};;;;\r\n", String::from_iter(rows))
}

/// The cells of the table under `title`, in the column that is `from_right` places from the last.
fn on_screen(screen: &str, title: &str, from_right: usize) -> String {
    let rows = screen.lines().skip_while(|line| *line != title).skip(2).take_while(|line| !line.is_empty());
    rows.map(|row| row.split_whitespace().nth_back(from_right).unwrap()).collect::<Vec<_>>().join(" ")
}

#[test]
fn test_over_spec() {
    let folder = Folder::new();
    for table in [two_chips(), as_a_spreadsheet(&two_chips())] {
        folder.write("t.csv", table);
        let answer = folder.run_with(&["compare", "t.csv", "--json"]).exits(0).json();
        let screen = folder.run_with(&["compare", "t.csv"]).exits(0).stdout;
        for (chip, from_right, ratios) in
            [("Chip A", 1, "80.0% 72.0% 75.0% 82.9% 78.6%"), ("Chip B", 0, "94.4% 90.0% 86.7% 92.3% 84.6%")]
        {
            let percent = |ratio: &serde_json::Value| format!("{:.1}%", 100.0 * ratio.as_f64().unwrap());
            assert_eq!(
                column(&answer, chip, "ratio").iter().map(percent).collect::<Vec<_>>().join(" "),
                ratios
            );
            assert!(on_screen(&screen, "Test over spec", from_right).starts_with(ratios), "{screen}");
        }
        assert_eq!(column(&answer, "Chip A", "value"), [8e11, 1.8e15, 6e12, 5.8e10, 5.5e10]);
        assert_says(&screen, "different chips: Chip A has the best spec sheet; Chip B has the best results.");
    }
}

#[test]
fn performance_per_dollar() {
    let folder = Folder::new();
    folder.write("t.csv", per_dollar());
    for (baseline, key, title, figures) in [
        ("Chip B", "relative", "Relative to", "0.82 0.72 0.77 0.85 0.79"),
        ("Chip B", "relative_per_dollar", "Per dollar, relative to", "1.48 1.30 1.39 1.53 1.42"),
        ("Chip C", "relative", "Relative to", "0.62 0.55 0.61 0.62 0.60"),
        ("Chip C", "relative_per_dollar", "Per dollar, relative to", "1.24 1.10 1.22 1.24 1.20"),
    ] {
        let answer = folder.run_with(&["compare", "t.csv", "--baseline", baseline, "--json"]).exits(0).json();
        let mut found = column(&answer, "Chip A", key);
        found.push(items(&answer["summary"])[0][key].clone());
        let found: Vec<_> = found.iter().map(|figure| format!("{:.2}", figure.as_f64().unwrap())).collect();
        assert_eq!(found.join(" "), figures);

        let screen = folder.run_with(&["compare", "t.csv", "--baseline", baseline]).exits(0).stdout;
        assert_eq!(on_screen(&screen, &format!("{title} {baseline}"), 2), figures);
        assert_says(&screen, "Chip C has the best results; Chip A has the best value per dollar.");
    }
}

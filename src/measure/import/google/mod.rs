//! Google's accelerator-microbenchmarks: its CSV, JSON and JSON Lines reports, and its log lines.
//! Each becomes a row of named fields.

mod row;

use serde_json::Value;

use super::context::{Context, Reader};
use super::words::pattern;
use crate::base::text::log_lines::Line;
use row::Row;

pub const MARK: &str = concat!(
    r"[a-z_]+_(?:ici|dcn): Matrix size|Running benchmark: [a-z_0-9]+ with params",
    r"|(?:\[[a-z0-9_]+\] )?Total floating-point ops: |Tensor size: [0-9.]+ MB, time taken",
    // The header of a table: the name of the test and a rate or a time, in either order.
    r#"|(?i-u:(?:[\w ()/"]*[,;\t])*[" ]*(?:test_name|benchmark)[" ]*[,;\t][\w ()/",;\t]*(?:tflops_per|_gb_s|gbyte|_ms))"#,
    r#"|(?i-u:[\w ()/",;\t]*(?:tflops_per|_gb_s|gbyte|_ms)[\w ()/",;\t]*[,;\t][" ]*(?:test_name|benchmark))"#,
);

/// Its reports have under a hundred.
const MOST_COLUMNS: usize = 1000;

#[derive(Default)]
pub struct Log {
    /// The separator and the column names of a table.
    header: Option<(char, Vec<String>)>,
    /// The benchmark and the parameters that were last announced.
    announced: Row,
}

impl Reader for Log {
    fn line(&mut self, line: &Line, context: &mut Context) -> anyhow::Result<()> {
        let text = line.text;
        if let Some(groups) = pattern!(r"^Running benchmark: (\w+) with params(.*)").captures(text) {
            self.announced = Row::default();
            self.announced.set("benchmark", &groups[1]);
            for parameter in pattern!(r"'(\w+)': (<[^>]*>|[^,}]*)").captures_iter(&groups[2]) {
                self.announced.set(&parameter[1], &parameter[2]);
            }
            return Ok(());
        }
        if let Some(row) = self.printed_result(text) {
            return match row.filter(|_| line.is_ended || !text.contains("gbyte_s")) {
                Some(row) => row.add(context),
                None => {
                    context.unreadable_row();
                    Ok(())
                }
            };
        }
        if pattern!(r#"(?i)(?:^|[,;\t])[" ]*(?:test_name|benchmark)[" ]*(?:[,;\t]|$)"#).is_match(text) {
            let separator = ['\t', ';'].into_iter().find(|mark| text.contains(*mark)).unwrap_or(',');
            self.header = Some((separator, cells(text, separator)));
        } else if let Some((separator, names)) = self.header.as_ref().filter(|(mark, _)| text.contains(*mark))
        {
            let cells = cells(text, *separator);
            // Trimming takes the empty cells off the end of a line of tabs.
            if cells.len() != names.len() && (*separator != '\t' || !line.is_ended) {
                context.unreadable_row();
            } else if cells.iter().any(|cell| !cell.is_empty()) {
                let mut row = Row::default();
                names.iter().zip(&cells).for_each(|(name, cell)| row.set(name, cell));
                row.add(context)?;
            }
        }
        Ok(())
    }

    fn finish(&mut self, _: &mut Context) -> anyhow::Result<()> {
        Ok(())
    }
}

impl Log {
    /// `Some(None)` for a line that starts like a result and is not whole.
    fn printed_result(&self, text: &str) -> Option<Option<Row>> {
        let start = pattern!(
            r"^(?:(\w+)_(ici|dcn): Matrix size|(?:\[(\w+)\] )?Total floating-point ops|(Tensor size:))"
        )
        .captures(text)?;
        let mut row = self.announced.clone();
        let whole = if let (Some(name), Some(network)) = (start.get(1), start.get(2)) {
            let form = pattern!(
                r"matrix_size_gbyte=([0-9.e-]+), ?achieved_bandwidth_gbyte_s( \(median\))? ?= ?([0-9.e+-]+)"
            );
            form.captures(text).map(|groups| {
                let statistic = if groups.get(2).is_some() { "_p50" } else { "" };
                row.set("benchmark", name.as_str());
                row.set("matrix_size_gbyte", &groups[1]);
                row.set(&format!("{}_bandwidth_gbyte_s{statistic}", network.as_str()), &groups[3]);
            })
        } else if start.get(4).is_some() {
            pattern!(r"size: ([0-9.]+) MB.*bandwidth[^:]*: ([0-9.]+) GB/s").captures(text).map(|groups| {
                row.set("benchmark", "hbm");
                row.set("data_size_mib", &groups[1]);
                row.set("bw_gbyte_sec_p50", &groups[2]);
            })
        } else {
            pattern!(r"(?:Performance|[ ,]Throughput)[^:]*: ([0-9.]+) TFLOP").captures(text).map(|groups| {
                row.set_if_absent("benchmark", "gemm");
                row.set("in_dtype", start.get(3).map_or("", |name| name.as_str()));
                row.set("tflops_per_sec_p50", &groups[1]);
            })
        };
        Some(whole.map(|()| row))
    }
}

fn cells(text: &str, separator: char) -> Vec<String> {
    let (mut cells, mut cell, mut is_quoted) = (Vec::new(), String::new(), false);
    for c in text.chars() {
        match c {
            _ if cells.len() == MOST_COLUMNS => break,
            '"' => is_quoted = !is_quoted,
            _ if c == separator && !is_quoted => cells.push(std::mem::take(&mut cell)),
            // A spreadsheet that separates with semicolons writes decimal commas.
            ',' if separator == ';' => cell.push('.'),
            _ => cell.push(c),
        }
    }
    cells.push(cell);
    cells
}

pub fn read_json(document: &Value, context: &mut Context) -> anyhow::Result<()> {
    fn flatten(object: &Value, row: &mut Row) {
        for (name, value) in object.as_object().into_iter().flatten() {
            match value {
                Value::String(text) => row.set(name, text),
                Value::Number(number) => row.set(name, &number.to_string()),
                _ => flatten(value, row),
            }
        }
    }
    let mut row = Row::default();
    flatten(document, &mut row);
    row.add(context)
}

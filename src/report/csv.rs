//! Every measurement of some records as one CSV table, in base units. An inspection has its checks instead.

use super::text::{sanitize, word};
use super::title;
use crate::domain::record::{Check, Device, Index, Measurement, Record};

struct Row<'a> {
    title: &'a str,
    record: &'a Record,
    device: Option<&'a Device>,
    result: &'a Measurement,
}

type Column = (&'static str, fn(&Row) -> Option<String>);

const COLUMNS: [Column; 22] = [
    ("record", |row| text(row.title)),
    ("host", |row| text(row.device?.host.as_ref()?)),
    ("devices", |row| text(&row.result.devices.join(" "))),
    ("chip", |row| text(&row.device?.name)),
    ("benchmark", |row| text(&row.result.id().to_string())),
    ("params", |row| text(&title::params(row.result))),
    ("bytes", |row| Some(row.result.case.bytes()?.0.to_string())),
    ("ranks", |row| Some(row.result.case.ranks()?.to_string())),
    ("headline", |row| Some(row.result.headline.to_string())),
    ("status", |row| Some(word(&row.result.status))),
    ("result", |row| number(row.result.rate())),
    ("unit", |row| text(&row.result.metric.to_string())),
    ("statistic", |row| Some(word(&row.result.statistic?))),
    ("best", |row| number(row.result.best)),
    ("seconds", |row| number(Some(row.result.seconds?.0))),
    ("spec", |row| number(row.result.spec)),
    ("ratio", |row| number(row.result.ratio)),
    ("watts", |row| number(Some(row.result.telemetry.as_ref()?.power?.0))),
    ("verdict", |row| Some(word(&row.result.verdict?))),
    ("record_verdict", |row| Some(word(&row.record.verdict))),
    ("tool", |row| text(row.result.tool.as_ref()?)),
    ("note", |row| text(row.result.reason.as_ref().or(row.result.note.as_ref())?)),
];

pub fn table(records: &[Record]) -> String {
    let mut writer = csv::Writer::from_writer(Vec::new());
    let mut write =
        |cells: [String; COLUMNS.len()]| writer.write_record(cells).expect("memory takes any row");
    write(COLUMNS.map(|(name, _)| name.into()));
    // A record of nothing still has a verdict to show.
    let nothing = [Measurement::default()];
    for (record, title) in records.iter().zip(title::distinct_titles(records)) {
        if record.passive && !record.checks.is_empty() {
            for check in &record.checks {
                write(COLUMNS.map(|(column, _)| of_check(column, &title, record, check).unwrap_or_default()));
            }
            continue;
        }
        let index = Index::of(record);
        for result in if record.measurements.is_empty() { &nothing[..] } else { &record.measurements } {
            let device = result.devices.first().and_then(|id| index.device(id));
            let row = Row { title: &title, record, device, result };
            write(COLUMNS.map(|(_, cell)| cell(&row).unwrap_or_default()));
        }
    }
    String::from_utf8_lossy(&writer.into_inner().expect("memory takes any row")).into_owned()
}

fn of_check(column: &str, title: &str, record: &Record, check: &Check) -> Option<String> {
    match column {
        "record" => text(title),
        "host" => text(&record.hosts.first()?.name),
        "benchmark" => text(&format!("check/{}", check.name)),
        "verdict" => Some(word(&check.status)),
        "record_verdict" => Some(word(&record.verdict)),
        "note" => text(&check.reason),
        _ => None,
    }
}

fn number(value: Option<f64>) -> Option<String> {
    value.filter(|value| value.is_finite()).map(|value| value.to_string())
}

/// A spreadsheet would run a cell that starts like a formula, also one that it splits off at a
/// semicolon, so an apostrophe goes first.
fn text(text: &str) -> Option<String> {
    let guarded = |part: &str| {
        let is_formula = part.trim_start_matches([' ', '"']).starts_with(['=', '+', '-', '@']);
        format!("{}{part}", if is_formula { "'" } else { "" })
    };
    Some(sanitize(text).split(';').map(guarded).collect::<Vec<_>>().join(";"))
}

//! Records, journals, spec files and models' configs.

use ratatui::Terminal;
use ratatui::backend::TestBackend;
use roofmark::analysis::planning::training::Source;
use roofmark::analysis::soak::SoakStats;
use roofmark::analysis::suitability::Chip;
use roofmark::analysis::{self, Expectation, roofline};
use roofmark::domain::model;
use roofmark::domain::record::file;
use roofmark::domain::record::journal::Reader;
use roofmark::domain::spec;
use roofmark::report::{self, dashboard, prometheus};
use serde_json::Value;

use crate::campaign::Target;
use crate::consumers::{self, SMALL_MODEL, SOUND_RECORDS};
use crate::mutate;
use crate::seeds;
use crate::trial::Trial;

/// With a few of its measurements, and of the moments of a soak.
fn abridged(path: &str) -> Vec<u8> {
    let mut record: Value = serde_json::from_slice(&seeds::file(path)).unwrap();
    for list in ["/measurements", "/soak/devices/0/timeline"] {
        if let Some(Value::Array(items)) = record.pointer_mut(list) {
            *items = items.iter().step_by(items.len().div_ceil(8)).cloned().collect();
        }
    }
    record.to_string().into_bytes()
}

#[test]
fn records() {
    fn run(trial: &Trial) -> Option<()> {
        let record = trial.reads(file::read)?;
        let again = serde_json::from_str(&file::to_json(&record)).ok();
        trial.require(again.as_ref() == Some(&record), "a record changes when it is saved again", "");
        consumers::record(trial, &record);
        Some(())
    }
    let real = ["tests/fixtures/record-v1.json", "results/epyc-soak.json"].map(abridged);
    let seeds = [seeds::own("records.txt"), real.into()].concat();
    Target { name: "records", cases: 120, seeds, mutate: mutate::json, run }.holds();
}

#[test]
fn journals() {
    fn run(trial: &Trial) -> Option<()> {
        let tally = trial.reads(|path| {
            let (header, reader) = Reader::open(path)?;
            let mut tally = SoakStats::new(header);
            if let Some(damage) = reader.read(|entry| tally.add(entry))? {
                tally.add_damage(damage);
            }
            Ok(tally)
        })?;
        consumers::fresh_record(trial, &tally.record(false));
        let view = tally.view();
        trial.writes("the live metrics", || prometheus::soak(&view));
        trial.writes("the dashboard", || {
            let mut terminal = Terminal::new(TestBackend::new(100, 16)).unwrap();
            terminal.draw(|frame| dashboard::draw(frame, &view)).unwrap();
            terminal.backend().to_string()
        });
        Some(())
    }
    let seeds = [seeds::own("journals.txt"), vec![seeds::file("tests/fixtures/journal-v1.jsonl")]].concat();
    Target { name: "journals", cases: 60, seeds, mutate: mutate::json_lines, run }.holds();
}

#[test]
fn specs() {
    fn run(trial: &Trial) -> Option<()> {
        let sheet = trial.reads(|path| spec::load(&path.to_string_lossy()))?;
        trial.prints("the sheet", || report::spec::sheet(&sheet));
        consumers::rooflines(trial, vec![roofline::of_sheet(&sheet)]);
        consumers::power_plan(trial, Some(&sheet), None);
        if let Some(chip) = trial.attempts(|| Chip::of_sheet(&sheet, None)) {
            consumers::serving(trial, &SMALL_MODEL, chip);
        }
        if let Some(source) = trial.attempts(|| Source::of_sheet(sheet.clone(), None)) {
            consumers::training_plan(trial, &SMALL_MODEL, source);
        }
        let mut record = SOUND_RECORDS[0].clone();
        for device in &mut record.devices {
            device.attach_sheet(Some(&sheet));
        }
        record.findings = Expectation { count: Some(2), sheet }.findings(&record.devices);
        consumers::fresh_record(trial, &analysis::judge(record));
        Some(())
    }
    let seeds = [seeds::own("specs.txt"), vec![seeds::file("tests/fixtures/spec-v1.toml")]].concat();
    Target { name: "specs", cases: 100, seeds, mutate: mutate::text, run }.holds();
}

#[test]
fn model_configs() {
    fn run(trial: &Trial) -> Option<()> {
        let model = trial.reads(|path| model::load(&path.to_string_lossy()))?;
        let (all, active) = (model.parameters(), model.active_parameters());
        trial.require((1..=all).contains(&active), "more parameters are active than there are", active);
        let sheet = spec::load(trial.pick(&["h100-sxm", "tpu-v6e"])).unwrap();
        consumers::serving(trial, &model, Chip::of_sheet(&sheet, None).unwrap());
        consumers::training_plan(trial, &model, Source::of_sheet(sheet, None).unwrap());
        Some(())
    }
    Target { name: "model_configs", cases: 60, seeds: seeds::own("configs.txt"), mutate: mutate::json, run }
        .holds();
}

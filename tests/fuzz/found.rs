//! The right answers to inputs that campaigns have found faults with.

use roofmark::analysis::planning::training::{self, Source};
use roofmark::analysis::soak::SoakStats;
use roofmark::base::units::{ByteRate, FlopRate, Seconds};
use roofmark::domain::benchmark::Family;
use roofmark::domain::record::Record;
use roofmark::domain::record::journal::Reader;
use roofmark::report::{svg, terminal, training::figures};

use crate::consumers::{SMALL_MODEL, SOUND_RECORDS};
use crate::seeds;
use crate::support::training_plan;

fn named(name: &str) -> Record {
    SOUND_RECORDS.iter().find(|record| record.name.as_deref() == Some(name)).unwrap().clone()
}

#[test]
fn a_reading_that_no_sensor_gives_is_damage() {
    let journal = String::from_utf8(seeds::own("journals.txt").remove(0)).unwrap();
    for (sound, absurd, line) in
        [("690.0", "1e308", 5), ("1500000000.0", "1e-320", 5), ("2001.0", "-1e40", 7)]
    {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, journal.replacen(sound, absurd, 1)).unwrap();
        let damage = Reader::open(file.path()).unwrap().1.read(drop).unwrap();
        assert_eq!(damage.map(|damage| (damage.first_line, damage.lines)), Some((line, 1)), "{absurd}");
    }
}

#[test]
fn a_plan_does_without_what_no_sheet_can_state() {
    let mut record = SOUND_RECORDS[0].clone();
    record.measurements.retain(|result| result.family() != Family::Collective);
    for sheet in
        record.devices.iter_mut().filter_map(|device| device.sheet.as_mut().map(std::sync::Arc::make_mut))
    {
        sheet.peak.insert("bf16".into(), FlopRate(0.0));
        (sheet.chip_link, sheet.max_domain_chips) = (Some(ByteRate(0.0)), Some(0));
    }
    let request = training_plan::request(SMALL_MODEL.clone(), Source::of_record(record, None).unwrap(), 2);
    let fabric = request.job(&mut Default::default()).unwrap().fabric;
    assert_eq!((fabric.domain, fabric.link), (8, ByteRate(0.8 * 6e10)));
    assert_eq!(training::plan(&request).unwrap().mfu, None);
}

#[test]
fn a_quotient_of_nothing_is_left_out() {
    let mut job = named("cluster");
    job.cluster.as_mut().unwrap().bisection.as_mut().unwrap().spec = Some(ByteRate(0.0));
    assert!(terminal::screen(&job).contains("40 GB/s each way over 1 pair; the slowest"));

    let logged = named("training").training.unwrap();
    let mut run = logged.runs[1].clone();
    (run.tokens_per_dollar, run.tokens_per_second_per_dollar) = (Some(0.0), None);
    assert!(figures(&logged, &run).iter().all(|[name, ..]| name != "Per dollar"));
    run.goodput.as_mut().unwrap().wall = Seconds(0.0);
    assert_eq!(roofmark::report::training::time_rows(&run)[0], ["steps that were kept", "13.33 min", "-"]);
}

#[test]
fn a_journal_is_not_judged_against_a_peak_of_zero() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let journal = String::from_utf8(seeds::own("journals.txt").remove(0)).unwrap();
    std::fs::write(&file, journal.replacen("\"bf16\": 900e12", "\"bf16\": 0.0", 1)).unwrap();
    let (header, reader) = Reader::open(file.path()).unwrap();
    let mut tally = SoakStats::new(header);
    reader.read(|entry| tally.add(entry)).unwrap();
    let result = &tally.record(false).measurements[0];
    assert_eq!((result.value, result.spec, result.ratio), (Some(6.5e14), None, None));
}

#[test]
fn a_plot_leaves_out_what_it_cannot_place() {
    let mut record = named("energy");
    let energy = record.energy.as_mut().unwrap();
    energy.costs[0].joules.0 = 0.0;
    energy.sweep.as_mut().unwrap().recommendations[0].keeps_speed.rate = FlopRate(0.0);
    let curves = svg::plot_of(&record);
    assert!(
        curves.contains("Speed -100.0% and energy - against 700 W") && !curves.contains("NaN"),
        "{curves}"
    );
    record.energy.as_mut().unwrap().sweep = None;
    assert!(svg::plot_of(&record).contains(r#"width="0.0" height="16.0""#));
}

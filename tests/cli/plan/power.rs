//! `roofmark plan power`.

use crate::support::full_node::case;
use crate::support::power_sweep;
use serde_json::json;

use roofmark::base::units::{Seconds, Watts};
use roofmark::domain::record::journal::{self, Entry, PowerScope};
use roofmark::domain::record::{self, Measurement, Record, Status};
use serde_json::Value;

use crate::support::{self, Folder, assert_close, items, row};

fn plan(folder: &Folder, line: &str) -> Value {
    folder.run(&format!("plan power --json {line}")).exits(0).json()
}

#[track_caller]
fn assert_figures(plan: &Value, figures: &[(&str, f64)]) {
    for (key, expected) in figures {
        assert_close(plan.pointer(&format!("/{key}")).and_then(Value::as_f64).expect(key), *expected);
    }
}

fn origin<'a>(plan: &'a Value, name: &str) -> &'a Value {
    &items(&plan["assumptions"]).iter().find(|one| one["name"] == name).expect(name)["origin"]
}

/// Four made-up chips that draw 600 W, and 650 W once. The meter reads 4 kW.
fn write_soak(folder: &Folder, scope: PowerScope) {
    let mut header = support::journal::header(4, Seconds(100.0), Seconds(1.0));
    (header.settings.power_command, header.settings.power_scope) = (Some("meter".into()), scope);
    support::journal::write(&folder.path("soak"), &header, |_, sample| {
        sample.power = Some(Watts(if sample.time.0 == 50.0 { 650.0 } else { 600.0 }));
        true
    });
    let reading = Entry::Meter { time: Seconds(100.0), power: Some(Watts(4000.0)), problem: None };
    let name = format!("soak/{}", journal::FILE_NAME);
    let text = folder.read(&name);
    let (body, end) = text.trim_end().rsplit_once('\n').unwrap();
    folder.write(&name, format!("{body}\n{}\n{end}\n", serde_json::to_string(&reading).unwrap()));
}

#[test]
fn a_sheet_gives_racks_site_swing_energy_and_cost() {
    let line = "--spec h100-sxm --chips 1000 --overhead 300W --pue 1.25 --rack-limit 30kW --duration 10h --electricity 0.2";
    let plan = plan(&Folder::new(), &format!("{line} --token-rate 500"));
    assert_figures(
        &plan,
        &[("chips_per_rack", 24.0), ("racks", 42.0), ("rack_power", 24e3), ("site_power", 1.25e6)],
    );
    assert_figures(&plan, &[("swing", 595e3), ("energy", 4.5e10), ("cost", 2500.0), ("tokens", 1.8e10)]);
    assert_figures(&plan, &[("energy_per_token", 2.5), ("cost_per_million_tokens", 2500.0 / 1.8e4)]);
    let origins = ["chip at its peak", "PUE", "chip when idle"].map(|name| origin(&plan, name));
    assert_eq!(origins, ["sheet", "given", "default"]);
}

#[test]
fn an_nvlink_rack_is_whole_and_may_not_fit() {
    let folder = Folder::new();
    let line = "--spec gb200 --rack-power 132kW --pue 1";
    let exact = plan(&folder, &format!("{line} --rack-limit 132kW --site-limit 1.32MW"));
    assert_figures(
        &exact,
        &[("rack_power", 132e3), ("rack_limit/chips", 72.0), ("chips", 720.0), ("racks", 10.0)],
    );
    assert_figures(&plan(&folder, &format!("{line} --site-limit 1.3MW")), &[("chips", 648.0)]);
    let tight = plan(&folder, &format!("{line} --rack-limit 120kW"));
    let half = plan(&folder, &format!("{line} --rack-limit 80kW --chips 36"));
    assert_eq!([&exact["fits"], &tight["fits"], &half["fits"]], [true, false, false]);
    let screen = folder.run(&format!("plan power {line} --rack-limit 120kW")).exits(0).stdout;
    assert_eq!(row(&screen, "Rack"), "Rack limit: 120 kW holds 64 chips. The plan does not fit.");
}

#[test]
fn a_cluster_smaller_than_its_rack_is_judged_by_the_chips_that_it_has() {
    let folder = Folder::new();
    let line = "--chip-power 1kW --idle-power 100W --overhead 0W --rack-limit 20kW --chips-per-rack 32";
    let small = plan(&folder, &format!("{line} --chips 20"));
    assert_figures(&small, &[("rack_power", 20e3), ("rack_swing", 18e3), ("chips_per_rack", 32.0)]);
    assert_eq!([&small["fits"], &plan(&folder, &format!("{line} --chips 21"))["fits"]], [true, false]);
    let screen = folder.run(&format!("plan power {line} --chips 20")).exits(0).stdout;
    assert_eq!(row(&screen, "rack"), "rack 20 kW 20 kW 2 kW");
    assert_eq!(plan(&folder, "--spec h100-sxm --chips 4 --rack-limit 5kW --site-limit 6kW")["fits"], true);
}

#[test]
fn costs_are_in_the_currency_of_the_price() {
    let line =
        "--chip-power 1kW --overhead 0W --pue 1 --chips 1 --tokens 1M --duration 10h --electricity 0.2EUR";
    let screen = Folder::new().run(&format!("plan power {line}")).exits(0).stdout;
    assert_eq!(screen.matches("costs 2 EUR.").count(), 2, "{screen}");
    assert_eq!(plan(&Folder::new(), line)["currency"], "EUR");
}

#[test]
fn tokens_take_their_rate_from_a_flag_a_duration_or_a_record() {
    let folder = Folder::new();
    let mut record = Record::new(Vec::new(), Vec::new());
    let case = case("training/tokens-per-chip", json!({}));
    let result =
        Measurement { case, status: Status::Ok, headline: true, value: Some(1e3), ..Measurement::default() };
    record.measurements.push(result);
    folder.write("training.json", record::file::to_json(&record));
    for source in ["--token-rate 1000", "--duration 100h", "--from training.json"] {
        let line = format!(
            "--chip-power 1kW --mean-power 800W --overhead 0W --pue 1 --chips 100 --tokens 36B {source}"
        );
        assert_figures(
            &plan(&folder, &line),
            &[("seconds", 3.6e5), ("energy_per_token", 0.8), ("site_power", 1e5)],
        );
    }
}

#[test]
fn a_soak_gives_peak_mean_swing_and_the_hosts_share() {
    let folder = Folder::new();
    write_soak(&folder, PowerScope::Node);
    let node = plan(&folder, "--from soak --chips 100");
    assert_figures(&node, &[("chip/peak", 650.0), ("chip/mean", 600.5), ("chip/overhead", 399.5)]);
    assert_figures(&node, &[("measured_swing", 5000.0), ("mean_site_power", 120e3)]);
    assert_eq!(origin(&node, "hosts and network, per chip"), "measured");

    write_soak(&folder, PowerScope::Rack);
    assert_figures(&plan(&folder, "--from soak --chips-per-rack 5"), &[("rack_power", 4000.0)]);
    assert_eq!(origin(&plan(&folder, "--from soak"), "hosts and network, per chip"), "default");
}

#[test]
fn a_figure_that_includes_the_host_is_not_taken_for_the_chips_own() {
    let folder = Folder::new();
    write_soak(&folder, PowerScope::Node);
    let mut record = folder.run("report soak --json").exits(0).json();
    record["soak"]["device_power"] = Value::Null;
    folder.write("meter.json", record.to_string());
    assert_figures(&plan(&folder, "--from meter.json"), &[("chip/peak", 1000.0), ("chip/overhead", 0.0)]);
    let given = plan(&folder, "--from meter.json --chip-power 1200W");
    assert_eq!(
        ["chip on average", "hosts and network, per chip"].map(|name| origin(&given, name)),
        ["default"; 2]
    );

    let rack = plan(&folder, "--rack-power 200kW --chips-per-rack 72");
    assert!(rack["notes"].to_string().contains("includes the rest of the rack"), "{}", rack["notes"]);
}

#[test]
fn a_sweep_gives_the_limit_that_gets_the_most_from_a_supply() {
    let folder = Folder::new();
    let sweep = power_sweep::record();
    folder.write("sweep.json", record::file::to_json(&sweep));
    let advised = sweep.energy.unwrap().sweep.unwrap().recommendations[0].fixed_site_power;
    let best = plan(&folder, "--from sweep.json --site-limit 1.02MW --out limits.svg");
    assert_figures(&best, &[("chip/peak", 700.0), ("chip/idle", 70.0)]);
    let figures =
        [("limit", advised.limit.0), ("chips", 1000.0), ("relative", (92.0 / 850.0) / (100.0 / 1050.0))];
    assert_figures(&best["fixed_supply"]["best"], &figures);
    assert!(folder.read("limits.svg").contains("500 W: 1,000 chips, +13.6% against 700 W."));
    assert_figures(&plan(&folder, "--from sweep.json --overhead 2kW"), &[("fixed_supply/best/limit", 600.0)]);
}

#[test]
fn impossible_input_is_refused_with_the_reason() {
    let folder = Folder::new();
    folder.write("bare.toml", "name = 'Bare'");
    for (line, reason) in [
        ("--chips 8", "--spec"),
        ("--spec bare.toml", "Give --chip-power"),
        ("--chip-power 0W", "must be from 1 W"),
        ("--chip-power 700W --chips 0", "whole number"),
        ("--chip-power 700W --pue 0.9", "from 1 to 5"),
        ("--chip-power 700W --electricity NaN", "price of a kWh"),
        ("--chip-power 700W --electricity -1", "above zero"),
        ("--chip-power 700W --electricity 2.50/h", "price of a kWh"),
        ("--chip-power 700W --price 2.50", "unexpected argument"),
        ("--spec gb200 --site-limit 100kW", "155.5 kW that one rack of 72 takes"),
        ("--chip-power 700W --rack-limit 5kW", "less than the 8.4 kW that one node of 8 takes"),
        ("--chip-power 700W --mean-power 800W", "over the chip's peak"),
        ("--chip-power 700W --idle-power 800W", "--idle-power"),
        ("--chip-power 700W --tokens 1T", "needs --duration"),
        ("--chip-power 700W --tokens 1T --duration 1d --token-rate 5", "Leave one out"),
        ("--rack-power 40kW", "needs --chips-per-rack"),
        ("--spec gb200 --rack-power 40kW", "less than its chips'"),
    ] {
        let message = folder.run(&format!("plan power {line}")).refusal();
        assert!(message.contains(reason), "{line}: {message}");
    }
}

#[test]
fn extreme_input_gives_finite_figures() {
    let folder = Folder::new();
    for line in [
        "--chip-power 1W --overhead 0W --idle-power 1W --chips 1 --tokens 1e18 --token-rate 0.001 --electricity 1e6",
        "--chip-power 1TW --chips 100000000 --tokens 1 --token-rate 1e9",
    ] {
        let screen = folder.run(&format!("plan power {line} --out site.svg")).exits(0).stdout;
        let all = screen + &folder.read("site.svg");
        assert!(!all.contains("NaN") && !all.contains("inf"), "{all}");
    }
}

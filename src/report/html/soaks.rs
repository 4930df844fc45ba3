//! Soaks: their totals, their timelines and a row for each device.

use super::Section;
use super::blocks::{self, Block, Tile};
use super::data::ReportData;
use crate::domain::record::journal::PowerScope;
use crate::domain::record::{PowerSummary, Record, Soak, SoakedDevice};
use crate::report::svg;
use crate::report::terminal::soak::{DEVICE_HEADINGS, clock_time, device_rows, kilowatt_hours};

pub fn section(data: &ReportData) -> Section {
    Section {
        id: "soaks",
        title: "Under sustained load",
        lead: "A soak keeps every device at full load and checks its arithmetic. Sound devices draw level lines that \
               stay together.",
        blocks: data.each(|record| record.soak.as_ref().map(|soak| blocks(record, soak)).unwrap_or_default()),
    }
}

fn blocks(record: &Record, soak: &Soak) -> Vec<Block> {
    let total = |count: fn(&SoakedDevice) -> u64| soak.devices.iter().map(count).fold(0, u64::saturating_add);
    let tile = |name: &str, figure, remark| Tile { name: name.into(), figure, remark };
    let energy = |name, power: &PowerSummary| {
        tile(name, kilowatt_hours(power.energy), format!("mean {}, peak {}", power.mean, power.peak))
    };
    let running = if soak.is_running { ", still running" } else { "" };
    let meter = if soak.meter_scope == Some(PowerScope::Rack) { "Rack meter" } else { "Node meter" };
    let tiles = [
        Some(tile(
            "Time under load",
            clock_time(soak.served),
            format!("of {}{running}", clock_time(soak.planned)),
        )),
        Some(tile(
            "Wrong results",
            total(|device| device.wrong).to_string(),
            format!("of {} checked", total(|device| device.checked)),
        )),
        soak.device_power.as_ref().map(|power| energy("Devices' energy", power)),
        soak.meter_power.as_ref().map(|power| energy(meter, power)),
    ];
    vec![
        blocks::tiles(&tiles.into_iter().flatten().collect::<Vec<_>>()),
        blocks::wide_plot(&svg::plot_of(record)),
        blocks::table(&DEVICE_HEADINGS, device_rows(record, soak)),
    ]
}

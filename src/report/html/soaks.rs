//! Soaks: their totals, their timelines and a row for each device.

use super::blocks::{self, Block, Tile};
use crate::domain::record::{PowerSummary, Record, SoakedDevice};
use crate::report::svg;
use crate::report::terminal::soak::{DEVICE_HEADINGS, clock_time, device_rows, kilowatt_hours, meter_name};

pub fn blocks(record: &Record) -> Vec<Block> {
    let Some(soak) = &record.soak else { return Vec::new() };
    let total = |count: fn(&SoakedDevice) -> u64| soak.devices.iter().map(count).fold(0, u64::saturating_add);
    let energy = |name, power: &PowerSummary| {
        Tile::new(name, kilowatt_hours(power.energy), format!("mean {}, peak {}", power.mean, power.peak))
    };
    let running = if soak.is_running { ", still running" } else { "" };
    let (planned, checked) = (clock_time(soak.planned), total(|device| device.checked));
    let tiles = [
        Some(Tile::new("Time under load", clock_time(soak.served), format!("of {planned}{running}"))),
        Some(Tile::new("Wrong results", total(|device| device.wrong), format!("of {checked} checked"))),
        soak.device_power.as_ref().map(|power| energy("Devices' energy", power)),
        soak.meter_power.as_ref().map(|power| energy(meter_name(soak), power)),
    ];
    vec![
        blocks::tiles(&tiles.into_iter().flatten().collect::<Vec<_>>()),
        blocks::wide_plot(&svg::plot_of(record)),
        blocks::table(&DEVICE_HEADINGS, device_rows(record, soak)),
    ]
}

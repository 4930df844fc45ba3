//! Tables with a row for each part of a machine: how each accelerator ran, and what each part is.

use std::collections::HashSet;

use super::text::{Table, joined};
use crate::base::stats;
use crate::base::units::{Celsius, Precision};
use crate::domain::benchmark::{BenchmarkId, memory, transfer};
use crate::domain::record::{Device, DeviceKind, Host, Index, Measurement, Nic, Record, Severity};

const MOST_ROWS: usize = 64;

const H2D: BenchmarkId = BenchmarkId::Transfer(transfer::Kind::H2d);

/// Of each list, the first that was measured gets a column.
const KEY_RATES: [&[BenchmarkId]; 3] = [
    &[
        BenchmarkId::Gemm(Precision::Bf16),
        BenchmarkId::Gemm(Precision::Fp16),
        BenchmarkId::Gemm(Precision::Fp32),
    ],
    &[BenchmarkId::Memory(memory::Kind::Triad), BenchmarkId::Memory(memory::Kind::Copy)],
    &[H2D],
];

const SENSOR_HEADINGS: [&str; 5] = [">clock", ">temp", ">power", ">PCIe", ">links up"];

/// The columns of [`readings`] that a narrow screen does without, the least missed first.
pub const DISPENSABLE: [&str; 3] = ["h2d", "copy", "triad"];

/// Each accelerator's key rates and sensors. `None` if there is nothing but names.
pub fn readings(record: &Index, devices: &[&Device]) -> Option<Table> {
    let devices = accelerators(record, devices);
    let is_measured = |id: &&BenchmarkId| devices.iter().any(|device| headline(record, device, id).is_some());
    let ids = Vec::from_iter(KEY_RATES.into_iter().filter_map(|ids| ids.iter().find(is_measured)));
    let row = |device: &&Device| {
        let rate = |id: &&BenchmarkId| {
            let result = headline(record, device, id)?;
            Some(result.metric.show(result.rate()?))
        };
        let rates = ids.iter().map(rate);
        [Some(device.id.clone())].into_iter().chain(rates).chain(sensors(record, device)).collect()
    };
    let rates = ids.iter().map(|id| format!(">{}", id.variant()));
    let headings = ["device".to_owned()].into_iter().chain(rates).chain(SENSOR_HEADINGS.map(String::from));
    known_columns(headings.collect(), devices.iter().map(row).collect())
}

/// Whether [`readings`] has more to say than a table of results.
pub fn has_sensors(record: &Index, devices: &[&Device]) -> bool {
    accelerators(record, devices).iter().any(|device| sensors(record, device).iter().any(Option::is_some))
}

/// The tables that say what the parts are, each with its title.
pub fn inventory(record: &Record) -> Vec<(&'static str, Table)> {
    let identity = |device: &&Device| {
        let detail = |key: &str| device.details.get(key).cloned();
        let id = Some(device.id.clone());
        vec![id, detail(Device::SERIAL), detail(Device::VBIOS), device.uuid.clone(), device.pci.clone()]
    };
    let devices = accelerators(record, &Vec::from_iter(&record.devices));
    let hosts = || record.hosts.iter().take(MOST_ROWS);
    let cpu = |host: &Host| vec![Some(host.name.clone()), host.cpu_model.clone()];
    let names_hosts = record.hosts.len() > 1;
    let ports = hosts().flat_map(|host| host.nics.iter().map(move |nic| port(host, nic, names_hosts)));
    let titled = |title: &'static str, headings: &[&str], rows: Vec<Vec<Option<String>>>| {
        Some((title, known_columns(headings.iter().map(ToString::to_string).collect(), rows)?))
    };
    let tables = [
        titled(
            "Serial numbers",
            &["device", "serial", "VBIOS", "UUID", "bus"],
            devices.iter().map(identity).collect(),
        ),
        titled("Processors", &["host", "CPU"], hosts().map(cpu).collect()),
        titled(
            "Network cards",
            &["port", "model", "firmware", "bus", "state", ">rate", "use"],
            ports.take(MOST_ROWS).collect(),
        ),
    ];
    tables.into_iter().flatten().collect()
}

/// What a reader needs to know where the tables are cut short.
pub fn limit(record: &Record) -> Option<String> {
    let ports = record.hosts.iter().map(|host| host.nics.len()).sum::<usize>();
    (record.devices.len().max(record.hosts.len()).max(ports) > MOST_ROWS)
        .then(|| format!("Each table shows at most {MOST_ROWS} parts. The record lists all."))
}

fn port(host: &Host, nic: &Nic, names_host: bool) -> Vec<Option<String>> {
    vec![
        Some(joined([names_host.then(|| host.name.clone()), Some(nic.name.clone())], "/")),
        nic.model.clone(),
        nic.firmware.clone(),
        nic.pci.clone(),
        Some(joined([nic.link_layer.clone(), Some(nic.state.clone())], " ")),
        nic.rate.map(|rate| rate.in_bits()),
        Some(if nic.counted { "jobs" } else { "other" }.into()),
    ]
}

/// Where they are too many for a table, those with a finding come first.
fn accelerators<'a>(record: &Record, devices: &[&'a Device]) -> Vec<&'a Device> {
    let mut own = devices.to_vec();
    own.retain(|device| device.kind == DeviceKind::Accelerator);
    if own.len() > MOST_ROWS {
        let faults = record.findings.iter().filter(|finding| finding.severity > Severity::Info);
        let faulty: HashSet<&String> = faults.flat_map(|finding| &finding.devices).collect();
        own.sort_by_key(|device| !faulty.contains(&device.id));
        own.truncate(MOST_ROWS);
    }
    own
}

fn headline<'a>(record: &Index<'a>, device: &Device, id: &BenchmarkId) -> Option<&'a Measurement> {
    record.involving(&device.id).find(|result| result.headline && result.id() == *id)
}

/// The cells under [`SENSOR_HEADINGS`]. Clock and power are those of the first key rate, or else the first result.
fn sensors(record: &Index, device: &Device) -> [Option<String>; SENSOR_HEADINGS.len()] {
    let alone = record.involving(&device.id).filter(|result| result.devices.len() == 1);
    let all = Vec::from_iter(alone.filter_map(|result| result.telemetry.as_ref()));
    let during = |id: &BenchmarkId| headline(record, device, id)?.telemetry.as_ref();
    let loaded = KEY_RATES.into_iter().flatten().find_map(during).or(all.first().copied());
    let hottest = stats::maximum(all.iter().filter_map(|telemetry| Some(telemetry.temperature?.0)));
    // A link that carries nothing may drop to a lower generation.
    let pcie = during(&H2D).or(loaded).and_then(|telemetry| telemetry.pcie);
    let has_links = device.sheet.as_ref().is_some_and(|sheet| sheet.chip_link.is_some());
    let links = device.state.as_ref().and_then(|state| state.chip_links.as_ref());
    [
        loaded.and_then(|telemetry| telemetry.clock).map(|clock| clock.to_string()),
        hottest.map(|degrees| Celsius(degrees).to_string()),
        loaded.and_then(|telemetry| telemetry.power).map(|power| power.to_string()),
        pcie.map(|link| link.to_string()),
        links.filter(|links| has_links || !links.is_empty()).map(|links| links.len().to_string()),
    ]
}

/// Without the columns of which nothing is known. `None` if only the first is left.
fn known_columns(headings: Vec<String>, rows: Vec<Vec<Option<String>>>) -> Option<Table> {
    let known = Vec::from_iter((0..headings.len()).filter(|at| rows.iter().any(|row| row[*at].is_some())));
    let cells = |row: &Vec<Option<String>>| {
        Vec::from_iter(known.iter().map(|at| super::text::cell(row[*at].as_ref())))
    };
    (known.len() > 1).then(|| Table {
        headings: known.iter().map(|at| headings[*at].clone()).collect(),
        rows: rows.iter().map(cells).collect(),
    })
}

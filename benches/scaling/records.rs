//! Records, journals, and folders of them.

use std::path::Path;

use roofmark::base::units::{Bytes, Seconds};
use roofmark::domain::record::Record;
use roofmark::domain::record::file::to_json;

use crate::Case;
use crate::fleet;
use crate::journal;
use crate::write;
use crate::write_each;

pub const CASES: &[Case] = &[
    ("record, report: points of a sweep", 2000, |folder, size| {
        format!("report {} --out a.html", swept(folder, size))
    }),
    ("record, report: nodes", 16, |folder, size| format!("report {} --out a.html", cluster(folder, size))),
    ("record, report as CSV: nodes", 16, |folder, size| {
        format!("report {} --out a.csv", cluster(folder, size))
    }),
    ("record, roofline: nodes", 16, |folder, size| format!("roofline {} --out a.svg", cluster(folder, size))),
    ("record, fleet: nodes", 16, |folder, size| format!("fleet {}", cluster(folder, size))),
    ("record, regression check: nodes", 16, |folder, size| format!("compare {0} {0}", cluster(folder, size))),
    ("records, report: files", 16, |folder, size| format!("report {} --out a.html", hosts(folder, size))),
    ("records, compare: files", 16, |folder, size| format!("compare {}", hosts(folder, size))),
    ("folder, fleet: files", 32, |folder, size| {
        hosts(folder, size);
        "fleet .".into()
    }),
    ("journal: seconds", 2000, |folder, size| soak(folder, 8, size)),
    ("journal: devices", 64, |folder, size| soak(folder, size, 200)),
];

fn hosts(folder: &Path, count: u64) -> String {
    write_each(folder, "json", count, |number| to_json(&fleet::host(&format!("n{number}"))))
}

fn swept(folder: &Path, points: u64) -> String {
    let mut record = fleet::host("n0");
    let headline =
        record.measurements.iter().find(|result| result.id() == "transfer/h2d".into()).unwrap().clone();
    record.measurements.extend((1..=points).map(|number| {
        let mut point = headline.clone();
        (point.case, point.headline) =
            (crate::full_node::case("transfer/h2d", serde_json::json!({"bytes": Bytes::kib(number)})), false);
        point
    }));
    write(folder, "swept.json", to_json(&record))
}

/// One record of this many nodes.
fn cluster(folder: &Path, nodes: u64) -> String {
    let mut whole =
        Record { hosts: Vec::new(), devices: Vec::new(), measurements: Vec::new(), ..fleet::host("n0") };
    for host in (0..nodes).map(|number| format!("n{number}")) {
        let mut node = fleet::host(&host);
        let ids = node.devices.iter_mut().map(|device| &mut device.id);
        for id in ids.chain(node.measurements.iter_mut().flat_map(|result| &mut result.devices)) {
            *id = format!("{host}/{id}");
        }
        whole.hosts.extend(node.hosts);
        whole.devices.extend(node.devices);
        whole.measurements.extend(node.measurements);
    }
    write(folder, "cluster.json", to_json(&whole))
}

fn soak(folder: &Path, devices: u64, seconds: u64) -> String {
    journal::write(
        folder,
        &journal::header(devices as usize, Seconds(seconds as f64), Seconds(1.0)),
        |_, _| true,
    );
    "report .".into()
}

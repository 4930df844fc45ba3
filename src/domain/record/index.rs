//! A record with its devices and results at hand, since a search for each would cost their square.

use std::collections::{HashMap, HashSet};
use std::ops::Deref;

use super::{Device, DeviceKind, Measurement, Record, full_names};
use crate::domain::benchmark::Family;

pub struct Index<'a> {
    record: &'a Record,
    by_id: HashMap<&'a str, &'a Device>,
    by_host: HashMap<Option<&'a str>, Vec<&'a Device>>,
    results: HashMap<&'a str, Vec<&'a Measurement>>,
    most_links: HashMap<&'a str, usize>,
}

impl<'a> Index<'a> {
    pub fn of(record: &'a Record) -> Self {
        let (mut by_id, mut by_host, mut most_links) =
            (HashMap::new(), HashMap::<_, Vec<_>>::new(), HashMap::new());
        for device in &record.devices {
            by_id.entry(device.id.as_str()).or_insert(device);
            by_host.entry(device.host.as_deref()).or_default().push(device);
            if let Some(links) = device.state.as_ref().and_then(|state| state.chip_links.as_ref()) {
                let most = most_links.entry(device.name.as_str()).or_insert(0);
                *most = links.len().max(*most);
            }
        }
        let mut results = HashMap::<_, Vec<_>>::new();
        for result in &record.measurements {
            result.devices.iter().for_each(|id| results.entry(id.as_str()).or_default().push(result));
        }
        Self { record, by_id, by_host, results, most_links }
    }

    pub fn device(&self, id: &str) -> Option<&'a Device> {
        self.by_id.get(id).copied()
    }

    pub fn on_host(&self, host: Option<&'a str>) -> &[&'a Device] {
        self.by_host.get(&host).map_or(&[], Vec::as_slice)
    }

    /// Those that the device took part in, in the record's order.
    pub fn involving(&self, id: &str) -> impl Iterator<Item = &'a Measurement> + use<'a, '_> {
        self.results.get(id).into_iter().flatten().copied()
    }

    /// Those of exactly these devices.
    pub fn results_on<'b>(
        &'b self,
        ids: &'b [String],
    ) -> impl Iterator<Item = &'a Measurement> + use<'a, 'b> {
        self.involving(ids.first().map_or("", String::as_str)).filter(move |result| result.devices == ids)
    }

    /// The most links that any device of this name has up.
    pub fn most_links(&self, name: &str) -> Option<usize> {
        self.most_links.get(name).copied()
    }

    pub fn full_names(&self, ids: &[String]) -> String {
        let first = ids.first().and_then(|id| self.device(id));
        full_names(first.map_or(&[], std::slice::from_ref), ids)
    }
}

impl Deref for Index<'_> {
    type Target = Record;

    fn deref(&self) -> &Record {
        self.record
    }
}

impl Record {
    /// Whether it is a CPU that is listed only for its `host/` results, beside the devices that the record is about.
    pub fn is_only_host(&self, device: &Device) -> bool {
        let own = || self.measurements.iter().filter(|result| result.devices.contains(&device.id));
        device.kind == DeviceKind::Cpu
            && self.devices.iter().any(|other| other.kind != DeviceKind::Cpu)
            && own().next().is_some()
            && own().all(|result| result.family() == Family::Host)
    }

    /// The results whose first device is one of these, in the record's order.
    pub fn led_by<'a>(&'a self, devices: &[&Device]) -> Vec<&'a Measurement> {
        let ids: HashSet<&String> = devices.iter().map(|device| &device.id).collect();
        self.measurements
            .iter()
            .filter(|result| result.devices.first().is_some_and(|id| ids.contains(id)))
            .collect()
    }
}

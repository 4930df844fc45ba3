//! How devices' sheets are saved. A sheet takes twenty times the room of the rest of a device, so in
//! a large record it is written once, and in memory it is shared.

use std::borrow::Cow;
use std::collections::HashMap;

use serde::{Deserialize, Deserializer, Serializer};

use super::Device;

/// In a record of more devices, a `null` sheet is that of the last device with the same `spec`.
const MOST_WITH_A_SHEET_EACH: usize = 1024;

pub fn write_devices<S: Serializer>(devices: &[Device], serializer: S) -> Result<S::Ok, S::Error> {
    let is_large = devices.len() > MOST_WITH_A_SHEET_EACH;
    let mut last = HashMap::new();
    serializer.collect_seq(devices.iter().map(|device| match (&device.spec, &device.sheet) {
        (Some(spec), Some(sheet)) if is_large && last.insert(spec, sheet) == Some(sheet) => {
            Cow::Owned(Device { sheet: None, ..device.clone() })
        }
        _ => Cow::Borrowed(device),
    }))
}

pub fn read_devices<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Device>, D::Error> {
    let mut devices = Vec::<Device>::deserialize(deserializer)?;
    if devices.len() > MOST_WITH_A_SHEET_EACH {
        let mut last = HashMap::new();
        for Device { spec, sheet, .. } in &mut devices {
            let Some(spec) = spec.as_ref() else { continue };
            match sheet {
                Some(sheet) => drop(last.insert(spec, sheet.clone())),
                None => *sheet = last.get(spec).cloned(),
            }
        }
    }
    Ok(devices)
}

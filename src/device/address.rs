//! How a worker process finds a device again.

use serde::{Deserialize, Serialize};

use crate::domain::record::{Device, DeviceKind};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Address {
    pub id: String,
    pub uuid: Option<String>,
    pub pci: Option<String>,
    pub kind: DeviceKind,
}

impl Address {
    pub fn of(device: &Device) -> Self {
        Self { id: device.id.clone(), uuid: device.uuid.clone(), pci: device.pci.clone(), kind: device.kind }
    }
}

/// A UUID as it is written.
pub fn hyphenated(uuid: [u8; 16]) -> String {
    let hex = format!("{:032x}", u128::from_be_bytes(uuid));
    [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-")
}

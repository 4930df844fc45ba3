//! One network port, as sysfs shows it.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::files::{entries, read_number, read_trimmed};
use super::pci;
use crate::base::units::{ByteRate, Bytes};
use crate::domain::record::Nic;

pub const ACTIVE: &str = "ACTIVE";
/// The cable is in, and no subnet manager has set the port up.
pub const INIT: &str = "INIT";

const ERROR_COUNTERS: [&str; 6] = [
    "link_downed",
    "local_link_integrity_errors",
    "excessive_buffer_overrun_errors",
    "symbol_error",
    "rnr_nak_retry_err",
    "no_completion_cmds",
];

#[derive(Clone, Debug, PartialEq)]
pub struct Port {
    pub card: String,
    /// The card's name, with the port's number if there are several.
    pub name: String,
    card_folder: PathBuf,
    folder: PathBuf,
    /// Its place on the bus, and that of the card that it is a virtual function of.
    pub device: Option<PathBuf>,
    pub parent: Option<PathBuf>,
    pub state: String,
    /// `None` unless it is active.
    pub rate: Option<ByteRate>,
    pub layer: Option<String>,
    /// The card's model.
    pub board: Option<String>,
    /// Which of a card's sockets it is: its PCI function, and its number there.
    pub socket: (Option<OsString>, Option<OsString>),
}

impl Port {
    fn new(card: &Path, port: &Path, state: &str, bits_per_second: Option<f64>) -> Option<Self> {
        let [device, parent] = ["device", "device/physfn"].map(|link| card.join(link).canonicalize().ok());
        let function = device.as_ref().and_then(|device| device.extension());
        let (name, number) = (card.file_name()?.to_string_lossy(), port.file_name()?);
        let has_several = entries(card.join("ports"), "").len() > 1;
        // A virtual card says -1, or the same as an unsigned number.
        bits_per_second.is_none_or(|bits| (1e6..1e14).contains(&bits)).then_some(Self {
            name: if has_several { format!("{name}:{}", number.display()) } else { name.to_string() },
            card: name.into(),
            card_folder: card.into(),
            folder: port.into(),
            socket: (function.map(Into::into), Some(number.into())),
            device,
            parent,
            state: state.into(),
            rate: bits_per_second.map(|bits| ByteRate(bits / 8.0)),
            layer: read_trimmed(port.join("link_layer")),
            board: read_trimmed(card.join("board_id")),
        })
    }

    pub fn is_rdma(&self) -> bool {
        self.folder != self.card_folder
    }

    pub fn has_interface(&self, name: &str) -> bool {
        self.card_folder.join("device/net").join(name).is_dir()
    }

    /// A counter that is absent, or says `N/A (no PMA)`, is unknown.
    fn counter(&self, name: &str) -> Option<u64> {
        let folders = [
            self.folder.join("counters"),
            self.folder.join("hw_counters"),
            self.card_folder.join("hw_counters"),
        ];
        folders.iter().find_map(|folder| read_number(folder.join(name)))
    }

    /// Since the driver was loaded. InfiniBand counts in words, and EFA in bytes.
    pub fn sent(&self) -> Option<Bytes> {
        let words = self.counter("port_xmit_data").map(|words| words.wrapping_mul(4));
        words.or_else(|| self.counter("tx_bytes")).map(Bytes)
    }

    /// Only a counted port is asked for its counters: one that manages NVSwitches would fill the kernel log.
    pub fn describe(&self, counted: bool) -> Nic {
        let total = |name: &&str| Some((name.to_string(), self.counter(name)?));
        let errors: BTreeMap<_, _> = ERROR_COUNTERS.iter().filter(|_| counted).filter_map(total).collect();
        Nic {
            name: self.name.clone(),
            model: read_trimmed(self.card_folder.join("hca_type")),
            board: self.board.clone(),
            firmware: read_trimmed(self.card_folder.join("fw_ver")),
            pci: self.device.as_deref().and_then(pci::address_of).map(|address| address.to_string()),
            link_layer: self.layer.clone(),
            state: self.state.clone(),
            rate: self.rate,
            counted,
            errors,
        }
    }
}

pub fn rdma(class: &Path) -> impl Iterator<Item = Port> {
    entries(class, "").into_iter().filter(|card| !manages_switches(card)).flat_map(|card| {
        entries(card.join("ports"), "").into_iter().filter_map(move |port| {
            let gigabits = || read_trimmed(port.join("rate"))?.split(' ').next()?.parse::<f64>().ok();
            let stated = read_trimmed(port.join("state"))?;
            let state = if is_efa_down(&card) { "DOWN" } else { stated.rsplit(' ').next()? };
            let port =
                Port::new(&card, &port, state, if state == ACTIVE { Some(gigabits()? * 1e9) } else { None })?;
            // A virtual function is down while nobody has been given it.
            (state == ACTIVE || port.parent.is_none()).then_some(port)
        })
    })
}

/// EFA's driver calls every port active, so only its interface tells.
fn is_efa_down(card: &Path) -> bool {
    let is_down =
        |interface: &PathBuf| read_trimmed(interface.join("operstate")).is_some_and(|state| state == "down");
    std::fs::read_link(card.join("device/driver")).is_ok_and(|driver| driver.ends_with("efa"))
        && entries(card.join("device/net"), "").iter().any(is_down)
}

/// HGX B200 and B300 reach their NVSwitches through InfiniBand ports. Only root may read this mark.
fn manages_switches(card: &Path) -> bool {
    std::fs::read(card.join("device/vpd")).is_ok_and(|data| memchr::memmem::find(&data, b"SW_MNG").is_some())
}

/// Bridges, bonds and tunnels have no `device`, and would count their cards twice.
pub fn ethernet(card: &Path) -> Option<Port> {
    read_trimmed(card.join("operstate")).filter(|state| state == "up" && card.join("device").exists())?;
    Port::new(card, card, ACTIVE, Some(read_number::<f64>(card.join("speed"))? * 1e6))
}

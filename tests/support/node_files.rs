//! Made-up `sys`, `proc` and `dev` of a node.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

pub struct NodeTree(pub PathBuf);

impl NodeTree {
    pub fn write(&self, path: &str, bytes: impl AsRef<[u8]>) -> &Self {
        let file = self.0.join(path);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, bytes).unwrap();
        self
    }

    pub fn link(&self, path: &str, target: &str) -> &Self {
        let link = self.0.join(path);
        [link.parent().unwrap(), &self.0.join(target)]
            .map(fs::create_dir_all)
            .into_iter()
            .for_each(Result::unwrap);
        symlink(self.0.join(target), link).unwrap();
        self
    }

    /// A file of the card's only port.
    pub fn port(&self, card: usize, file: &str, text: &str) -> &Self {
        self.write(&format!("sys/class/infiniband/mlx5_{card}/ports/1/{file}"), text)
    }

    pub fn card(&self, card: usize, board: &str, firmware: &str, gigabits: u32) -> &Self {
        self.write(&format!("sys/class/infiniband/mlx5_{card}/board_id"), board)
            .write(&format!("sys/class/infiniband/mlx5_{card}/fw_ver"), firmware)
            .write(&format!("dev/infiniband/uverbs{card}"), "")
            .port(card, "state", "4: ACTIVE")
            .port(card, "link_layer", "InfiniBand")
            .port(card, "rate", &format!("{gigabits} Gb/sec (4X NDR)"));
        for counter in ["port_xmit_data", "link_downed", "local_link_integrity_errors", "symbol_error"] {
            self.port(card, &format!("counters/{counter}"), "0");
        }
        self
    }

    /// Sound ones of 400 Gb/s.
    pub fn cards(&self, count: usize) -> &Self {
        (0..count).fold(self, |tree, card| tree.card(card, "MT_0000000838", "28.41.1000", 400))
    }

    pub fn down(&self, card: usize) -> &Self {
        self.port(card, "state", "1: DOWN").port(card, "rate", "40 Gb/sec (4X QDR)")
    }

    /// `place` is the addresses from the root port down, with slashes. Gives the device's folder.
    pub fn pci(&self, place: &str, id: &str, class: &str) -> String {
        let folder = format!("sys/devices/pci0000:00/{place}");
        let (vendor, device) = id.split_once(':').unwrap();
        for (file, number) in [("vendor", vendor), ("device", device), ("class", class)] {
            self.write(&format!("{folder}/{file}"), format!("0x{number}"));
        }
        let address = Path::new(place).file_name().unwrap().display();
        self.link(&format!("sys/bus/pci/devices/{address}"), &folder);
        folder
    }

    /// The totals of correctable, non-fatal and fatal errors.
    pub fn aer(&self, device: &str, totals: [u64; 3]) -> &Self {
        for (kind, total) in ["correctable", "nonfatal", "fatal"].into_iter().zip(totals) {
            self.write(&format!("{device}/aer_dev_{kind}"), format!("RxErr 0\nTOTAL_ERR {total}\n"));
        }
        self
    }
}

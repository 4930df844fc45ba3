//! The memory bandwidth that the firmware's list of memory modules (SMBIOS type 17) implies.
//!
//! SMBIOS has no field for a module's channel, only the board maker's labels. Where those leave
//! any doubt there is no answer, since a wrong channel count would be an invented spec.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use crate::base::units::{ByteRate, counted};
use crate::device::host::files::entries;

// Offsets into a type 17 structure.
const LENGTH: usize = 0x01;
const DATA_WIDTH: usize = 0x0a;
const SIZE: usize = 0x0c;
const LOCATOR: usize = 0x10;
const BANK_LOCATOR: usize = 0x11;
const MEMORY_TYPE: usize = 0x12;
const CONFIGURED_SPEED: usize = 0x20;

/// DDR3, DDR4 and DDR5, where a module spans its channel. Firmware counts other memory in many ways.
const DDR_TYPES: [u8; 3] = [0x18, 0x1a, 0x22];
const MODULE_BITS: u16 = 64;
const MOST_SLOTS_PER_CHANNEL: usize = 3;

/// The peak and its arithmetic, from a folder like `/sys/firmware/dmi/entries`, which only root may read.
pub fn memory_bandwidth(dmi_entries: &Path) -> Option<(ByteRate, String)> {
    let slot = |entry: &PathBuf| Slot::parse(&fs::read(entry.join("raw")).ok()?);
    let slots: Vec<Slot> = entries(dmi_entries, "17-").iter().map(slot).collect::<Option<_>>()?;
    let channels = channels(&slots, lettered_channel).or_else(|| channels(&slots, named_channel))?;
    let filled = || slots.iter().zip(&channels).filter(|(slot, _)| slot.is_filled);
    let speed = filled().next()?.0.speed?;
    if filled().any(|(slot, _)| slot.speed != Some(speed)) {
        return None;
    }
    let count = filled().map(|(_, channel)| channel).collect::<BTreeSet<_>>().len();
    let bytes = MODULE_BITS / 8;
    let rate = ByteRate(count as f64 * f64::from(speed) * 1e6 * f64::from(bytes));
    Some((rate, format!("{} x {speed} MT/s x {bytes} B, as the firmware states", counted(count, "channel"))))
}

struct Slot {
    locator: String,
    bank: String,
    is_filled: bool,
    /// In MT/s, for a full-width DDR module that states it.
    speed: Option<u16>,
}

impl Slot {
    fn parse(raw: &[u8]) -> Option<Self> {
        let (fields, strings) = raw.split_at_checked(usize::from(*raw.get(LENGTH)?))?;
        let word = |offset: usize| Some(u16::from_le_bytes(*fields.get(offset..)?.first_chunk()?));
        let label = |offset: usize| {
            let index = usize::from(*fields.get(offset)?).checked_sub(1)?;
            Some(String::from_utf8_lossy(strings.split(|byte| *byte == 0).nth(index)?).trim().to_lowercase())
        };
        let is_ddr_module = DDR_TYPES.contains(fields.get(MEMORY_TYPE)?) && word(DATA_WIDTH)? == MODULE_BITS;
        Some(Self {
            locator: label(LOCATOR).unwrap_or_default(),
            bank: label(BANK_LOCATOR).unwrap_or_default(),
            is_filled: word(SIZE)? != 0,
            speed: word(CONFIGURED_SPEED).filter(|speed| is_ddr_module && !matches!(*speed, 0 | u16::MAX)),
        })
    }
}

/// Each slot's channel, if one naming scheme fits them all. Empty slots help to expose a misreading.
fn channels(slots: &[Slot], scheme: fn(&Slot) -> Option<&str>) -> Option<Vec<&str>> {
    let channels: Vec<&str> = slots.iter().map(scheme).collect::<Option<_>>()?;
    let is_crowded =
        |channel| channels.iter().filter(|other| *other == channel).count() > MOST_SLOTS_PER_CHANNEL;
    // Two slots of one name on one channel mean that the scheme has missed a socket.
    let labels: BTreeSet<_> = slots.iter().map(|slot| &slot.locator).zip(&channels).collect();
    (labels.len() == slots.len() && !channels.iter().any(is_crowded)).then_some(channels)
}

/// `P1-DIMMA2`, `DIMM_B1`: a letter for the channel, then a digit for the slot.
fn lettered_channel(slot: &Slot) -> Option<&str> {
    let channel = slot.locator.strip_suffix(['0', '1', '2', '3'])?;
    let stem = channel.strip_suffix(|letter: char| letter.is_ascii_lowercase())?;
    stem.trim_end_matches(['_', '-', ' ']).ends_with("dimm").then_some(channel)
}

/// `P0 CHANNEL A`, `Controller0-ChannelA-DIMM1`: all of the label up to the channel's name.
fn named_channel(slot: &Slot) -> Option<&str> {
    [&slot.locator, &slot.bank].into_iter().find_map(|label| {
        let name = label.split_once("channel")?.1.trim_start_matches(['_', '-', ' ']);
        let rest = name.trim_start_matches(|c: char| c.is_ascii_alphanumeric());
        let is_name = (1..=2).contains(&(name.len() - rest.len()));
        is_name.then(|| &label[..label.len() - rest.len()])
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const EMPTY: Option<u16> = None;

    /// A DDR5 slot, with the speed of its module if it has one.
    fn slot(locator: &str, bank: &str, speed: Option<u16>) -> Vec<u8> {
        let mut raw = vec![0; 40];
        for (offset, byte) in [(0, 17), (1, 40), (10, 64), (16, 1), (17, 2), (18, 0x22)] {
            raw[offset] = byte;
        }
        raw[13] = if speed.is_some() { 0x40 } else { 0 };
        raw[32..34].copy_from_slice(&speed.unwrap_or(0).to_le_bytes());
        raw.extend(format!("{locator}\0{bank}\0\0").bytes());
        raw
    }

    fn bandwidth(slots: &[Vec<u8>]) -> Option<(ByteRate, String)> {
        let entries = tempfile::tempdir().unwrap();
        for (index, raw) in slots.iter().enumerate() {
            let entry = entries.path().join(format!("17-{index}"));
            fs::create_dir(&entry).unwrap();
            fs::write(entry.join("raw"), raw).unwrap();
        }
        memory_bandwidth(entries.path())
    }

    #[test]
    fn modules_on_one_channel_count_once_and_empty_channels_not_at_all() {
        for [first, beside_it, other, unused] in [
            ["P1-DIMMA1/Node0", "P1-DIMMA2/Node0", "P2-DIMMA1/Node1", "P2-DIMMB1/Node1"],
            ["DIMM_A1/P0 CHANNEL A", "DIMM_A2/P0 CHANNEL A", "DIMM_A1/P1 CHANNEL A", "DIMM_B1/P1 CHANNEL B"],
            ["DIMM 0/P0 CHANNEL A", "DIMM 1/P0 CHANNEL A", "DIMM 0/P1 CHANNEL A", "DIMM 0/P1 CHANNEL B"],
            ["ChannelA-DIMM0/BANK 0", "ChannelA-DIMM1/BANK 1", "ChannelB-DIMM0/BANK 2", "ChannelC-DIMM0/"],
        ] {
            let slots = [(first, Some(4800)), (beside_it, Some(4800)), (other, Some(4800)), (unused, EMPTY)]
                .map(|(labels, speed)| {
                    labels.split_once('/').map(|(locator, bank)| slot(locator, bank, speed)).unwrap()
                });
            let (rate, arithmetic) = bandwidth(&slots).expect(first);
            assert_eq!(rate, ByteRate(76.8e9), "{first}");
            assert!(arithmetic.starts_with("2 channels x 4800 MT/s x 8 B"), "{arithmetic}");
        }
    }

    #[test]
    fn labels_that_do_not_tell_the_channel_give_no_figure() {
        for locators in [
            &["DIMM 0", "DIMM 1"][..],
            &["PROC 1 DIMM 1", "PROC 1 DIMM 2"],
            &["A1", "A2", "B1", "B2"],
            &["DIMM_A1", "DIMM_A2", "DIMM_A3", "DIMM_A4"],
            &["Channel-0-DIMM-0", "Channel-0-DIMM-0"],
        ] {
            let slots: Vec<_> = locators.iter().map(|locator| slot(locator, "", Some(4800))).collect();
            assert_eq!(bandwidth(&slots), None, "{locators:?}");
        }
    }

    #[test]
    fn a_missing_speed_or_a_damaged_table_gives_no_figure() {
        let sound = slot("DIMM_A1", "", Some(4800));
        assert_eq!(bandwidth(std::slice::from_ref(&sound)).unwrap().0, ByteRate(38.4e9));
        assert_eq!(bandwidth(&[sound.clone(), slot("DIMM_B1", "", Some(0))]), None);
        for length in 0..=40 {
            assert_eq!(bandwidth(&[sound[..length].to_vec()]), None);
        }
        assert_eq!(bandwidth(&[]), None);
    }
}

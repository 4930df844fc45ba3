//! The inspection that is part of a run or a soak, and its flag.

use super::values;
use crate::device::host::NodeFiles;
use crate::domain::finding::Code;
use crate::domain::record::{Device, ExpectedNics, Finding};
use crate::measure::inspect::{Inspection, Purpose, Subject};

#[derive(clap::Args)]
#[group(id = "node")]
pub struct Args {
    /// Fail unless this many network ports are active at this rate, as in 8x400Gb/s
    #[arg(long, value_name = "NxRATE", value_parser = expected_nics)]
    pub expect_nics: Option<ExpectedNics>,
}

fn expected_nics(text: &str) -> Result<ExpectedNics, String> {
    let (count, rate) =
        text.split_once(['x', 'X', '×']).ok_or("it must be a count and a rate, as in 8x400Gb/s")?;
    let (count, rate) = (values::whole(count, 1024)? as u32, values::network_rate(rate.trim())?);
    // No port is this fast, and a false failure would cost a node.
    if rate.0 > 2.5e11 || !text.contains(['b', 'B']) {
        return Err("give the rate of one port with its unit, as in 8x400Gb/s. GB/s is bytes".into());
    }
    Ok(ExpectedNics { count, rate })
}

/// `known` is what was found with the devices.
pub fn inspect(
    choice: &super::choice::Loaded,
    expected_nics: Option<ExpectedNics>,
    devices: &[Device],
    known: &[Finding],
) -> Inspection {
    let is_part = choice.is_narrowed() || known.iter().any(|finding| finding.code == Code::HiddenDevices);
    Inspection::of(Subject {
        files: Some(NodeFiles::here()),
        log: None,
        devices: devices.into(),
        expected_nics,
        purpose: if is_part { Purpose::RunOnPart } else { Purpose::Run },
        timeout: choice.workers.timeout,
    })
}

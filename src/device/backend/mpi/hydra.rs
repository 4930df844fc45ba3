//! Sends Hydra the `finalize` command for a rank that could not call `MPI_Finalize`.

use std::io::{Read, Write};
use std::time::Duration;

use crate::base::os;

/// Without this command of its protocol, PMI, Hydra kills the other ranks and exits with their signal
/// in place of the job's status. The process that ran MPI must be gone.
pub fn take_leave() -> Option<()> {
    let number: i32 = std::env::var("PMI_FD").ok()?.parse().ok().filter(|number| *number > 2)?;
    // SAFETY: the launcher opened it for this process, and nothing here closes it.
    let mut socket = unsafe { os::inherited_socket(number, Duration::from_secs(1)) }.ok()?;
    socket.write_all(b"cmd=finalize\n").ok()?;
    socket.read(&mut [0; 256]).ok().map(drop)
}

//! Every call that only some operating systems have. It imports nothing else of roofmark.
//!
//! `linux.rs` and `not_linux.rs` have the same names in them, and the first documents those.
//! Where a system cannot do something, it answers "unknown" or gives an error.

#[cfg(target_os = "linux")]
mod linux;
#[cfg(not(target_os = "linux"))]
mod not_linux;
mod unix;

#[cfg(target_os = "linux")]
pub use linux::*;
#[cfg(not(target_os = "linux"))]
pub use not_linux::*;
pub use unix::*;

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

pub use signal_hook::consts::{SIGINT, SIGTERM};

/// From now on these two signals only store their number in `cause`.
pub fn catch_sigint_and_sigterm(cause: &Arc<AtomicUsize>) -> std::io::Result<()> {
    [SIGINT, SIGTERM].into_iter().try_for_each(|signal| {
        signal_hook::flag::register_usize(signal, cause.clone(), signal as usize).map(drop)
    })
}

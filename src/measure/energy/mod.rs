//! What measuring energy needs beyond a run: idle power, long windows, and borrowed power limits.

mod deadline;
mod limits;
mod meters;
mod saved;
mod study;
mod work;

pub use limits::restore_after_crash;
pub use meters::{Meters, Watched};
pub use study::{Recorder, Study};
pub use work::Work;

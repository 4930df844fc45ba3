//! The flags that say how a job saves and restarts.

use strum::VariantArray;

use super::values::{share, time, time_or_zero};
use crate::analysis::planning::reliability::Checkpoints;
use crate::analysis::planning::reliability::scheme::Mode;
use crate::base::units::Seconds;
use crate::cli::values::one_of;

#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Checkpoints")]
pub struct Args {
    /// The checkpoint mode: blocking, async or tiered [default: blocking]
    #[arg(long, value_parser = mode)]
    mode: Option<Mode>,
    /// The time to write a checkpoint to storage [default: 60s]
    #[arg(long, value_name = "TIME", value_parser = time, allow_hyphen_values = true)]
    checkpoint: Option<Seconds>,
    /// The time from a failure to the next training step [default: 5m]
    #[arg(long, value_name = "TIME", value_parser = time_or_zero, allow_hyphen_values = true)]
    restart: Option<Seconds>,
    /// Async and tiered: the time that training pauses for a copy to memory [default: 5s, or a tenth of a shorter checkpoint]
    #[arg(long, value_name = "TIME", value_parser = time, allow_hyphen_values = true)]
    snapshot: Option<Seconds>,
    /// Tiered: the share of failures after which the copy in memory is usable [default: 90%]
    #[arg(long, value_name = "P%", value_parser = share, allow_hyphen_values = true)]
    memory_share: Option<f64>,
    /// Tiered: the time to restart from the copy in memory [default: --restart, or else 5m]
    #[arg(long, value_name = "TIME", value_parser = time_or_zero, allow_hyphen_values = true)]
    memory_restart: Option<Seconds>,
}

fn mode(text: &str) -> Result<Mode, String> {
    one_of(&text.to_lowercase().replace("asynchronous", "async"), Mode::VARIANTS, Mode::name)
}

impl Args {
    pub fn given(&self) -> Checkpoints {
        let Self { mode, checkpoint, restart, snapshot, memory_share, memory_restart } = *self;
        Checkpoints { mode, checkpoint, restart, snapshot, memory_share, memory_restart }
    }
}

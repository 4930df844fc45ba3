//! What saving and restarting take, from what was given, measured or assumed.

use super::scheme::{Costs, Mode};
use crate::analysis::planning::assumptions::{Assumptions, Origin};
use crate::base::units::Seconds;

/// A round figure for a save by all ranks to a parallel file system.
const DEFAULT_CHECKPOINT: Seconds = Seconds(60.0);
/// From a failure to the first step after it: a round figure for a restart that needs no person.
const DEFAULT_RESTART: Seconds = Seconds(300.0);
/// About what 80 GB of a chip's state take over its host link.
const DEFAULT_SNAPSHOT: Seconds = Seconds(5.0);
const DEFAULT_MEMORY_SHARE: f64 = 0.9;

/// What a user says of them.
#[derive(Clone, Copy, Debug, Default)]
pub struct Checkpoints {
    pub mode: Option<Mode>,
    pub checkpoint: Option<Seconds>,
    pub restart: Option<Seconds>,
    pub snapshot: Option<Seconds>,
    pub memory_share: Option<f64>,
    pub memory_restart: Option<Seconds>,
}

/// Of one checkpoint, at measured rates.
#[derive(Clone, Copy, Debug, Default)]
pub struct Transfers {
    pub write: Option<Seconds>,
    pub read: Option<Seconds>,
}

fn choose(
    assumptions: &mut Assumptions,
    name: &str,
    [given, measured]: [Option<Seconds>; 2],
    default: Seconds,
) -> Seconds {
    assumptions.choose(name, &[(given, Origin::Given), (measured, Origin::Measured)], default, |time| time.0)
}

impl Checkpoints {
    pub fn mode(&self, assumptions: &mut Assumptions) -> Mode {
        let (mode, origin) = Origin::given_or(self.mode, Mode::Blocking);
        assumptions.note("checkpoints", None, mode.name(), origin);
        mode
    }

    /// Notes only what bears on the `modes` that the answer shows.
    pub fn costs(&self, measured: Transfers, modes: &[Mode], assumptions: &mut Assumptions) -> Costs {
        let checkpoint =
            choose(assumptions, "checkpoint time", [self.checkpoint, measured.write], DEFAULT_CHECKPOINT);
        let restart = match measured.read.filter(|_| self.restart.is_none()) {
            Some(read) => {
                choose(assumptions, "restart before reading", [None, None], DEFAULT_RESTART)
                    + choose(assumptions, "checkpoint read time", [None, Some(read)], read)
            }
            None => choose(assumptions, "restart time", [self.restart, None], DEFAULT_RESTART),
        };
        let mut unshown = Assumptions::default();
        let noted = if modes == [Mode::Blocking] { &mut unshown } else { &mut *assumptions };
        let usual_snapshot = Seconds(DEFAULT_SNAPSHOT.0.min(checkpoint.0 / 10.0));
        let snapshot = choose(noted, "snapshot time", [self.snapshot, None], usual_snapshot);

        let noted = if modes.contains(&Mode::Tiered) { assumptions } else { &mut unshown };
        let usual_restart = self.restart.unwrap_or(DEFAULT_RESTART);
        let memory_restart = choose(noted, "restart from memory", [self.memory_restart, None], usual_restart);
        let memory_share =
            noted.choose_share("copy in memory survives", self.memory_share, DEFAULT_MEMORY_SHARE);
        Costs { checkpoint, snapshot, restart, memory_restart, memory_share }
    }
}

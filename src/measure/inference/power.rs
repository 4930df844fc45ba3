//! What the server draws while a level's window is open.

use std::time::{Duration, Instant};

use crate::base::stats;
use crate::base::units::Watts;
use crate::device::telemetry::meter;
use crate::measure::energy::Watched;

const INTERVAL: Duration = Duration::from_secs(1);

pub enum Meter {
    Command(String),
    Sensors(Watched),
}

impl Meter {
    pub(super) fn source(&self) -> String {
        match self {
            Self::Command(_) => "--power-command".into(),
            Self::Sensors(watched) => format!("the sensors of {}", watched.ids().join(", ")),
        }
    }

    pub(super) fn mean_until(&self, has_closed: &dyn Fn() -> bool) -> Result<Watts, String> {
        match self {
            Self::Command(command) => polled(command, has_closed),
            Self::Sensors(watched) => {
                let each = watched.during(|| wait_until(has_closed));
                let total: Option<f64> = each.into_iter().map(|telemetry| Some(telemetry?.power?.0)).sum();
                total.map(Watts).ok_or_else(|| "a sensor gave no reading".into())
            }
        }
    }
}

fn wait_until(is_time: impl Fn() -> bool) {
    while !is_time() {
        std::thread::sleep(Duration::from_millis(10));
    }
}

fn polled(command: &str, has_closed: &dyn Fn() -> bool) -> Result<Watts, String> {
    let (mut readings, mut problem) = (Vec::new(), None);
    while !has_closed() {
        let started = Instant::now();
        match meter::read(command, meter::TIMEOUT, has_closed) {
            Ok(power) => readings.push(power.0),
            Err(why) if !has_closed() => problem = Some(why),
            Err(_) => {}
        }
        wait_until(|| has_closed() || started.elapsed() >= INTERVAL);
    }
    let why = || problem.unwrap_or_else(|| "it is slower than a level is long; raise --seconds".into());
    stats::mean(&readings).map(Watts).ok_or_else(why)
}

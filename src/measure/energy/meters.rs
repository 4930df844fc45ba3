//! Finds out which devices can tell their power, and what they draw with no work.

use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use super::deadline::Caller;
use crate::base::units::Seconds;
use crate::device::backend::DeviceInfo;
use crate::device::telemetry::{Reporter, Sensor, Watcher};
use crate::device::{Address, vendor};
use crate::domain::finding::Code;
use crate::domain::record::energy::IdlePower;
use crate::domain::record::{Device, Finding, Severity, Telemetry, attributed};
use crate::measure::runner::Workers;

/// These are read here and not in a worker, whose open device would not be idle.
pub struct Meters(Vec<Meter>);

struct Meter {
    info: DeviceInfo,
    caller: Caller,
    sensor: Box<dyn Sensor>,
}

impl Meters {
    /// With a finding for each device that has none.
    pub fn find(devices: &[DeviceInfo], workers: &Workers) -> (Self, Vec<Finding>) {
        let (mut meters, mut findings) = (Vec::new(), Vec::new());
        for info in devices {
            let (caller, device) = (Caller::new(workers.timeout), Address::of(&info.device));
            match caller.call(move || power_sensor(&device)) {
                Ok((sensor, faults)) => {
                    findings.extend(faults);
                    meters.push(Meter { info: info.clone(), caller, sensor });
                }
                Err(why) => {
                    let (ids, message) = ([info.device.id.clone()], format!("No power sensor: {why}."));
                    findings.push(Finding::new(Code::NoPowerSensor, Severity::Incomplete, &ids, message));
                }
            }
        }
        let all: Vec<Device> = devices.iter().map(|info| info.device.clone()).collect();
        (Self(meters), attributed(&all, findings))
    }

    pub fn devices(&self) -> Vec<DeviceInfo> {
        self.0.iter().map(|meter| meter.info.clone()).collect()
    }

    /// With the faults that devices reported meanwhile. One that gives no power is left out.
    pub fn idle(self, window: Seconds, workers: &Workers) -> (Vec<IdlePower>, Vec<Finding>) {
        const LONGEST_SETTLING: f64 = 10.0;
        let all: Vec<Device> = self.0.iter().map(|meter| meter.info.device.clone()).collect();
        // Finding the devices has woken them, and clocks take seconds to fall again.
        wait(Seconds((window.0 / 2.0).min(LONGEST_SETTLING)), workers);
        let (reports, faults) = mpsc::channel();
        let watched = self.watch(Arc::new(move |fault| drop(reports.send(fault))));
        let readings = watched.during(|| wait(window, workers));
        let idle = |(device, telemetry): (&Device, Option<Telemetry>)| {
            let Telemetry { power, energy_method, .. } = telemetry?;
            Some(IdlePower { device: device.id.clone(), power: power?, method: energy_method })
        };
        let idle = all.iter().zip(readings).filter(|_| workers.interrupt.signal().is_none()).filter_map(idle);
        (idle.collect(), attributed(&all, faults.try_iter()))
    }

    pub fn watch(self, reporter: Reporter) -> Watched {
        let start = |Meter { info, caller, sensor }| {
            (info.device.id, Arc::new(Watcher::start(vec![Some(sensor)], reporter.clone())), caller)
        };
        Watched(self.0.into_iter().map(start).collect())
    }
}

/// Sensors that are being polled, each after its device's id.
pub struct Watched(Vec<(String, Arc<Watcher>, Caller)>);

impl Watched {
    pub fn ids(&self) -> Vec<&str> {
        self.0.iter().map(|(id, ..)| id.as_str()).collect()
    }

    /// What each sensor told while `wait` ran; `None` where its driver hung.
    pub fn during(&self, wait: impl FnOnce()) -> Vec<Option<Telemetry>> {
        self.each(|watcher| watcher.start_window(&[0]));
        wait();
        self.each(Watcher::finish_window)
    }

    fn each<T: Send + 'static>(&self, call: fn(&Watcher) -> T) -> Vec<Option<T>> {
        let ask = |(_, watcher, caller): &(String, Arc<Watcher>, Caller)| {
            let watcher = watcher.clone();
            caller.call(move || Ok(call(&watcher))).ok()
        };
        self.0.iter().map(ask).collect()
    }
}

fn wait(time: Seconds, workers: &Workers) {
    let started = Instant::now();
    while started.elapsed() < time.duration() && workers.interrupt.signal().is_none() {
        std::thread::sleep(Duration::from_millis(50));
    }
}

/// The sensor and the faults of its first reading, or else what would give one.
fn power_sensor(device: &Address) -> Result<(Box<dyn Sensor>, Vec<Finding>), String> {
    let remedy = vendor::of(device).power_remedy(device);
    let (mut sensor, mut faults) = (vendor::sensor(device).ok_or(remedy)?, Vec::new());
    let reading = sensor.read(&mut faults);
    // A device that reports a fault stays in, so that the fault is not taken for a missing sensor.
    let is_of_use = reading.power.is_some() || reading.energy.is_some() || !faults.is_empty();
    if is_of_use { Ok((sensor, faults)) } else { Err(remedy.into()) }
}

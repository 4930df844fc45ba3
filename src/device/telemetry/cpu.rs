//! A CPU's sensors in sysfs: the RAPL energy counters of its packages, and hwmon temperatures.

use std::fs::File;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::{Reading, Sensor};
use crate::base::stats;
use crate::base::units::{Celsius, Joules, Watts};
use crate::device::host::files::{entries, read_number, read_trimmed};
use crate::domain::record::Finding;

pub const CLASSES: &str = "/sys/class";
const CPU_THERMOMETERS: [&str; 6] =
    ["coretemp", "k10temp", "k8temp", "zenpower", "cpu_thermal", "via_cputemp"];
/// A counter moves about once a millisecond, which would swamp the power of a shorter interval.
const SHORTEST_INTERVAL: Duration = Duration::from_millis(20);

/// `None` where neither energy nor temperature can be read.
pub fn sensor_in(classes: &Path) -> Option<Box<dyn Sensor>> {
    Some(Box::new(Sysfs::find(classes)?))
}

/// Whether there are energy counters that this user may not read, as is usual since Linux 5.10.
pub fn counters_are_forbidden() -> bool {
    let is_forbidden = |package: &PathBuf| {
        File::open(package.join("energy_uj")).is_err_and(|error| error.kind() == ErrorKind::PermissionDenied)
    };
    packages(Path::new(CLASSES)).iter().any(is_forbidden)
}

struct Sysfs {
    /// Every package's, or none: the sum of some would pass for the whole.
    counters: Vec<Counter>,
    thermometers: Vec<PathBuf>,
    /// Where the interval of the next power reading starts.
    mark: Option<(Instant, Joules)>,
}

impl Sysfs {
    fn find(classes: &Path) -> Option<Self> {
        let counters: Option<Vec<_>> = packages(classes).iter().map(|folder| Counter::open(folder)).collect();
        let (counters, thermometers) = (counters.unwrap_or_default(), thermometers(classes));
        (!counters.is_empty() || !thermometers.is_empty()).then_some(Self {
            counters,
            thermometers,
            mark: None,
        })
    }

    fn read_at(&mut self, now: Instant) -> Reading {
        let energy = self.counters.iter_mut().map(Counter::total).reduce(|a, b| Some(a? + b?)).flatten();
        let temperatures = self.thermometers.iter().filter_map(|file| temperature(file));
        let temperature = stats::maximum(temperatures.map(|degrees| degrees.0)).map(Celsius);
        Reading {
            power: energy.and_then(|energy| self.power(now, energy)),
            energy,
            temperature,
            ..Reading::default()
        }
    }

    fn power(&mut self, now: Instant, energy: Joules) -> Option<Watts> {
        let (then, before) = *self.mark.get_or_insert((now, energy));
        let interval = Some(now.duration_since(then)).filter(|interval| *interval >= SHORTEST_INTERVAL)?;
        self.mark = Some((now, energy));
        // A virtual machine may show a counter that never moves.
        (energy > before).then(|| Watts((energy.0 - before.0) / interval.as_secs_f64()))
    }
}

impl Sensor for Sysfs {
    fn read(&mut self, _faults: &mut Vec<Finding>) -> Reading {
        self.read_at(Instant::now())
    }
}

/// In microjoules.
struct Counter {
    file: PathBuf,
    wraps_at: u64,
    latest: u64,
    /// `None` once the count has been lost.
    total: Option<u64>,
}

impl Counter {
    fn open(package: &Path) -> Option<Self> {
        let (file, wraps_at) = (package.join("energy_uj"), read_number(package.join("max_energy_range_uj"))?);
        Some(Self { latest: read_number(&file)?, file, wraps_at, total: Some(0) })
    }

    fn total(&mut self) -> Option<Joules> {
        let now: u64 = read_number(&self.file)?;
        let before = std::mem::replace(&mut self.latest, now);
        let wrapped = || self.wraps_at.checked_sub(before)?.checked_add(now);
        // Half of the range takes minutes, so a longer way round is a reset and not a wrap.
        let step = now.checked_sub(before).or_else(|| wrapped().filter(|step| *step < self.wraps_at / 2));
        self.total = self.total.zip(step).and_then(|(total, step)| total.checked_add(step));
        self.total.map(|microjoules| Joules(microjoules as f64 / 1e6))
    }
}

/// AMD's are called `intel-rapl` too. Cores, `psys` and `intel-rapl-mmio` would count a package twice.
fn packages(classes: &Path) -> Vec<PathBuf> {
    let mut zones = entries(classes.join("powercap"), "intel-rapl:");
    zones.retain(|zone| read_trimmed(zone.join("name")).is_some_and(|name| name.starts_with("package-")));
    zones
}

fn thermometers(classes: &Path) -> Vec<PathBuf> {
    let mut chips = entries(classes.join("hwmon"), "");
    chips.retain(|chip| {
        read_trimmed(chip.join("name")).is_some_and(|name| CPU_THERMOMETERS.contains(&name.as_str()))
    });
    chips.iter().flat_map(|chip| inputs_of(chip)).collect()
}

/// The package's own where there is one, since reading a core's interrupts that core. AMD's `Tctl`
/// can have an offset that `Tdie` has not.
fn inputs_of(chip: &Path) -> Vec<PathBuf> {
    let mut inputs = entries(chip, "temp");
    inputs.retain(|input| input.to_string_lossy().ends_with("_input") && temperature(input).is_some());
    let label =
        |input: &Path| read_trimmed(chip.join(input.file_name()?.to_str()?.replace("_input", "_label")));
    let whole = ["Package", "Tdie", "Tctl"].iter().find_map(|start| {
        inputs.iter().find(|input| label(input).is_some_and(|label| label.starts_with(start)))
    });
    whole.cloned().map_or(inputs, |whole| vec![whole])
}

fn temperature(input: &Path) -> Option<Celsius> {
    let millidegrees = read_number::<i32>(input).filter(|millidegrees| *millidegrees > 0)?;
    Some(Celsius(f64::from(millidegrees) / 1000.0))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::device::host::files::write_all;

    struct Classes(tempfile::TempDir, Instant);

    impl Classes {
        fn new() -> Self {
            Self(tempfile::tempdir().unwrap(), Instant::now())
        }

        fn put(&self, folder: &str, files: &[(&str, &str)]) {
            write_all(&self.0.path().join(folder), files);
        }

        /// Its counter wraps at 1000 J.
        fn zone(&self, zone: &str, name: &str, joules: u64) {
            let count = (joules * 1_000_000).to_string();
            let files = [("name", name), ("energy_uj", &count), ("max_energy_range_uj", "1000000000")];
            self.put(&format!("powercap/{zone}"), &files);
        }

        fn sensor(&self) -> Option<Sysfs> {
            Sysfs::find(self.0.path())
        }

        fn read(&self, sensor: &mut Sysfs, milliseconds: u64) -> (Option<Joules>, Option<Watts>) {
            let reading = sensor.read_at(self.1 + Duration::from_millis(milliseconds));
            (reading.energy, reading.power)
        }
    }

    #[test]
    fn packages_are_summed_once_each_and_across_a_wrap() {
        let classes = Classes::new();
        let set = |first, second| {
            classes.zone("intel-rapl:0", "package-0", first);
            classes.zone("intel-rapl:1", "package-1", second);
            classes.zone("intel-rapl:0:0", "core", first);
            classes.zone("intel-rapl:2", "psys", first);
            classes.zone("intel-rapl-mmio:0", "package-0", first);
        };
        set(100, 950);
        let mut sensor = classes.sensor().unwrap();
        assert_eq!(classes.read(&mut sensor, 0), (Some(Joules(0.0)), None));
        set(300, 50);
        assert_eq!(classes.read(&mut sensor, 1), (Some(Joules(300.0)), None));
        assert_eq!(classes.read(&mut sensor, 2000), (Some(Joules(300.0)), Some(Watts(150.0))));
    }

    #[test]
    fn a_counter_that_stands_still_or_is_reset_gives_no_power() {
        let classes = Classes::new();
        classes.zone("intel-rapl:0", "package-0", 200);
        let mut sensor = classes.sensor().unwrap();
        classes.read(&mut sensor, 0);
        assert_eq!(classes.read(&mut sensor, 1000).1, None);
        classes.zone("intel-rapl:0", "package-0", 1);
        assert_eq!(classes.read(&mut sensor, 2000), (None, None));
    }

    #[test]
    fn one_unreadable_package_or_another_chip_makes_no_sensor() {
        let classes = Classes::new();
        classes.zone("intel-rapl:0", "package-0", 1);
        classes.put("powercap/intel-rapl:1", &[("name", "package-1")]);
        classes.put("hwmon/hwmon0", &[("name", "nvme"), ("temp1_input", "40000")]);
        classes.put("hwmon/hwmon1", &[("name", "coretemp"), ("temp1_input", "0")]);
        assert!(classes.sensor().is_none());
    }

    #[test]
    fn the_temperature_is_that_of_the_hottest_package() {
        let classes = Classes::new();
        let control = [("temp1_label", "Tctl"), ("temp1_input", "88500")];
        classes
            .put("hwmon/hwmon0", &[("name", "k10temp"), ("temp2_label", "Tdie"), ("temp2_input", "61500")]);
        classes.put("hwmon/hwmon0", &control);
        classes.put("hwmon/hwmon1", &[("name", "coretemp"), ("temp1_input", "55000")]);
        let reading = classes.sensor().unwrap().read(&mut Vec::new());
        assert_eq!((reading.temperature, reading.energy, reading.power), (Some(Celsius(61.5)), None, None));
    }
}

//! A run keeps to the CPUs and the memory that it is given.

use roofmark::base::os::pin_to;
use roofmark::base::units::Bytes;
use roofmark::device::host::Topology;

use crate::support::background::{Background, status, wait_for};
use crate::support::{BINARY, Folder, items};

/// A process inherits the affinity of the thread that starts it.
fn on_cpus(most: usize, test: impl FnOnce() + Send) {
    let cpus: Vec<usize> = Topology::detect().cpus.into_iter().take(most).collect();
    std::thread::scope(|scope| {
        scope.spawn(|| {
            assert!(pin_to(&cpus));
            test();
        });
    });
}

pub fn start_under<'a>(folder: &'a Folder, address_space: Bytes, line: &str) -> Background<'a> {
    let script = format!("ulimit -v {} && exec \"$0\" {line}", address_space.0 / 1024);
    Background::spawn(folder, folder.command("sh").args(["-c", &script, BINARY]))
}

/// The most that the supervisor and a worker held together.
fn peak_memory(run: &mut Background) -> Bytes {
    let high_water = |pid| status(pid, "VmHWM")?.strip_suffix(" kB")?.parse::<u64>().ok();
    let mut peak = 0;
    wait_for("the end of the run", || {
        let processes = run.workers().into_iter().take(1).chain([run.supervisor()]);
        peak = peak.max(processes.filter_map(high_water).sum());
        run.has_ended().then_some(())
    });
    Bytes::kib(peak)
}

#[test]
fn a_run_takes_at_most_a_quarter_of_its_memory() {
    on_cpus(2, || {
        let (folder, limit) = (Folder::for_measuring(), Bytes::mib(400));
        let mut run = start_under(&folder, limit, "run --backend cpu --seconds 2ms --json");
        let peak = peak_memory(&mut run);
        assert!(peak > limit / 20 && peak <= limit / 4, "{peak}");
        assert_eq!(run.finish().exits(0).json()["hosts"][0]["memory"], limit.0);
    });
}

#[test]
fn threads_leave_a_small_address_space_to_the_arrays() {
    on_cpus(2, || {
        let folder = Folder::for_measuring();
        start_under(&folder, Bytes::kib(150_000), "run --backend cpu --quick --seconds 2ms")
            .finish()
            .exits(0);
    });
}

#[test]
fn a_size_beyond_the_limit_is_refused() {
    let folder = Folder::for_measuring();
    let error = start_under(&folder, Bytes::gib(1), "run --backend cpu memory/triad --bytes 400MiB")
        .finish()
        .refusal();
    assert!(error.contains("memory/triad needs 1.172 GiB") && error.contains("--bytes"), "{error}");
}

#[test]
fn one_cpu_is_one_core_and_has_no_collectives() {
    on_cpus(1, || {
        let folder = Folder::for_measuring();
        let record = folder
            .run("run --backend cpu memory/copy collective --bytes 1MiB --seconds 2ms --json")
            .exits(0)
            .json();
        assert_eq!(record["devices"][0]["compute_units"], 1);
        let statuses = Vec::from_iter(items(&record["measurements"]).iter().map(|point| &point["status"]));
        assert_eq!(statuses, ["ok", "unsupported", "unsupported", "unsupported", "unsupported"]);
    });
}

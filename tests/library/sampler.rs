//! Tuning, warm-up and stopping, on kernels whose times are scripted.

use std::cell::Cell;

use roofmark::base::units::Seconds;
use roofmark::device::backend::{
    Batch, Error, KernelInfo, MemoryKernel, Program, Reset, Result, Tensor, Ticket,
};
use roofmark::domain::record::{Measurement, Method, Telemetry};
use roofmark::measure::bench::{AnyCase, MemoryCase};
use roofmark::measure::runner::{Checks, Sampler, Sampling, Timings, to_measurement};

use crate::support::assert_close;

/// Batches of 50 ms.
const SAMPLING: Sampling = Sampling {
    rest: None,
    warm_up: Seconds(0.0),
    at_least: Seconds(1.0),
    at_most: Seconds(4.0),
    checks: Checks::Added,
};
/// A power of two, so that times add up exactly; 51 launches make a batch.
const LAUNCH: f64 = 1.0 / 1024.0;

/// `script` gives the time of one launch, from the number of the batch and the launches in it.
struct Scripted<F> {
    name: &'static str,
    batches: u32,
    script: F,
}

impl<F: FnMut(u32, u64) -> f64> Program for Scripted<F> {
    fn describe(&self) -> KernelInfo {
        KernelInfo { name: self.name.into(), units: None, portable: false, timer: "scripted" }
    }

    fn reset_outputs(&mut self, _: u64, _: Reset) -> Result<Vec<Tensor>> {
        Ok(Vec::new())
    }

    fn enqueue(&mut self, launches: u64) -> Result<Ticket> {
        Ok(Ticket { launches })
    }

    fn wait(&mut self, Ticket { launches }: Ticket) -> Result<Batch> {
        self.batches += 1;
        let time = Seconds((self.script)(self.batches, launches) * launches as f64);
        Ok(Batch { launches, time, outputs: Vec::new() })
    }
}

fn kernel(name: &'static str, script: impl FnMut(u32, u64) -> f64 + 'static) -> Box<dyn Program> {
    Box::new(Scripted { name, batches: 0, script })
}

fn tuned(sampling: Sampling, script: impl FnMut(u32, u64) -> f64 + 'static) -> Result<Sampler<'static>> {
    Sampler::tune(vec![kernel("only", script)], 1, sampling, &|| {})
}

fn all_right(_: &mut dyn Program, _: &Batch) -> Result<()> {
    Ok(())
}

/// Takes a sampler through its phases, for a case that counts 1000 bytes.
fn sampled(mut sampler: Sampler) -> Measurement {
    let burst = sampler.burst(&mut all_right).unwrap();
    sampler.warm_up(&mut all_right).unwrap();
    let sustained = sampler.sustained(&mut all_right).unwrap();
    let timings = Timings {
        burst,
        sustained,
        launches: 1,
        method: Method::default(),
        telemetry: Telemetry::default(),
        reduced_to: None,
    };
    to_measurement(&AnyCase::Memory(MemoryCase { kernel: MemoryKernel::Read, words: 250 }), &[], Ok(timings))
}

#[test]
fn the_fastest_kernel_wins_despite_a_stall() {
    let stalling = kernel("fast", |batch, _| if batch == 1 { 5.0 * LAUNCH } else { LAUNCH });
    let kernels = vec![kernel("slow", |_, _| 3.0 * LAUNCH), stalling, kernel("steady", |_, _| 2.0 * LAUNCH)];
    assert_eq!(Sampler::tune(kernels, 1, SAMPLING, &|| {}).unwrap().program.describe().name, "fast");
}

#[test]
fn a_steady_kernel_stops_at_the_least_time() {
    let result = sampled(tuned(SAMPLING, |_, _| LAUNCH).unwrap());
    assert_eq!((result.samples.len(), result.converged, result.noise), (21, Some(true), Some(0.0)));
    assert_eq!((result.value, result.seconds), (Some(1_024_000.0), Some(Seconds(LAUNCH))));
}

#[test]
fn an_unsteady_kernel_is_given_up_at_the_limit() {
    let result = sampled(tuned(SAMPLING, |batch, _| LAUNCH * f64::from(1 + batch % 2)).unwrap());
    assert_eq!((result.samples.len(), result.converged), (54, Some(false)));
    assert_close(result.noise.unwrap(), 0.5 / 0.75 / 1.349);
}

#[test]
fn a_launch_longer_than_the_limit_still_gets_three_samples() {
    assert_eq!(sampled(tuned(SAMPLING, |_, _| 100.0).unwrap()).samples, [10.0; 3]);
}

#[test]
fn the_burst_is_the_best_and_stays_out_of_the_median() {
    let sampling = Sampling { rest: Some(Seconds(0.0)), warm_up: Seconds(1.0), ..SAMPLING };
    // Tuning and the burst take ten batches, so this slows down during the warm-up.
    let result =
        sampled(tuned(sampling, |batch, _| if batch <= 15 { LAUNCH } else { 2.0 * LAUNCH }).unwrap());
    assert_eq!((result.best, result.value), (Some(1_024_000.0), Some(512_000.0)));
    assert!(result.samples.iter().all(|sample| *sample == 512_000.0));
}

#[test]
fn a_dead_timer_is_an_error_at_once_or_later() {
    for reading in [0.0, 1e-15, -1.0, f64::NAN, f64::INFINITY] {
        assert!(matches!(tuned(SAMPLING, move |_, _| reading), Err(Error::Device(_))), "{reading}");
        let mut dying = tuned(SAMPLING, move |batch, _| if batch < 15 { LAUNCH } else { reading }).unwrap();
        assert!(matches!(dying.sustained(&mut all_right), Err(Error::Device(_))), "{reading}");
    }
}

#[test]
fn every_batch_is_checked_and_a_wrong_one_ends_the_sampling() {
    let (mut sampler, mut checked) = (tuned(SAMPLING, |_, _| LAUNCH).unwrap(), Vec::new());
    let samples = sampler.sustained(&mut |_, batch| {
        checked.push(batch.launches);
        Ok(())
    });
    assert_eq!(checked, vec![51; samples.unwrap().len()]);
    let wrong = sampler.sustained(&mut |_, _| Err(Error::WrongResult("a bit".into())));
    assert!(matches!(wrong, Err(Error::WrongResult(_))));
}

#[test]
fn slow_checks_leave_five_samples_and_do_not_shorten_a_gemm_s_time_under_load() {
    let brief = Sampling { at_least: Seconds(0.0390625), at_most: Seconds(0.0390625), ..SAMPLING };
    for (checks, samples) in [(Checks::Included, 5), (Checks::Added, 20), (Checks::Rare, 3)] {
        let mut sampler = tuned(Sampling { checks, ..brief }, |_, _| LAUNCH).unwrap();
        let mut slow = |_: &mut dyn Program, _: &Batch| {
            std::thread::sleep(Seconds(0.008).duration());
            Ok(())
        };
        assert_eq!(sampler.sustained(&mut slow).unwrap().len(), samples, "{checks:?}");
    }
}

#[test]
fn no_kernel_means_unsupported() {
    assert!(matches!(Sampler::tune(Vec::new(), 1, SAMPLING, &|| {}), Err(Error::Unsupported(_))));
}

#[test]
fn every_batch_is_whole_rotations_and_follows_a_heartbeat() {
    thread_local!(static BEATS: Cell<u32> = const { Cell::new(0) });
    let checking = kernel("only", |batch, launches| {
        assert_eq!((BEATS.get(), launches % 7), (batch, 0));
        LAUNCH
    });
    sampled(Sampler::tune(vec![checking], 7, SAMPLING, &|| BEATS.set(BEATS.get() + 1)).unwrap());
}

#[test]
fn however_long_the_sampling_at_most_two_seconds_of_work_are_queued() {
    let hour = Sampling { at_least: Seconds(3600.0), at_most: Seconds(3600.0), ..SAMPLING };
    for (sampling, longest) in [(SAMPLING, 0.05), (hour, 2.0)] {
        let checking = move |_, launches| {
            assert!(launches as f64 * LAUNCH <= longest, "{launches}");
            LAUNCH
        };
        assert!(sampled(tuned(sampling, checking).unwrap()).value.is_some());
    }
}

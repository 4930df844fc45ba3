//! The formulas against the simulation, and both at their extremes.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use roofmark::analysis::planning::reliability::estimate::Estimate;
use roofmark::analysis::planning::reliability::goodput::{daly, goodput};
use roofmark::analysis::planning::reliability::job::{Job, Shares};
use roofmark::analysis::planning::reliability::scheme::{Costs, Mode, Scheme};
use roofmark::analysis::planning::reliability::simulation;
use roofmark::analysis::planning::reliability::spares::Pool;
use roofmark::analysis::planning::reliability::trend::{Direction, Uptime, trend};
use roofmark::base::units::Seconds;
use strum::VariantArray;

use crate::support::assert_close;

fn parts(shares: Shares) -> [f64; 6] {
    [
        shares.goodput,
        shares.saving,
        shares.lost_work,
        shares.restarting,
        shares.stragglers,
        shares.waiting_for_nodes,
    ]
}

/// Spread evenly over the powers of ten.
fn times(powers: std::ops::Range<f64>) -> impl Strategy<Value = Seconds> {
    powers.prop_map(|power| Seconds(10f64.powf(power)))
}

prop_compose! {
    fn jobs(mtbfs: std::ops::Range<f64>, costs: std::ops::Range<f64>)(
        mtbf in times(mtbfs),
        [checkpoint, snapshot, restart, memory_restart] in prop::array::uniform4(times(costs)),
        memory_share in 0.0..0.99,
        mode in prop::sample::select(Mode::VARIANTS.to_vec()),
        pool in prop::option::of((0..40u64, times(2.0..6.0))),
        stragglers in 0.0..0.2,
    ) -> Job {
        let costs = Costs { checkpoint, snapshot, restart, memory_restart, memory_share };
        let pool = pool.map(|(spares, repair)| Pool { spares, repair });
        Job { mtbf, scheme: Scheme::best(mode, &costs, mtbf), pool, stragglers }
    }
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), cases: 120, ..Config::default() })]

    #[test]
    fn the_simulation_is_within_a_point_of_the_formulas(job in jobs(2.0..5.5, 0.0..3.5), stretch in 0.2..5.0, seed: u64) {
        let job = job.with_interval(job.scheme.interval * stretch);
        for (formula, simulated) in parts(job.by_formula()).into_iter().zip(parts(simulation::at_random(&job, seed))) {
            prop_assert!((formula - simulated).abs() < 0.01, "{formula} against {simulated}");
        }
    }

    #[test]
    fn shares_add_up_to_one_at_any_extreme(job in jobs(-10.0..18.0, -3.0..10.0)) {
        let parts = parts(job.by_formula());
        prop_assert!(parts.iter().all(|share| (0.0..=1.0).contains(share)), "{parts:?}");
        prop_assert!((parts.iter().sum::<f64>() - 1.0).abs() < 1e-9, "{parts:?}");
    }

    #[test]
    fn no_other_interval_gains_a_point(job in jobs(3.0..6.0, 0.0..2.5), stretch in 0.1..10.0) {
        let other = job.with_interval(job.scheme.interval * stretch);
        prop_assert!(other.by_formula().goodput < job.by_formula().goodput + 0.01);
    }
}

fn job(mode: Mode, mtbf: f64) -> Job {
    let [checkpoint, snapshot, restart, memory_restart] = [60.0, 10.0, 100.0, 20.0].map(Seconds);
    let costs = Costs { checkpoint, snapshot, restart, memory_restart, memory_share: 0.9 };
    Job {
        mtbf: Seconds(mtbf),
        scheme: Scheme::best(mode, &costs, Seconds(mtbf)),
        pool: None,
        stragglers: 0.0,
    }
}

#[test]
fn blocking_checkpoints_give_the_textbook_goodput() {
    for mtbf in [30.0, 600.0, 1e6] {
        let (between, checkpoint) = (Seconds(mtbf), Seconds(60.0));
        let textbook = goodput(between, checkpoint, Seconds(100.0), daly(between, checkpoint));
        assert_close(job(Mode::Blocking, mtbf).by_formula().goodput, textbook);
    }
}

#[test]
fn a_failure_each_thousand_seconds_keeps_what_was_stored_by_then() {
    let replay = |mode| {
        let job = job(mode, 1000.0).with_interval(Seconds(140.0));
        simulation::replayed(&job, 1, &[Seconds(1000.0)]).goodput
    };
    // 900 s follow the restart: four cycles of 200 s, or six of 150 s whose last is not yet written.
    assert_close(replay(Mode::Blocking), 4.0 * 0.14);
    assert_close(replay(Mode::Async), 5.0 * 0.14);
}

#[test]
fn without_spares_the_job_waits_out_every_repair() {
    let (mtbf, repair) = (Seconds(3.0), Seconds(1.0));
    assert_close(Pool { spares: 0, repair }.waiting(mtbf), 0.25);
    assert_close(Pool { spares: 1, repair }.waiting(mtbf), 0.04);
    // A second spare would win 3.6% of the time, for 4.8% more nodes.
    assert_eq!(Pool::best(mtbf, repair, 20.0).spares, 1);
}

#[test]
fn the_interval_of_a_large_count_is_the_normal_one() {
    let estimate = Estimate::counted(1_000_000, Seconds(1e6), 0.95);
    assert!((1.0 / estimate.low.unwrap().0 - 1.00196).abs() < 1e-5);
    assert!((1.0 / estimate.high.unwrap().0 - 0.99804).abs() < 1e-5);
}

#[test]
fn a_trend_is_told_from_a_cluster_that_grew() {
    let uptime = |start, weight| Uptime { start: Seconds(start), length: Seconds(100.0), weight };
    let direction = |uptimes: &[Uptime], times: &[Seconds]| trend(uptimes, times).unwrap().direction;
    let early = (0..20).map(|index| 5.0 * f64::from(index));
    let times: Vec<_> = early.chain((100..200).map(f64::from)).map(Seconds).collect();
    let reversed: Vec<_> = times.iter().map(|time| Seconds(200.0 - time.0)).collect();
    let even = [uptime(0.0, 1.0), uptime(100.0, 1.0)];
    assert_eq!(direction(&even, &times), Direction::Worsening);
    assert_eq!(direction(&even, &reversed), Direction::Improving);
    assert_eq!(direction(&even, &times[..9]), Direction::TooFewFailures);
    assert_eq!(direction(&[uptime(0.0, 1.0), uptime(100.0, 5.0)], &times), Direction::Steady);
}

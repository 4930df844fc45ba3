//! Published figures, computed from their inputs.

use super::{HOUR, assert_reads, plan};
use crate::support::{Folder, row};

#[test]
fn llama_3_failed_every_three_hours() {
    let llama = plan("--chips 16384 --failures 419 --over 54d");
    assert_reads(&llama, "/mtbf_seconds", HOUR, "3.09");
    assert_reads(&llama, "/young_seconds", 1.0, "1156");
    assert_reads(&llama, "/daly_seconds", 1.0, "1116");
    assert_reads(&llama, "/goodput", 0.01, "87.6");
}

#[test]
fn nebius_ran_26_466_chip_hours_between_failures() {
    let nebius = plan("--chips 1024 --failures 13 --over 336h");
    assert_reads(&nebius, "/mtbf_chip_hours", 1.0, "26466");
    // Tables of the Poisson distribution give 6.922 to 22.230 for a count of 13.
    assert_reads(&nebius, "/mtbf_interval/low_seconds", 336.0 * HOUR / 22.230, "1.000");
    assert_reads(&nebius, "/mtbf_interval/high_chip_hours", 1024.0 * 336.0 / 6.922, "1.000");
}

#[test]
fn a_projection_describes_the_new_size_and_names_the_old() {
    let flags = "--chips 16384 --mtbf 1.8h --scale-to 131072";
    let (projected, direct) = (plan(flags), plan("--chips 131072 --mtbf 13.5m"));
    assert_reads(&projected, "/mtbf_seconds", 60.0, "13.5");
    for key in
        ["mtbf_chip_hours", "young_seconds", "daly_seconds", "checkpoint_chip_hours_per_day", "goodput"]
    {
        assert_eq!(projected[key], direct[key], "{key}");
    }
    let screen = Folder::new().run(&format!("plan reliability {flags}")).exits(0).stdout;
    assert!(row(&screen, "Projected").contains("From 108 min on 16,384 chips"), "{screen}");
}

#[test]
fn aws_spends_a_tenth_of_the_day_saving() {
    let aws = plan("--chips 4000 --mtbf 12h --checkpoint 3m --every 30m");
    assert_reads(&aws, "/checkpoint_seconds_per_day", HOUR, "2.400");
    assert_reads(&aws, "/checkpoint_chip_hours_per_day", 1.0, "9600.0");
}

#[test]
fn young_and_daly_give_their_intervals() {
    for (checkpoint, young, daly) in
        [("3m", "1.10", "1.06"), ("10m", "2.00", "1.89"), ("20m", "2.83", "2.61")]
    {
        let answer = plan(&format!("--chips 1000 --mtbf 12h --checkpoint {checkpoint}"));
        assert_reads(&answer, "/young_seconds", HOUR, young);
        assert_reads(&answer, "/daly_seconds", HOUR, daly);
    }
}

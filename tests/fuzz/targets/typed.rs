//! What people type: quantities, numbers, dates, URLs, the value of each flag, and whole command lines.

use std::fmt::Display;
use std::process::{Command, Stdio};
use std::str::FromStr;
use std::sync::LazyLock;

use roofmark::base::text::table::{DecimalMark, number};
use roofmark::base::text::time;
use roofmark::base::units::{ByteRate, Bytes, Celsius, FlopRate, Hertz, Joules, Seconds, TokenRate, Watts};
use roofmark::measure::inference::Address;

use crate::campaign::Target;
use crate::mutate;
use crate::seeds;
use crate::trial::Trial;

const QUANTITIES: &str = "1GiB|1,5 kB|1.234,5 MB|400 Gb/s|3350 GB/s|989 TFLOPS|2EFLOP/s|1200 token/s|48h|500ms|1e3|\
    700 W|1.2 kW|1830MHz|3.6 MJ|85°C";

fn quantity<T: FromStr<Err: Display> + Display + Copy>(trial: &Trial, size: fn(T) -> f64) -> Option<T> {
    let value = trial.attempts(|| trial.text().parse::<T>())?;
    trial.require((0.0..=f64::MAX).contains(&size(value)), "a quantity is out of range", size(value));
    trial.prints("a quantity", || value.to_string());
    Some(value)
}

/// To the four figures that are printed.
fn quantity_that_reads_back<T: FromStr<Err: Display> + Display + Copy>(
    trial: &Trial,
    size: fn(T) -> f64,
) -> bool {
    let Some(value) = quantity(trial, size) else { return false };
    let read = value.to_string().parse().map(size);
    let is_same = read.is_ok_and(|read| (read - size(value)).abs() <= 1e-3 * size(value));
    trial.require(is_same || size(value) > 1e300, "a quantity does not read back", value);
    true
}

#[test]
fn quantities() {
    fn run(trial: &Trial) -> Option<()> {
        let accepted = [
            quantity_that_reads_back(trial, |Bytes(size)| size as f64),
            quantity_that_reads_back(trial, |ByteRate(size)| size),
            quantity_that_reads_back(trial, |FlopRate(size)| size),
            quantity_that_reads_back(trial, |Seconds(size)| size),
            quantity_that_reads_back(trial, |Watts(size)| size),
            quantity_that_reads_back(trial, |Joules(size)| size),
            quantity(trial, |TokenRate(size)| size).is_some(),
            quantity(trial, |Hertz(size)| size).is_some(),
            quantity(trial, |Celsius(size)| size).is_some(),
        ];
        accepted.contains(&true).then_some(())
    }
    Target { name: "quantities", cases: 500, seeds: seeds::words(QUANTITIES), mutate: mutate::text, run }
        .holds();
}

#[test]
fn numbers_and_dates() {
    fn run(trial: &Trial) -> Option<()> {
        let text = trial.text();
        let figure = trial.attempts(|| number::parse(&text, trial.pick(&[None, Some(DecimalMark::Comma)])));
        if let Some(value) = figure.as_ref().map(|figure| figure.value) {
            let read = number::parse(&format!("{value:e}"), Some(DecimalMark::Point));
            trial.require(read.is_ok_and(|read| read.value == value), "a number does not read back", value);
        }
        time::zone_in_heading(&text);
        let moment = trial.attempts(|| time::parse(&text, time::order_shown(&text)));
        figure.map(drop).or(moment.map(drop))
    }
    let seeds = seeds::words(
        "1.800,5|$1,800.50/h|1 800|(1'800)|1,00,000|1.8E+03 GB/s|2023-05-04T12:30Z|Thu, 4 May 2023 1:30:15 pm UTC+2|\
         13/05/23 24:00|May 4, 2023 12.30|45050.5|1683203400000|2023-05-04 12:00 - 12:30|Time (GMT-05:30)",
    );
    Target { name: "numbers_and_dates", cases: 500, seeds, mutate: mutate::text, run }.holds();
}

/// Nothing is connected to.
#[test]
fn urls() {
    fn run(trial: &Trial) -> Option<()> {
        let address = trial.attempts(|| Address::parse(&trial.text()))?;
        let url = address.url("chat/completions");
        let is_secret = !url.username().is_empty() || url.password().or(url.query()).is_some();
        trial.require(!is_secret, "a URL keeps what may be secret", &url);
        let again = Address::parse(url.as_str()).ok().map(|again| (again.url(""), again.is_this_machine()));
        trial.require(
            again == Some((address.url(""), address.is_this_machine())),
            "a URL does not read back",
            url,
        );
        Some(())
    }
    let seeds = seeds::words(
        "localhost:8000|http://127.0.0.1:8000/v1/models|https://llm.example/a/v2/chat/completions#top|\
         http://[::1]:80/completions|http://user:word@llm.example/?key=1",
    );
    Target { name: "urls", cases: 400, seeds, mutate: mutate::text, run }.holds();
}

/// Each flag's parser, as a command of one argument.
fn parsers_in(command: &clap::Command) -> Vec<clap::Command> {
    let alone = |flag: &clap::Arg| {
        let value = clap::Arg::new("value").value_parser(flag.get_value_parser().clone());
        clap::Command::new("flag").no_binary_name(true).disable_help_flag(true).arg(value)
    };
    let is_parsed = |flag: &&clap::Arg| flag.get_action().takes_values();
    let below = command.get_subcommands().flat_map(parsers_in);
    command.get_arguments().filter(is_parsed).map(alone).chain(below).collect()
}

#[test]
fn flag_values() {
    static PARSERS: LazyLock<Vec<clap::Command>> = LazyLock::new(|| {
        let mut definition = roofmark::cli::definition();
        definition.build();
        parsers_in(&definition)
    });
    fn run(trial: &Trial) -> Option<()> {
        let (text, mut is_accepted) = (trial.text(), false);
        for parser in PARSERS.iter().filter(|_| trial.one_in(4)) {
            let Some(found) = trial.attempts(|| parser.clone().try_get_matches_from(["--", &text])) else {
                continue;
            };
            let time = found.try_get_one::<Seconds>("value").ok().flatten().map(|time| &time.0);
            if let Some(number) = found.try_get_one::<f64>("value").ok().flatten().or(time) {
                trial.require((0.0..=f64::MAX).contains(number), "a flag's value is out of range", number);
                is_accepted = true;
            }
        }
        is_accepted.then_some(())
    }
    let others = "8|128k|4096x2048x1024|16x16x16|1:7|2.5%|p99.9|15.6T|300 billion|2.50/h|€98/h/8chips|250000/node|\
        0.10/kWh|48 months|zero3|bf16|all_reduce_perf|UTC+02:00|lb/MWh|8xh100-sxm";
    let seeds = [QUANTITIES, others].map(seeds::words).concat();
    Target { name: "flag_values", cases: 100, seeds, mutate: mutate::text, run }.holds();
}

/// Values at the ends of their ranges, in any company, for the commands that only calculate.
#[test]
fn command_lines() {
    fn run(trial: &Trial) -> Option<()> {
        let (line, plot) = (trial.text(), trial.beside("plot.svg"));
        let mut command = Command::new(crate::support::BINARY);
        command.args(line.split(' ')).env_remove("CLICOLOR_FORCE").stdin(Stdio::null());
        if !line.starts_with("model") {
            command.arg("--out").arg(&plot);
        }
        let output = command.output().unwrap();
        let [answer, remarks] = [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap());
        trial.require(
            matches!(output.status.code(), Some(0 | 2)),
            "a command crashes",
            format!("{line}: {remarks}"),
        );
        trial.prints("the screen", || answer + &remarks);
        trial.writes_xml("the plot", || std::fs::read_to_string(&plot).unwrap_or_default());
        std::fs::remove_file(plot).ok();
        output.status.success().then_some(())
    }
    let seeds = seeds::own("commands.txt");
    Target { name: "command_lines", cases: 12, seeds, mutate: mutate::command_line, run }.holds();
}

//! `roofmark run --mpi` and `--rendezvous`: one rank of a job.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{anyhow, ensure};

use crate::analysis;
use crate::base::units::ByteRate;
use crate::cli::output::{Output, tell};
use crate::cli::recording::Recording;
use crate::cli::{BAD_INPUT, Exit, choice, node, refuse, values};
use crate::device::host;
use crate::device::host::network::Network;
use crate::domain::benchmark::network::LOOPBACK;
use crate::domain::finding::Code;
use crate::domain::record::{Finding, Host, Record, Severity};
use crate::measure::cluster::{self, Bootstrap, Commission, Ending, Launch};
use crate::measure::runner::Observer;
use crate::report::svg;

/// A launcher ends all ranks when one exits with an error.
const TIME_FOR_RANK_0: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
#[group(id = "cluster")]
#[command(next_help_heading = "Clusters")]
pub struct Args {
    /// Run as one rank of a job started by mpirun or srun, and also measure collectives across nodes
    #[arg(long, group = "bootstrap")]
    mpi: bool,
    /// Like --mpi, for GPUs without MPI, under srun, torchrun or an indexed Job: ranks connect through this shared folder
    #[arg(long, value_name = "DIR", group = "bootstrap")]
    rendezvous: Option<PathBuf>,
    /// The MPI library to load [default: the launcher's]
    #[arg(long, value_name = "FILE", requires = "mpi", conflicts_with = "rendezvous")]
    mpi_library: Option<PathBuf>,
    /// The total bandwidth of one node's NICs, in one direction, as in 3200Gb/s [default: read from sysfs]
    #[arg(long, value_name = "RATE", requires = "bootstrap", value_parser = values::network_rate, allow_hyphen_values = true)]
    network_rate: Option<ByteRate>,
}

impl Observer for Recording<'_> {
    fn tell(&self, news: &str) {
        tell(news);
    }

    fn save(&self, raw: Record) {
        Recording::save(self, raw);
    }
}

impl Args {
    pub fn is_job(&self) -> bool {
        self.mpi || self.rendezvous.is_some()
    }

    fn bootstrap(&self) -> anyhow::Result<Bootstrap> {
        let Some(folder) = &self.rendezvous else {
            // A bare name is the loader's to look up, unless there is such a file here.
            let located = |file: &PathBuf| std::path::absolute(file).ok().filter(|file| file.exists());
            return Ok(Bootstrap::Mpi(
                self.mpi_library.as_ref().map(|file| located(file).unwrap_or(file.clone())),
            ));
        };
        ensure!(folder.to_str().is_some(), "--rendezvous: the folder's name must be valid UTF-8");
        Ok(Bootstrap::Rendezvous(std::path::absolute(folder)?))
    }

    fn with_network(&self, here: Host) -> Host {
        let given = |rate| Network { rate, cards: "--network-rate".into(), ..Network::default() };
        match self.network_rate.map(given).or_else(|| host::network::of(&host::NodeFiles::here())) {
            Some(Network { rate, cards, bad_ports, uncounted_ports, .. }) => {
                Host { network: Some(rate), network_source: Some(cards), bad_ports, uncounted_ports, ..here }
            }
            None => here,
        }
    }
}

pub fn run(args: &super::Args, output: Output) -> anyhow::Result<Exit> {
    // Open MPI gives its ranks a terminal, even where its own output goes to a file.
    console::set_colors_enabled(false);
    let understood = Launch::detect(args.cluster.mpi)
        .and_then(|launch| Ok((launch, args.options()?, args.cluster.bootstrap()?)));
    let (launch, (options, minimums), bootstrap) = understood.inspect_err(|_| leave_to_rank_0(BAD_INPUT))?;
    if options.benchmarks.iter().any(|chosen| chosen.required && chosen.benchmark == LOOPBACK) {
        leave_to_rank_0(BAD_INPUT);
        anyhow::bail!("{LOOPBACK} is for one node; run it without --mpi or --rendezvous");
    }
    let host = args.cluster.with_network(args.host.describe());
    // A file may be missing on one node alone.
    let choice = args.choice.load().map_err(|error| unfit(&launch, &host, error))?;
    let recording =
        (launch.rank == 0).then(|| Recording::start(&args.recording, &host, "job-", analysis::judge));
    let (recording, objection) = match recording.transpose() {
        Ok(recording) => (recording.map(|one| one.held_to(minimums).rented_at(args.price.clone())), None),
        Err(error) => (None, Some(format!("{error:#}"))),
    };
    let discover = |host: &Host| {
        let mut chosen = choice.chosen(host)?;
        if launch.is_first_on_node {
            let devices = choice::devices_of(&chosen.devices);
            let inspection = node::inspect(&choice, args.node.expect_nics, &devices, &chosen.findings);
            // A job holds its nodes' ports against each other instead.
            let own = inspection
                .findings
                .into_iter()
                .filter(|own| own.severity > Severity::Info && own.code != Code::PortDown);
            let ids = Vec::from_iter(devices.iter().map(|device| device.id.clone()));
            chosen.findings.extend(own.map(|own| Finding {
                summary: own.summary.map(|summary| format!("has a fault on its node: {summary}")),
                devices: ids.clone(),
                ..own
            }));
        }
        Ok((chosen.devices, chosen.findings))
    };
    let commission = Commission {
        launch: &launch,
        bootstrap: &bootstrap,
        options: &options,
        workers: &choice.workers,
        host: host.clone(),
        discover: &discover,
        objection: objection.clone(),
    };
    match (cluster::run(&commission, recording.as_ref().map(|one| one as &dyn Observer)), recording) {
        (Ending::Record(record, dismissal), recording) => {
            let recording = recording.ok_or_else(|| anyhow!(objection.unwrap_or_default()));
            let exit =
                recording.and_then(|one| one.finish_with(*record, output, svg::plot_of, args.screen()));
            // The launcher may end this process as soon as the others are let go.
            let status = exit.map_or_else(refuse, |exit| exit as u8);
            dismissal.dismiss(status);
            std::process::exit(status.into())
        }
        (Ending::Refused(why), _) => Err(anyhow!(why)),
        (Ending::Unfit(why), _) => Err(unfit(&launch, &host, anyhow!(why))),
        (Ending::Follower(status, news), _) => {
            tell(&news.unwrap_or_default());
            std::process::exit(status.into())
        }
    }
}

/// All ranks have one command line, so what is wrong with it is said once: in a job, this returns only on
/// rank 0. It reads the arguments itself, since they may not have parsed.
pub fn leave_to_rank_0(status: u8) {
    let arguments: Vec<OsString> = std::env::args_os().collect();
    let has = |flag: &str| arguments.iter().any(|argument| argument.to_string_lossy().starts_with(flag));
    let launch = Launch::detect(has("--mpi")).or_else(|_| Launch::detect(false));
    if (has("--mpi") || has("--rendezvous")) && launch.is_ok_and(|launch| launch.rank > 0) {
        std::thread::sleep(TIME_FOR_RANK_0);
        std::process::exit(status.into());
    }
}

/// The other ranks most likely have the same to say, so they give rank 0 time to say it and have the
/// launcher end them. One that is still there speaks for its node.
fn unfit(launch: &Launch, host: &Host, error: anyhow::Error) -> anyhow::Error {
    if launch.rank == 0 {
        return error;
    }
    std::thread::sleep(TIME_FOR_RANK_0);
    if !launch.is_first_on_node {
        std::process::exit(BAD_INPUT.into());
    }
    error.context(format!("rank {} on {}", launch.rank, host.name))
}

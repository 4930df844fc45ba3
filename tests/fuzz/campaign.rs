//! Feeds a target its seeds and mutations of them, under limits on time and memory.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};
use std::{fs, io, thread};

use fastrand::Rng;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::mutate::Mutation;
use crate::trial::{FILE_NAME, Trial};

/// Only a hang takes this long over one input.
const DEADLINE: Duration = Duration::from_secs(60);
const MOST_MEMORY: u64 = 2 << 30;
const MOST_PARENTS: usize = 200;
const LARGEST_PARENT: usize = 64 << 10;

pub struct Target {
    pub name: &'static str,
    /// The mutations of a plain run.
    pub cases: usize,
    pub seeds: Vec<Vec<u8>>,
    pub mutate: Mutation,
    /// `None` for input that is refused.
    pub run: fn(&Trial) -> Option<()>,
}

#[derive(Clone, Copy)]
struct Campaign {
    length: Duration,
    seed: u64,
}

impl Campaign {
    fn asked_for() -> Option<Self> {
        let text = std::env::var("ROOFMARK_FUZZ").ok()?;
        let mut numbers = text.split(':').map(|part| part.parse().expect("ROOFMARK_FUZZ is SECONDS[:SEED]"));
        let length = Duration::from_secs(numbers.next()?);
        Some(Self {
            length,
            seed: numbers.next().unwrap_or_else(|| jiff::Timestamp::now().as_second() as u64),
        })
    }
}

#[derive(Default)]
struct Tally {
    runs: usize,
    accepted: usize,
    slowest: Duration,
    /// Each kind of fault, with an example and the file that shows it.
    faults: BTreeMap<String, String>,
}

struct Runner {
    target: Target,
    input: PathBuf,
    pulse: Sender<()>,
    tally: Tally,
}

fn folder_of(target: &str) -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("fuzz").join(target)
}

impl Target {
    pub fn holds(self) {
        // An input that ends the process stays in its folder.
        let limit = getrlimit(Resource::Data);
        let current = Some(limit.current.map_or(MOST_MEMORY, |own| own.min(MOST_MEMORY)));
        setrlimit(Resource::Data, Rlimit { current, ..limit }).unwrap();
        let (name, campaign) = (self.name, Campaign::asked_for());
        fs::create_dir_all(folder_of(name)).unwrap();
        let folder = tempfile::Builder::new().prefix("running-").tempdir_in(folder_of(name)).unwrap();
        let (input, (pulse, pulses)) = (folder.path().join(FILE_NAME), mpsc::channel());
        let runner = Runner { target: self, input, pulse, tally: Tally::default() };
        let worker = thread::spawn(move || runner.work(campaign));
        if std::iter::repeat_with(|| pulses.recv_timeout(DEADLINE)).find_map(Result::err)
            == Some(RecvTimeoutError::Timeout)
        {
            panic!("{name} hangs on the input in {}", folder.keep().display());
        }
        let Tally { runs, accepted, slowest, faults } = worker.join().unwrap();
        if let Some(Campaign { seed, .. }) = campaign {
            let line =
                format!("{name}: seed {seed}, {runs} inputs, {accepted} accepted, slowest {slowest:.2?}");
            let _ = writeln!(io::stderr(), "{line}");
        }
        let listed: Vec<String> =
            faults.iter().map(|(fault, example)| format!("{fault}: {example}")).collect();
        assert!(listed.is_empty(), "\n{}", listed.join("\n"));
    }
}

impl Runner {
    fn work(mut self, campaign: Option<Campaign>) -> Tally {
        let (started, mut rng) =
            (Instant::now(), Rng::with_seed(campaign.map_or(1, |campaign| campaign.seed)));
        let seeds = std::mem::take(&mut self.target.seeds);
        if campaign.is_some() {
            self.replay();
        }
        let (mut offspring, mut accepted): (Vec<Vec<u8>>, usize) = (Vec::new(), 0);
        for case in 0.. {
            if campaign.map_or(case >= self.target.cases, |campaign| started.elapsed() >= campaign.length) {
                break;
            }
            // What was accepted is mutated further, which leads far from the seeds.
            let parents = if offspring.is_empty() || rng.u8(..3) > 0 { &seeds } else { &offspring };
            let input = (self.target.mutate)(&parents[rng.usize(..parents.len())], &seeds, &mut rng);
            if self.accepts(&input) && input.len() <= LARGEST_PARENT {
                accepted += 1;
                if offspring.len() == MOST_PARENTS {
                    offspring.swap_remove(rng.usize(..MOST_PARENTS));
                }
                offspring.push(input);
            }
        }
        let is_shallow = campaign.is_none() && accepted * 20 < self.target.cases;
        assert!(!is_shallow, "only {accepted} inputs got past the parser; mend the seeds");
        self.tally
    }

    /// Those that still fail are saved again.
    fn replay(&mut self) {
        let saved = fs::read_dir(folder_of(self.target.name)).unwrap().map(|entry| entry.unwrap().path());
        for path in Vec::from_iter(saved.filter(|path| path.is_file())) {
            let input = fs::read(&path).unwrap();
            fs::remove_file(path).unwrap();
            self.accepts(&input);
        }
    }

    /// Whether it was read, and showed no fault.
    fn accepts(&mut self, input: &[u8]) -> bool {
        self.pulse.send(()).ok();
        fs::write(&self.input, input).unwrap();
        let (started, trial) = (Instant::now(), Trial::new(input, &self.input));
        let is_accepted = trial.survives(|| (self.target.run)(&trial)).flatten().is_some();
        let (faults, tally) = (trial.into_faults(), &mut self.tally);
        tally.runs += 1;
        tally.accepted += usize::from(is_accepted);
        tally.slowest = tally.slowest.max(started.elapsed());
        for (fault, example) in &faults {
            tally.faults.entry(fault.clone()).or_insert_with(|| {
                format!("{example}\n    {}", save(&folder_of(self.target.name), input).display())
            });
        }
        is_accepted && faults.is_empty()
    }
}

fn save(folder: &Path, input: &[u8]) -> PathBuf {
    let mut hasher = DefaultHasher::new();
    input.hash(&mut hasher);
    let path = folder.join(format!("{:08x}", hasher.finish() as u32));
    fs::write(&path, input).unwrap();
    path
}

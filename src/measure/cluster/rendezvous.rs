//! How ranks meet and talk without MPI: through a folder that they all see.
//!
//! Each rank leaves a random token. Rank 0 makes a new folder for the job, and names it beside the
//! tokens that it has read. A rank believes only a notice that has its own token, so whatever an
//! earlier job left behind is ignored.

use std::hash::{BuildHasher, RandomState};
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::folder::Folder;
use super::job_dir::JobDir;
use super::launcher::Launch;
use super::liveness::listed;
use super::watch::{ClusterError, Stop, Watch};
use crate::base::text::name_part;
use crate::base::units::Seconds;

const NOTICE: &str = "notice";

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Notice {
    folder: String,
    tokens: Vec<Option<u64>>,
}

/// Returns once every rank has come. `watch` then has the job's folder.
pub fn meet(parent: &Path, launch: &Launch, watch: &mut Watch, timeout: Seconds) -> Result<Mailbox, Stop> {
    let lobby = Folder(parent.join(format!("roofmark-{}", name_part(&launch.job))));
    let unwritable = |error: std::io::Error| {
        let folder = parent.display();
        Stop::Unfit(format!(
            "--rendezvous: cannot write in {folder} ({error}). Name a folder that all nodes share"
        ))
    };
    std::fs::create_dir_all(&lobby.0).map_err(unwritable)?;
    let job_dir = if launch.rank == 0 {
        let job_dir = JobDir::create(parent).map_err(unwritable)?;
        let welcomed = welcome(&lobby, &job_dir, launch.size, watch, timeout);
        (1..launch.size).for_each(|rank| lobby.remove(&rank.to_string()));
        lobby.remove(NOTICE);
        let _ = std::fs::remove_dir(&lobby.0);
        welcomed.inspect_err(|_| job_dir.remove())?;
        job_dir
    } else {
        let token = RandomState::new().hash_one(std::process::id());
        lobby.put(&launch.rank.to_string(), &token.to_string()).map_err(unwritable)?;
        let notice = watch.until(timeout, || {
            let notice: Notice = serde_json::from_str(&lobby.get(NOTICE)?).ok()?;
            (notice.tokens.get(launch.rank) == Some(&Some(token))).then_some(notice)
        });
        let absent = || {
            format!("rank 0 did not come to {} within {timeout}. Do all nodes share it?", parent.display())
        };
        let job_dir = JobDir(Folder(parent.join(notice.map_err(|error| error.if_late(absent))?.folder)));
        job_dir.inbox().put(&launch.rank.to_string(), "1").map_err(unwritable)?;
        job_dir
    };
    watch.job_dir = Some(job_dir.clone());
    Ok(Mailbox { job_dir, rank: launch.rank, size: launch.size, turn: 0 })
}

fn welcome(
    lobby: &Folder,
    job_dir: &JobDir,
    size: usize,
    watch: &Watch,
    timeout: Seconds,
) -> Result<(), ClusterError> {
    let folder = job_dir.0.0.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let mut notice = Notice { folder, tokens: vec![None; size] };
    let mut absent: Vec<usize> = (1..size).collect();
    let met = watch.until(timeout, || {
        for (rank, _) in job_dir.inbox().by_rank(|_| true) {
            absent.retain(|other| *other != rank);
            job_dir.inbox().remove(&rank.to_string());
        }
        let before = notice.clone();
        for (rank, token) in lobby.by_rank(|rank| absent.binary_search(&rank).is_ok()) {
            notice.tokens[rank] = token.parse().ok();
        }
        if notice != before && lobby.put(NOTICE, &serde_json::json!(notice).to_string()).is_err() {
            notice = before;
        }
        absent.is_empty().then_some(())
    });
    let place = lobby.0.parent().unwrap_or(&lobby.0).display();
    met.map_err(|error| {
        error.if_late(|| {
            format!("{} did not come to {place} within {timeout}. Do all nodes share it?", listed(&absent))
        })
    })
}

pub struct Mailbox {
    job_dir: JobDir,
    rank: usize,
    size: usize,
    turn: u64,
}

impl Mailbox {
    /// Every rank's message on rank 0, and none elsewhere.
    pub fn gather(
        &mut self,
        own: String,
        watch: &Watch,
        timeout: Seconds,
    ) -> Result<Vec<String>, ClusterError> {
        self.turn += 1;
        let (inbox, name) = (self.job_dir.inbox(), |rank: usize| format!("{}-{rank}", self.turn));
        if self.rank > 0 {
            inbox.put(&name(self.rank), &own).map_err(unsent)?;
            return Ok(Vec::new());
        }
        let mut all = vec![None; self.size];
        all[0] = Some(own);
        watch.until(timeout, || {
            for listed in inbox.names().ok()? {
                let rank = listed
                    .strip_prefix(&format!("{}-", self.turn))
                    .and_then(|rank| rank.parse::<usize>().ok());
                if let Some(slot @ None) = rank.and_then(|rank| all.get_mut(rank)) {
                    *slot = inbox.read(&listed).inspect(|_| inbox.remove(&listed));
                }
            }
            all.iter().all(Option::is_some).then_some(())
        })?;
        self.job_dir.outbox().remove(&(self.turn - 1).to_string());
        Ok(all.into_iter().flatten().collect())
    }

    /// Rank 0's answer to the last gathering, on every rank.
    pub fn broadcast(&self, own: String, watch: &Watch, timeout: Seconds) -> Result<String, ClusterError> {
        let (outbox, name) = (self.job_dir.outbox(), self.turn.to_string());
        if self.rank == 0 {
            return outbox.put(&name, &own).map(|()| own).map_err(unsent);
        }
        watch.until(timeout, || outbox.get(&name))
    }
}

fn unsent(error: std::io::Error) -> ClusterError {
    ClusterError::Failed(format!("cannot write in the rendezvous folder: {error}"))
}

//! The job's own folder. Ranks that are stuck in a collective cannot use it to say who is missing,
//! so the alarm and the liveness check go through here.

use std::io;
use std::path::Path;

use super::folder::Folder;
use super::liveness::Answer;

const ALARM: &str = "alarm";
const OVER: &str = "over";
const ANSWERS: &str = "answers";
const TO_FIRST: &str = "to-first";
const FROM_FIRST: &str = "from-first";

#[derive(Clone)]
pub struct JobDir(pub Folder);

impl JobDir {
    /// Under a name that no earlier job has had.
    pub fn create(parent: &Path) -> io::Result<Self> {
        let folder =
            tempfile::Builder::new().prefix(".roofmark-job-").tempdir_in(std::path::absolute(parent)?)?;
        [ANSWERS, TO_FIRST, FROM_FIRST]
            .iter()
            .try_for_each(|name| std::fs::create_dir(folder.path().join(name)))?;
        Ok(Self(Folder(folder.keep())))
    }

    pub fn is_visible(&self) -> bool {
        self.0.names().is_ok()
    }

    /// What the other ranks send to rank 0.
    pub fn inbox(&self) -> Folder {
        self.0.within(TO_FIRST)
    }

    pub fn outbox(&self) -> Folder {
        self.0.within(FROM_FIRST)
    }

    pub fn is_alarmed(&self) -> bool {
        self.0.names().is_ok_and(|names| names.iter().any(|name| name == ALARM))
    }

    /// If this fails, the others' own deadlines end the job.
    pub fn raise_alarm(&self) {
        if !self.is_alarmed() {
            let _ = self.0.put(ALARM, "1");
        }
    }

    pub fn answer(&self, rank: usize, answer: &Answer) {
        let _ =
            serde_json::to_string(answer).map(|json| self.0.within(ANSWERS).put(&rank.to_string(), &json));
    }

    /// Fills the gaps in `answers` with those that have come since.
    pub fn collect(&self, answers: &mut [Option<Answer>]) {
        let is_missing = |rank: usize| answers.get(rank).is_some_and(Option::is_none);
        for (rank, json) in self.0.within(ANSWERS).by_rank(is_missing) {
            answers[rank] = serde_json::from_str(&json).ok();
        }
    }

    /// Says that the record is saved, and with what status the job ends.
    pub fn close(&self, status: u8) {
        let _ = self.0.put(OVER, &status.to_string());
    }

    pub fn closing_status(&self) -> Option<u8> {
        self.0.get(OVER)?.parse().ok()
    }

    pub fn remove(&self) {
        let _ = std::fs::remove_dir_all(&self.0.0);
    }
}

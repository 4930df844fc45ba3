//! A copy from one device's memory to another's.

use serde::{Deserialize, Serialize};

use super::check::{INTEGER_DATA, Span};
use super::{Audit, Footprint, Staged, WORD, Workload, Writing, filled};
use crate::device::backend::pattern::{Fill, Sequence};
use crate::device::backend::{Error, Operation, Place, Result, Route, Session};
use crate::domain::benchmark::Params;
use crate::domain::benchmark::transfer;
use crate::domain::record::Work;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct PeerCase {
    /// Ranks.
    pub from: u32,
    pub to: u32,
    pub words: u64,
}

impl Workload for PeerCase {
    fn params(&self) -> Params {
        Params::Transfer(
            transfer::Kind::P2p,
            transfer::Params { bytes: Some(WORD * self.words), ..Default::default() },
        )
    }

    fn ranks(&self) -> Vec<u32> {
        if self.from == self.to { vec![self.from] } else { vec![self.from, self.to] }
    }

    fn work(&self) -> Work {
        Work { bytes: WORD * self.words, ..Work::default() }
    }

    fn footprint(&self) -> Footprint {
        Footprint::on_device(WORD * self.words)
    }

    fn stage(&self, session: &mut dyn Session) -> Result<Staged> {
        if self.from == self.to {
            return Err(Error::Unsupported("it needs two devices".into()));
        }
        let (data, size) = (Sequence::random(1, 1), WORD * self.words);
        let from = filled(session, Place::Rank(self.from), size, Fill::Sequence(data))?;
        let to = session.allocate(Place::Rank(self.to), size)?;
        let copy = Span::whole("the copy", to, self.words, data).into_output();
        Ok(Staged {
            operation: Operation::Transfer { timed: Route { from, to }, opposing: None, words: self.words },
            rotation: 1,
            data: INTEGER_DATA.into(),
            audit: Audit::new(vec![copy], size, Writing::Together),
        })
    }
}

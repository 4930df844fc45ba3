//! One kernel at many arithmetic intensities, so that measured points trace the roof.

use serde::{Deserialize, Serialize};

use super::check::{INTEGER_DATA, Span};
use super::{Audit, Footprint, Staged, WORD, Workload, Writing, filled};
use crate::base::units::Flops;
use crate::device::backend::pattern::{Fill, Sequence};
use crate::device::backend::{Operation, Place, Result, Session};
use crate::domain::benchmark::Params;
use crate::domain::benchmark::intensity;
use crate::domain::record::Work;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct IntensityCase {
    /// For each word, which is read once and written once.
    pub flops: u32,
    pub words: u64,
}

impl Workload for IntensityCase {
    fn params(&self) -> Params {
        let (bytes, intensity) = (Some(WORD * self.words), Some(f64::from(self.flops) / (WORD * 2).0 as f64));
        Params::Intensity(intensity::Kind::Fp32, intensity::Params { bytes, intensity })
    }

    fn work(&self) -> Work {
        Work { flops: Flops(f64::from(self.flops) * self.words as f64), bytes: WORD * self.words * 2 }
    }

    fn counted(&self) -> f64 {
        self.work().flops.0
    }

    fn footprint(&self) -> Footprint {
        Footprint::on_device(self.work().bytes)
    }

    fn stage(&self, session: &mut dyn Session) -> Result<Staged> {
        let Self { flops, words } = *self;
        let data = Sequence::random(1, 2);
        let input = filled(session, Place::Device, WORD * words, Fill::Sequence(data))?;
        let output = session.allocate(Place::Device, WORD * words)?;
        // With these two values each step adds one, so the result proves how many steps were taken.
        let expected = Sequence { constant: flops.div_ceil(2) as f32, ..data };
        let checked = Span::whole("the output", output, words, expected).into_output();
        Ok(Staged {
            operation: Operation::Intensity { input, output, words, flops, factor: 1.0, term: 1.0 },
            rotation: 1,
            data: INTEGER_DATA.into(),
            audit: Audit::new(vec![checked], WORD * words, Writing::Together),
        })
    }
}

//! A soak's load on one device, as the supervisor requests it from a worker.

use serde::{Deserialize, Serialize};

use crate::base::units::{Bytes, Precision, Seconds};
use crate::device::backend::{DType, DeviceInfo, Error, Op, Result, Session, operand_sizes};
use crate::domain::benchmark::gemm::Shape;
use crate::domain::record::DeviceKind;
use crate::domain::record::journal::Settings;
use crate::measure::bench::{AnyCase, GemmCase, usual_side};

const MOST_COPIES: u64 = 8192;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SoakLoad {
    pub device: String,
    /// The first that the device has is used.
    pub precisions: Vec<Precision>,
    pub shape: Shape,
    /// What the operands' copies may add up to.
    pub memory: Bytes,
    /// The time that the soak has served already.
    pub from: Seconds,
    pub settings: Settings,
}

impl SoakLoad {
    pub fn new(info: &DeviceInfo, settings: &Settings, from: Seconds) -> Self {
        let is_accelerator = info.device.kind == DeviceKind::Accelerator;
        let precisions = match info.device.kind {
            DeviceKind::Cpu => vec![Precision::Fp32],
            _ => vec![Precision::Bf16, Precision::Fp16, Precision::Fp32],
        };
        let usual = || Shape::cube(usual_side(info, info.limits.heats_with.unwrap_or(Precision::Fp32)));
        let capacity = info.limits.memory_capacity;
        let all_memory = match info.limits.heats_with {
            _ if !is_accelerator => Bytes(0),
            // A vendor's library loads its kernels late, and needs room for them.
            Some(_) => capacity / 100 * 96,
            None => capacity,
        };
        Self {
            device: info.device.id.clone(),
            precisions,
            shape: settings.shape.map_or_else(usual, |[m, n, k]| Shape { m, n, k }),
            memory: settings.memory.unwrap_or(all_memory),
            from,
            settings: settings.clone(),
        }
    }

    /// One launch in the widest of its precisions, for limits of time and memory.
    pub fn one_launch(&self) -> AnyCase {
        AnyCase::Gemm(GemmCase::new(Precision::Fp32, self.shape))
    }

    /// With as many copies as the memory holds, and what they take.
    pub fn sized(&self, precision: Precision, output: DType) -> (AnyCase, Bytes) {
        let set =
            operand_sizes(self.shape, precision, output).into_iter().fold(Bytes(0), |sum, size| sum + size);
        let copies = (self.memory.0 / set.0).clamp(1, MOST_COPIES);
        (AnyCase::Gemm(GemmCase { copies, ..GemmCase::new(precision, self.shape) }), set * copies)
    }

    pub(super) fn case(&self, session: &mut dyn Session) -> Result<(AnyCase, Bytes)> {
        for &precision in &self.precisions {
            match session.signature(Op::Gemm { precision, shape: self.shape }) {
                Err(Error::Unsupported(_)) => continue,
                signature => return Ok(self.sized(precision, signature?.output)),
            }
        }
        Err(Error::Unsupported("the device has no GEMM to soak with".into()))
    }
}

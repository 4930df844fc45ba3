//! NeMo 2's lines, and NeMo 1's progress bar with the DLLogger text that may follow it.

use super::fields::{count, figure, step_after, whole};
use super::step::{Format, JobInfo, Reader, Step};
use crate::base::text::time;
use crate::base::units::Precision;
use crate::measure::import::words::{number, pattern};

pub const FORMAT: Format = Format { name: "NeMo", convention: "PaLM" };

#[derive(Default)]
pub struct Nemo {
    is_fp8: bool,
}

impl Reader for Nemo {
    fn read(&mut self, line: &str, info: &mut JobInfo) -> Option<Step> {
        if !pattern!("train_step_timing in s").is_match(line) {
            self.read_settings(line, info);
            return None;
        }
        // The bar rounds to three digits, and DLLogger does not.
        let fields = line.rfind("DLL ").map_or(line, |at| &line[at..]);
        Some(Step {
            number: step_after(fields, "global_step")?,
            seconds: Some(figure(fields, "train_step_timing in s")?),
            stamp: time::first_in(line),
            batch: figure(fields, "global_batch_size"),
            ..Step::default()
        })
    }
}

impl Nemo {
    fn read_settings(&mut self, line: &str, info: &mut JobInfo) {
        if pattern!("processes registered. Starting with").is_match(line) {
            (info.devices, info.has_started) = (count(line, "Starting with"), true);
        }
        // As YAML, or as DLLogger's list of parameters.
        let form = pattern!(
            r"(?:^|[ /])(encoder_seq_length|seq_length|global_batch_size|num_layers|hidden_size|precision|fp8) ?: (\S+)"
        );
        let settings =
            form.captures_iter(line).take_while(|groups| !line[..groups.get_match().start()].ends_with('#'));
        for (_, [name, value]) in settings.map(|groups| groups.extract()) {
            let size = number(value).and_then(whole);
            match name {
                "encoder_seq_length" | "seq_length" => info.seq = size.or(info.seq),
                "global_batch_size" => info.batch = size.or(info.batch),
                "num_layers" => info.layers = size.or(info.layers),
                "hidden_size" => info.hidden = size.or(info.hidden),
                "fp8" if ["true", "hybrid", "e4m3"].contains(&value.to_lowercase().as_str()) => {
                    (self.is_fp8, info.precision) = (true, Some(Precision::Fp8));
                }
                "precision" if self.is_fp8 => {}
                "precision" if value.starts_with("bf16") => info.precision = Some(Precision::Bf16),
                "precision" if value.starts_with("16") => info.precision = Some(Precision::Fp16),
                _ => {}
            }
        }
    }
}

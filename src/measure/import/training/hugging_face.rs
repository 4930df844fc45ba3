//! The Hugging Face Trainer's `trainer_state.json` and its console output. Only the summary of a
//! finished run is timed, so the whole run is one step.

use super::fields::{count, step_after, step_number};
use super::step::{Format, JobInfo, Reader, Step};
use crate::measure::import::words::{number, pattern};

pub const FORMAT: Format = Format { name: "Hugging Face Trainer", convention: "6N" };

#[derive(Default)]
pub struct Trainer {
    is_recognised: bool,
    planned: Option<u64>,
    /// Fewer than planned, if the run was stopped early.
    done: Option<u64>,
    planned_epochs: Option<u32>,
    epoch: Option<f64>,
    /// The steps that were done before the timed ones. Totals of tokens and FLOPs include them.
    resumed_at: u64,
    /// The clock went back, so the run was resumed at a step that is not stated.
    has_lost_count: bool,
    runtime: Option<f64>,
    samples_per_second: Option<f64>,
    tokens: Option<f64>,
    flops: Option<f64>,
}

impl Trainer {
    fn read_progress(&mut self, line: &str) {
        let figure = |text: &str| number(text).and_then(step_number);
        let bar = pattern!(r"\| *([0-9]+)/([0-9]+) \[").captures(line);
        // Evaluation draws bars too, of another length.
        if let Some(bar) = bar.filter(|bar| figure(&bar[2]) == self.planned) {
            self.done = figure(&bar[1]);
        }
        if let Some(groups) = pattern!(r"'train_runtime'.*'epoch': *'?([0-9.]+)").captures(line) {
            self.epoch = number(&groups[1]);
        }
    }

    fn steps(&self) -> Option<u64> {
        let epochs = self.epoch.zip(self.planned_epochs);
        let was_stopped = epochs.is_some_and(|(done, planned)| done + 1.0 <= f64::from(planned));
        self.done.or(self.planned.filter(|_| !was_stopped))
    }
}

impl Reader for Trainer {
    fn read(&mut self, line: &str, info: &mut JobInfo) -> Option<Step> {
        let opening = pattern!(
            "Num Epochs =|Total optimization steps =|Total train batch size|Continuing training from global"
        );
        if opening.is_match(line) {
            self.is_recognised = true;
            self.planned = step_after(line, "Total optimization steps").or(self.planned);
            self.planned_epochs = count(line, "Num Epochs").or(self.planned_epochs);
            self.done = None;
            self.resumed_at = step_after(line, "from global step").unwrap_or(self.resumed_at);
            info.batch = count(line, "accumulation)").or(info.batch);
        }
        if self.planned.is_some() {
            self.read_progress(line);
        }
        let form = pattern!(
            r#"["'](global_step|max_steps|train_runtime|train_samples_per_second|num_input_tokens_seen|total_flos)["']: *'?([0-9][0-9.eE+-]*)"#
        );
        for (_, [name, value]) in form.captures_iter(line).map(|groups| groups.extract()) {
            let figure = number(value).filter(|figure| *figure > 0.0);
            match name {
                "global_step" => self.done = figure.and_then(step_number),
                "max_steps" => {
                    // Other programs' settings have this key too.
                    self.planned =
                        figure.and_then(step_number).filter(|_| self.done.is_some()).or(self.planned);
                    continue;
                }
                "train_runtime" => {
                    self.has_lost_count |= figure < self.runtime && self.resumed_at == 0;
                    self.runtime = figure;
                }
                "train_samples_per_second" => self.samples_per_second = figure,
                "num_input_tokens_seen" => self.tokens = figure,
                _ => self.flops = figure,
            }
            self.is_recognised = true;
        }
        None
    }

    fn finish(&mut self, info: &JobInfo) -> Option<Step> {
        let (runtime, steps) = (self.runtime?, self.steps().filter(|_| !self.has_lost_count)?);
        let timed = steps.checked_sub(self.resumed_at).filter(|timed| *timed > 0)?;
        // The Trainer divides the samples of all planned steps by its time since it started, however many it ran.
        let batch = self.samples_per_second? * runtime / self.planned.unwrap_or(steps) as f64;
        let is_whole = (batch.round() / batch - 1.0).abs() < 0.005;
        Some(Step {
            number: timed,
            seconds: Some(runtime / timed as f64),
            batch: info.batch.map(f64::from).or(Some(if is_whole { batch.round() } else { batch })),
            tokens: self.tokens.map(|tokens| tokens / steps as f64),
            flops: self.flops.map(|flops| flops / steps as f64),
            is_whole_run: true,
            ..Step::default()
        })
    }

    fn why_empty(&self) -> Option<&'static str> {
        self.is_recognised.then_some(match self.samples_per_second.and(self.runtime) {
            None => {
                "has no summary with `train_runtime`, so no throughput can be derived. Give the \
                 trainer_state.json that `trainer.save_state()` writes after training, not a checkpoint's"
            }
            Some(_) if self.has_lost_count => {
                "is of a resumed run, whose `train_runtime` covers only some of its steps. Give the console \
                 output of one start of the Trainer, at log level info"
            }
            Some(_) if self.planned.is_some() => {
                "ends before its planned steps, and does not say at which. Give trainer_state.json, or the console \
                 output with its progress bar"
            }
            Some(_) => {
                "does not say how many steps were run. Give trainer_state.json, or the console output at log \
                 level info"
            }
        })
    }
}

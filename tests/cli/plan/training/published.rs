//! The error against published runs, and that docs/plan.md states it truly.

use roofmark::analysis::planning::assumptions::Assumptions;
use roofmark::analysis::planning::training::{Fixed, Job, Recompute, Request, Software, Source, best};
use roofmark::base::units::{ByteRate, Bytes, Precision};
use roofmark::domain::model::{self, Convention, Model};
use roofmark::domain::spec::{self, Spec};
use serde_json::{Value, json};
use strum::IntoEnumIterator;
use strum::VariantArray;

use crate::support::training_plan;

const MANUAL: &str = include_str!("../../../../docs/plan.md");

struct Published {
    id: String,
    job: Job,
    fixed: Fixed,
    tokens_per_second_per_chip: f64,
    /// Whether it is 16-bit and on a catalog chip, and so counts for the stated accuracy.
    counts: bool,
}

impl Published {
    fn new(run: &Value) -> Self {
        let count = |key: &str| run[key].as_u64();
        let precision = Precision::iter().find(|precision| run["precision"] == precision.name());
        let sheet = sheet(run["chip"].as_str().unwrap());
        let counts = sheet.id.is_some() && precision != Some(Precision::Fp8);
        let fixed = Fixed {
            tp: count("tp"),
            pp: count("pp"),
            cp: count("cp"),
            ep: count("ep"),
            virtual_stages: count("virtual_stages"),
            micro_batch: count("micro_batch"),
            zero: (0..)
                .zip(["none", "zero1", "zero2", "zero3"])
                .find(|(_, name)| run["sharding"] == *name)
                .map(|(stage, _)| stage),
            recompute: Recompute::VARIANTS.iter().copied().find(|kind| run["recompute"] == kind.name()),
        };
        let request = Request {
            seq: count("sequence_length"),
            batch: count("global_batch"),
            fixed,
            ..training_plan::request(
                model(run),
                Source::of_sheet(sheet, precision).unwrap(),
                count("chips").unwrap(),
            )
        };
        let job = request.job(&mut Assumptions::default()).unwrap();
        let tokens_per_second_per_chip = run["tokens_per_s_per_chip"].as_f64().unwrap_or_else(|| {
            1e12 * run["tflops_per_chip"].as_f64().unwrap() / counted_flops(run, &request.model, job.seq)
        });
        Self { id: run["id"].as_str().unwrap().into(), job, fixed, tokens_per_second_per_chip, counts }
    }

    fn planned(&self, software: Software) -> f64 {
        let job = Job { software, ..self.job.clone() };
        let estimate = best(&job, &self.fixed).unwrap();
        assert_eq!(job.fits(&estimate), Some(true), "{} ran, so it fits", self.id);
        job.rate_per_chip(&estimate).0
    }

    fn error(&self, software: Software) -> f64 {
        self.planned(software) / self.tokens_per_second_per_chip - 1.0
    }
}

fn sheet(chip: &str) -> Spec {
    let load = |id| spec::load(id).unwrap();
    match chip {
        "A100 80GB" => load("a100-sxm4-80gb"),
        "H200" => load("h200-sxm"),
        "H100" | "H100 SXM 80GB" => load("h100-sxm"),
        _ => {
            assert!(chip.starts_with("H100 SXM 96GB HBM2e (2.4 TB/s"), "{chip} is new");
            Spec {
                id: None,
                memory: Some(Bytes::gib(96)),
                memory_bandwidth: Some(ByteRate(2.4e12)),
                ..load("h100-sxm")
            }
        }
    }
}

fn model(run: &Value) -> Model {
    let name = run["model"].as_str().unwrap();
    let Some(architecture) = run["architecture"].as_object() else { return model::load(name).unwrap() };
    let mut config = json!({"model_type": "gpt2", "max_position_embeddings": run["sequence_length"]});
    config.as_object_mut().unwrap().extend(architecture.clone());
    model::from_config(name, &config).unwrap()
}

/// What the source counted for a token. `hardware` has attention in full, and the layers' forward pass twice.
fn counted_flops(run: &Value, model: &Model, seq: u64) -> f64 {
    if run["flops_convention"] != "hardware" {
        return model.training_flops_per_token(Convention::Causal, seq).0;
    }
    let head = 6.0 * model.head_parameters() as f64;
    head + (model.training_flops_per_token(Convention::Palm, seq).0 - head) * 4.0 / 3.0
}

fn published() -> Vec<Published> {
    let runs = include_str!("../../../fixtures/published-training-runs.jsonl");
    runs.lines().map(|run| Published::new(&serde_json::from_str(run).unwrap())).collect()
}

/// Holds the errors to the limits, and gives them as the manual words them.
fn summary(errors: &[f64]) -> String {
    let mean = errors.iter().map(|error| error.abs()).sum::<f64>() / errors.len() as f64;
    let worst = errors.iter().map(|error| error.abs()).fold(0.0, f64::max);
    assert!(mean <= 0.1 && worst <= 0.2, "{errors:.3?}");
    format!("{:.1}% on average and {:.1}% at worst", 100.0 * mean, 100.0 * worst)
}

#[track_caller]
fn assert_in_manual(passages: &[String]) {
    let manual = MANUAL.split_whitespace().collect::<Vec<_>>().join(" ");
    let missing: Vec<&str> =
        passages.iter().map(String::as_str).filter(|text| !manual.contains(text)).collect();
    assert!(missing.is_empty(), "docs/plan.md should say:\n{}", missing.join("\n"));
}

#[test]
fn the_manual_has_the_error_of_every_published_run() {
    let runs = published();
    let row = |run: &Published| {
        let (planned, error) = (run.planned(Software::TYPICAL), 100.0 * run.error(Software::TYPICAL));
        let Published { id, job, tokens_per_second_per_chip: rate, .. } = run;
        format!("| {id} | {} | {rate:.1} | {planned:.1} | {error:+.1}% |", job.chips)
    };
    let errors: Vec<f64> =
        runs.iter().filter(|run| run.counts).map(|run| run.error(Software::TYPICAL)).collect();
    assert_in_manual(&runs.iter().map(row).chain([summary(&errors)]).collect::<Vec<_>>());
}

#[test]
fn a_run_that_is_left_out_of_the_fit_is_still_predicted() {
    let mut runs = published();
    runs.retain(|run| run.counts);
    let mut errors_by_choice: Vec<Vec<f64>> = Vec::new();
    for gemm_share in [0.7, 0.75, 0.8, 0.85, 0.9, 0.95, 1.0] {
        for overlap in [0.0, 0.25, 0.5, 0.75] {
            for straggling in [0.0, 0.0025, 0.005, 0.01] {
                let software = Software { gemm_share, overlap, straggling, ..Software::TYPICAL };
                errors_by_choice.push(runs.iter().map(|run| run.error(software)).collect());
            }
        }
    }
    let error_of = |left_out: usize| {
        let misfit =
            |errors: &[f64]| errors.iter().map(|error| error * error).sum::<f64>() - errors[left_out].powi(2);
        errors_by_choice.iter().min_by(|one, other| misfit(one).total_cmp(&misfit(other))).unwrap()[left_out]
    };
    assert_in_manual(&[summary(&(0..runs.len()).map(error_of).collect::<Vec<_>>())]);
}

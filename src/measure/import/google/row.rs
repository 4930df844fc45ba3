//! One result, whose fields have had many names over the suite's releases.

use std::collections::BTreeMap;

use crate::domain::benchmark::collective::Collective;
use crate::domain::benchmark::{BenchmarkId, Family, Span, memory, transfer};
use crate::domain::finding::Code;
use crate::domain::record::{Severity, Statistic};
use crate::measure::import::builder::{Reading, Series, Size};
use crate::measure::import::collective_in;
use crate::measure::import::context::Context;
use crate::measure::import::devices::{Chip, MOST_RANKS};
use crate::measure::import::stream::kernel_kind;
use crate::measure::import::words::{self, brief, number, pattern, times};

const TOOL: &str = "accelerator-microbenchmarks";
const MIB: f64 = (1 << 20) as f64;

/// Figures for one device come first, and the profiler's before the host's clock.
const FLOP_RATES: [&str; 8] = [
    "xprof_tflops_per_device",
    "wall_clock_tflops_per_device",
    "tflops_per_device",
    "tflops_per_sec_per_device_p50",
    "tflops_per_sec_pre_device_p50",
    "tflops_per_sec_pre_chip_p50",
    "tflops_per_sec_p50",
    "tflops_per_sec",
];
const BYTE_RATES: [&str; 8] = [
    "xprof_bandwidth_per_device_gb_s",
    "wall_clock_bandwidth_per_device_gb_s",
    "bandwidth_per_device_gb_s",
    "ici_bandwidth_gbyte_s_p50",
    "ici_bandwidth_gbyte_s",
    "bw_gbyte_sec_p50",
    "achieved_bw (gb/s)_p50",
    "bandwidth_gb_s",
];
const NETWORK_RATES: [&str; 2] = ["dcn_bandwidth_gbyte_s_p50", "dcn_bandwidth_gbyte_s"];

type Figure = (Series, Size, (f64, Statistic));

#[derive(Clone, Default)]
pub struct Row(BTreeMap<String, String>);

impl Row {
    pub fn set(&mut self, name: &str, value: &str) {
        if !value.trim().is_empty() {
            self.0.insert(name.trim().to_lowercase(), value.trim().into());
        }
    }

    pub fn set_if_absent(&mut self, name: &str, value: &str) {
        self.0.entry(name.into()).or_insert_with(|| value.into());
    }

    fn text(&self, names: &[&str]) -> Option<&str> {
        names.iter().find_map(|name| self.0.get(*name)).map(String::as_str)
    }

    fn count(&self, names: &[&str]) -> Option<u32> {
        number(self.text(names)?).map(|count| count as u32)
    }

    fn rate(&self, names: &[&str], unit: f64) -> Option<(f64, Statistic)> {
        names.iter().find_map(|name| {
            let is_median =
                name.ends_with("p50") || name.starts_with("xprof") || name.starts_with("wall_clock");
            let statistic = if is_median { Statistic::Median } else { Statistic::Mean };
            Some((times(self.0.get(*name)?, unit)?, statistic))
        })
    }

    /// From the first of these fields that is there, each with its bytes per unit.
    fn size(&self, fields: &[(&str, f64)]) -> Size {
        let bytes = fields.iter().find_map(|(name, unit)| times(self.0.get(*name)?, *unit));
        bytes.map_or(Size::Unstated, |bytes| Size::Bytes(bytes.round() as u64))
    }

    /// As when a spreadsheet has put thousands marks into the figures.
    fn is_garbled(&self) -> bool {
        let is_whole = |side: &String| side.strip_suffix(".0").unwrap_or(side).parse::<u32>().is_ok();
        let rates = FLOP_RATES.iter().chain(&BYTE_RATES).chain(&NETWORK_RATES);
        !["m", "n", "k"].iter().filter_map(|side| self.0.get(*side)).all(is_whole)
            || rates.filter_map(|name| self.0.get(*name)).any(|rate| rate.parse::<f64>().is_err())
    }

    fn chip(&self) -> Chip {
        match (self.text(&["platform"]), self.text(&["device_kind", "tpu_type", "device_type"])) {
            (Some(platform), _) if platform.eq_ignore_ascii_case("cpu") => Chip::cpu(),
            (_, name) => Chip::named(name.unwrap_or_default(), 0),
        }
    }

    pub fn add(&self, context: &mut Context) -> anyhow::Result<()> {
        let name =
            self.text(&["benchmark", "benchmark_name", "test_name"]).unwrap_or("unnamed").to_lowercase();
        if let Some(status) =
            self.text(&["status"]).filter(|status| pattern!("(?i)fail|error").is_match(status))
        {
            context.tool_error(&format!("{} ended as {}", brief(&name), brief(status)));
            return Ok(());
        }
        if self.is_garbled() {
            context.unreadable_row();
            return Ok(());
        }
        let results = self.results(&name, context)?;
        if results.is_empty() {
            let name = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '_');
            context
                .leave_out(&format!("a row of {}, which has no rate that fits a benchmark id", brief(name)));
        }
        let is_per_device =
            self.0.keys().any(|field| pattern!("_p(?:er|re)_(?:device|chip)").is_match(field));
        for (series, size, (rate, statistic)) in results {
            if self.count(&["device_count"]) > Some(1)
                && !is_per_device
                && series.id.family() != Family::Collective
            {
                let what = "the run had several devices, and its rate may be their sum. Repeat it on one";
                context.remark(Severity::Warn, Code::MayBeASum, what);
            }
            let series = Series {
                tool: TOOL,
                devices: vec![context.device(self.chip())?],
                statistic: Some(statistic),
                ..series
            };
            let time = if statistic == Statistic::Median { "p50_ms" } else { "avg_ms" };
            let seconds = self.text(&[time]).and_then(|time| times(time, 1e-3));
            context.add(series, size, Reading { seconds, ..Reading::of(rate) })?;
        }
        Ok(())
    }

    fn results(&self, name: &str, context: &mut Context) -> anyhow::Result<Vec<Figure>> {
        let of = |id: BenchmarkId| Series { id, ..Series::default() };
        let (collective, bandwidth) = (collective_in(name), self.rate(&BYTE_RATES, 1e9));
        let result = if name.contains("gemm") || name.contains("matmul") {
            // The others spread one product over all devices, with the traffic that this takes.
            let is_local = collective.is_none() && !pattern!("^naive|collective|multilayer").is_match(name);
            let Some(rate) = self.rate(&FLOP_RATES, 1e12).filter(|_| is_local) else { return Ok(Vec::new()) };
            let stated = self.text(&["in_dtype", "lhs_dtype", "dtype"]).and_then(words::precision);
            let sides = ["m", "n", "k"].map(|side| self.count(&[side]).map(u64::from));
            let size =
                if let [Some(m), Some(n), Some(k)] = sides { Size::Shape([m, n, k]) } else { Size::Unstated };
            Some((of(BenchmarkId::Gemm(context.precision(stated)?)), size, rate))
        } else if let Some(collective) = collective {
            return Ok(self.collective(collective, context));
        } else if name.contains("hbm") {
            let kind = self.text(&["op_type"]).map_or(Some(memory::Kind::Copy), kernel_kind);
            let arrays = match kind {
                Some(memory::Kind::Triad | memory::Kind::Add) => 3.0,
                Some(memory::Kind::Read | memory::Kind::Write) => 1.0,
                _ => 2.0,
            };
            let fields = [
                ("data_size_mib", MIB),
                ("tensor_size_gbytes", 1e9 / arrays),
                ("total_bytes_mib", MIB / arrays),
                ("total_bytes_mb", 1e6 / arrays),
            ];
            kind.zip(bandwidth).map(|(kind, rate)| (of(BenchmarkId::Memory(kind)), self.size(&fields), rate))
        } else {
            let letters = name.replace('_', "");
            let routes = [("hosttodevice", transfer::Kind::H2d), ("devicetohost", transfer::Kind::D2h)]
                .into_iter()
                .filter_map(|(words, route)| {
                    let own_field = self.rate(&[&format!("{route}_bw (gib/s)_p50")], 1024.0 * MIB);
                    let rate = own_field.or(bandwidth.filter(|_| letters.contains(words)))?;
                    let concurrent = self.count(&["num_devices"]).filter(|count| *count > 1);
                    let series = Series {
                        concurrent,
                        precedence: concurrent.is_some().into(),
                        ..of(BenchmarkId::Transfer(route))
                    };
                    Some((series, self.size(&[("data_size_mib", MIB)]), rate))
                });
            return Ok(routes.collect());
        };
        Ok(result.into_iter().collect())
    }

    /// The suite's figure is already a bus bandwidth, so it needs no rank count.
    fn collective(&self, kind: Collective, context: &mut Context) -> Vec<Figure> {
        context.settle_benchmark(BenchmarkId::Collective(kind));
        let size = self.size(&[("matrix_size_gbyte", 1e9), ("local_size_mb", 1e6), ("shard_size_mb", 1e6)]);
        let side = self.count(&["matrix_dim"]).map(f64::from);
        let element = self
            .text(&["dtype"])
            .and_then(|name| number(name).or(Some(words::precision(name)?.size_of(1).0 as f64)));
        // Only the releases that name their networks run on a square matrix.
        let size = match (size, side.zip(element)) {
            (Size::Unstated, Some((side, element))) if self.0.contains_key("dcn_size") => {
                Size::Bytes((side * side * element) as u64)
            }
            _ => size,
        };
        let networks = [
            (self.rate(&BYTE_RATES, 1e9), self.count(&["ici_size", "num_devices", "device_count"]), None),
            (self.rate(&NETWORK_RATES, 1e9), self.count(&["dcn_size"]), Some(Span::Nodes)),
        ];
        let mut results = Vec::new();
        for (rate, ranks, span) in networks {
            let Some(rate) = rate else { continue };
            let ranks =
                if span.is_none() { context.ranks(ranks) } else { ranks }.map(|ranks| ranks.min(MOST_RANKS));
            if ranks.is_some_and(|ranks| ranks < 2) {
                context.one_rank();
                continue;
            }
            let (variant, precedence) = (span.map(|_| "between slices".into()), u8::from(span.is_some()));
            let id = BenchmarkId::Collective(kind);
            results.push((Series { id, ranks, span, variant, precedence, ..Series::default() }, size, rate));
        }
        results
    }
}

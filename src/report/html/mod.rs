//! The report as one HTML page that needs no script and no network.
//!
//! A section is a function from the [`ReportData`] to [`blocks`], which are the only source of markup.
//! To add one, write that function in a file of its own and list it in [`page`].

mod bars;
mod blocks;
mod comparison;
mod data;
mod findings;
mod fleet;
mod inference;
mod method;
mod peers;
mod plots;
mod ratios;
mod scaling;
mod soaks;
mod sweeps;
mod training;
mod verdict;

use askama::Template;

use super::svg;
use crate::analysis::compare::Comparison;
use crate::domain::record::Record;
use blocks::Block;
use data::ReportData;

struct Section {
    /// Its anchor.
    id: &'static str,
    title: &'static str,
    /// What it shows and how to read it, for someone who has not run a benchmark.
    lead: &'static str,
    /// A section without any is left out.
    blocks: Vec<Block>,
}

#[derive(Template)]
#[template(path = "page.html")]
struct Page {
    title: String,
    subtitle: String,
    /// The verdict, and what a comparison comes to.
    opening: Vec<Block>,
    sections: Vec<Section>,
    dark_plots: String,
}

/// Without records, the page holds the comparison alone.
pub fn page(records: &[Record], comparison: Option<&Comparison>) -> String {
    let data = ReportData::new(records, comparison);
    let sections = [
        findings::section(&data),
        fleet::section(&data),
        verdict::records(&data),
        training::section(&data),
        inference::section(&data),
        ratios::section(&data),
        plots::rooflines(&data),
        sweeps::section(&data),
        peers::section(&data),
        scaling::section(&data),
        soaks::section(&data),
        plots::energy(&data),
        comparison::section(&data),
        method::section(&data),
    ];
    let page = Page {
        title: data.title(),
        subtitle: data.subtitle(),
        opening: [verdict::banner(&data), comparison::outcome(&data)].into_iter().flatten().collect(),
        sections: sections.into_iter().filter(|section| !section.blocks.is_empty()).collect(),
        dark_plots: svg::dark_styles(),
    };
    let mut html = Block::of(&page).to_string();
    html.retain(|c| c.is_ascii_whitespace() || !svg::is_hidden(c));
    html + "\n"
}

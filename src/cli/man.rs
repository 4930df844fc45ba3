//! `roofmark man`: a man page for each command.

use std::path::{Path, PathBuf};

use anyhow::anyhow;
use clap_mangen::Man;
use serde::Serialize;

use super::output::Output;
use crate::report::text::sanitize;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  roofmark man share/man/man1")]
pub struct Args {
    /// The folder for the pages. It is created if missing, and older pages in it are replaced
    #[arg(value_name = "DIR")]
    folder: PathBuf,
}

#[derive(Serialize)]
struct Answer {
    pages: Vec<PathBuf>,
}

pub fn run(Args { folder }: &Args, interface: clap::Command, output: Output) -> anyhow::Result<()> {
    let mut interface = interface.disable_help_subcommand(true);
    interface.build();
    let pages = std::fs::create_dir_all(folder).and_then(|()| write_pages(&interface, folder));
    let name = folder.display().to_string();
    let pages = pages.map_err(|error| anyhow!("cannot write in {name}: {error}. Name another folder"))?;
    let summary = format!("Wrote {} pages to {}\n", pages.len(), sanitize(&name));
    output.answer(&Answer { pages }, || summary)
}

fn write_pages(command: &clap::Command, folder: &Path) -> std::io::Result<Vec<PathBuf>> {
    let page = Man::new(command.clone()).source(concat!("roofmark ", env!("CARGO_PKG_VERSION")));
    let mut pages = vec![page.generate_to(folder)?];
    for subcommand in command.get_subcommands() {
        pages.extend(write_pages(subcommand, folder)?);
    }
    Ok(pages)
}

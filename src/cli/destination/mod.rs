//! Where a record, its plot and its report are saved. The place is proved writable before any long work.

mod earlier;
mod output_file;

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{bail, ensure};

pub use earlier::Earlier;
pub use output_file::OutputFile;
use output_file::{cannot_write, is_free, numbered_names};

use crate::base::text::input::ends_in;
use crate::base::text::name_part;
use crate::base::units::Bytes;
use crate::device::host;
use crate::domain::record::{self, Record};
use crate::report::Format;

const RESULTS_FOLDER: &str = "results";
const DEFAULT_PLOT: &str = "roofline.svg";

pub struct Destination {
    record: OutputFile,
    /// `None` where the record is thrown away.
    plot: Option<OutputFile>,
    report: Option<OutputFile>,
}

impl Destination {
    /// The file named by `--out`, or else a free `results/<host>-<stem_hint>.json`.
    pub fn for_record(out: Option<&Path>, host: &str, stem_hint: &str) -> anyhow::Result<Self> {
        let record = match out {
            Some(out) => OutputFile::named(&with_host(out, host), "record", record::file::is_record)?,
            None => {
                let name = format!("{}-{}.json", name_part(host), name_part(stem_hint));
                OutputFile::first_free(&Path::new(RESULTS_FOLDER).join(name), None)?
            }
        };
        Self::around(record)
    }

    fn around(record: OutputFile) -> anyhow::Result<Self> {
        let companion = |extension| (!record.is_discarded()).then(|| beside(&record, extension)).transpose();
        Ok(Self { plot: companion("svg")?, report: companion("html")?, record })
    }

    /// The next free name, if a save here would replace a record that has results.
    pub fn alternative(&self) -> Option<anyhow::Result<Self>> {
        self.replaced_results()
            .map(|_| OutputFile::first_free(self.record_path(), None).and_then(Self::around))
    }

    /// Moves a record that has results out of the way of one that has none yet.
    pub fn set_aside(&self) -> anyhow::Result<Option<Earlier>> {
        let earlier = self.replaced_results().map(Earlier::set_aside).transpose();
        earlier.map_err(|error| cannot_write(self.record_path(), &error))
    }

    /// One that cannot be read may have some.
    fn replaced_results(&self) -> Option<&Path> {
        self.record
            .replaced()
            .filter(|path| record::file::read(path).ok().is_none_or(|old| old.has_results()))
    }

    /// Like the other two paths, final after the first save: until then another run may take a default name.
    pub fn record_path(&self) -> &Path {
        self.record.path()
    }

    pub fn plot_path(&self) -> Option<&Path> {
        self.plot.as_ref().map(OutputFile::path)
    }

    pub fn report_path(&self) -> Option<&Path> {
        self.report.as_ref().map(OutputFile::path)
    }

    /// Replaces what was saved before in one step, so that the file is always a whole record.
    pub fn save_record(&self, record: &Record) -> anyhow::Result<()> {
        let (text, largest) = (record::file::to_json(record), record::file::LARGEST);
        ensure!(
            text.len() as u64 <= largest.0,
            "cannot save a record of over {largest}. Make one of fewer devices."
        );
        self.record.save(&text)?;
        for companion in self.plot.iter().chain(&self.report) {
            let extension = companion.path().extension().unwrap_or_default();
            companion.prefer(self.record_path().with_extension(extension));
        }
        Ok(())
    }

    pub fn save_plot(&self, svg: &str) -> anyhow::Result<()> {
        self.save_sealed(self.plot.as_ref(), svg)
    }

    pub fn save_report(&self, html: &str) -> anyhow::Result<()> {
        self.save_sealed(self.report.as_ref(), html)
    }

    fn save_sealed(&self, file: Option<&OutputFile>, text: &str) -> anyhow::Result<()> {
        file.map_or(Ok(()), |file| file.save(&format!("{text}{}", seal(self.record_path(), text))))
    }
}

/// The file for a plot of its own: the one named by `--out`, or else a free `roofline.svg`.
pub fn for_plot(out: Option<&Path>, inputs: &[impl AsRef<Path>]) -> anyhow::Result<OutputFile> {
    let Some(out) = out else { return OutputFile::first_free(Path::new(DEFAULT_PLOT), None) };
    let out = with_host(out, &host::describe().name);
    spare_inputs(&out, inputs, DEFAULT_PLOT)?;
    ensure!(
        ends_in(&out, &["svg"]),
        "the plot is an SVG, and {} does not end in .svg. Give --out a name such as {DEFAULT_PLOT}.",
        out.display()
    );
    OutputFile::named(&out, "plot", |path| Format::Plot.describes(path))
}

/// Refuses an `out` that would replace one of the inputs. `example` is a name that would do.
pub fn spare_inputs(out: &Path, inputs: &[impl AsRef<Path>], example: &str) -> anyhow::Result<()> {
    if let Ok(real) = fs::canonicalize(out)
        && inputs.iter().any(|input| fs::canonicalize(input).is_ok_and(|input| input == real))
    {
        bail!("{} is one of the inputs. Give --out another name, such as {example}.", out.display());
    }
    Ok(())
}

/// The plot or the report of the record that is about to be replaced, or else a free name.
fn beside(record: &OutputFile, extension: &str) -> anyhow::Result<OutputFile> {
    let wanted = record.path().with_extension(extension);
    let replaces_a_record = record.path().is_file();
    let earlier = numbered_names(&wanted)
        .take_while(|name| replaces_a_record && !is_free(name))
        .find(|name| is_sealed_to(record.path(), name));
    match earlier {
        Some(earlier) => OutputFile::replacing(&earlier),
        None => OutputFile::first_free(&wanted, Some(record.path())),
    }
}

const SEAL_START: &str = "<!-- roofmark plot ";

/// A closing comment that ties a file to its record's name. An edited file no longer matches it.
fn seal(record: &Path, text: &str) -> String {
    const FNV_OFFSET: u64 = 0xcbf2_9ce4_8422_2325;
    const FNV_PRIME: u64 = 0x100_0000_01b3;
    let bytes = record.file_name().unwrap_or_default().as_encoded_bytes().iter().chain(text.as_bytes());
    let hash = bytes.fold(FNV_OFFSET, |hash, byte| (hash ^ u64::from(*byte)).wrapping_mul(FNV_PRIME));
    format!("{SEAL_START}{hash:016x} -->\n")
}

fn is_sealed_to(record: &Path, file: &Path) -> bool {
    const LARGEST: Bytes = Bytes::mib(16);
    let mut text = String::new();
    file.is_file()
        && File::open(file).and_then(|file| file.take(LARGEST.0).read_to_string(&mut text)).is_ok()
        && text.rfind(SEAL_START).is_some_and(|start| text[start..] == seal(record, &text[..start]))
}

/// `out` with `{host}` replaced by the host's name.
pub fn with_host(out: &Path, host: &str) -> PathBuf {
    let host = name_part(host);
    out.to_str().map_or_else(|| out.to_owned(), |text| text.replace("{host}", &host).into())
}

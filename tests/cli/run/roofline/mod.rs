//! `roofmark roofline`: its figures, its plot and its refusals.

mod records;

use records::{cpu, gpu_node, memory};
use roofmark::base::units::{Bytes, Flops};
use roofmark::domain::record::{Record, Status, Work, file};
use roofmark::report::svg::roofline_of;
use roofmark::report::terminal::roofline::ridges;
use roxmltree::{Document, Node};
use serde_json::{Value, json};

use crate::support::{Folder, row};

fn folder_with(records: &[(&str, Record)]) -> Folder {
    let folder = Folder::new();
    records.iter().for_each(|(name, record)| folder.write(name, file::to_json(record)));
    folder
}

/// The JSON answer and the plot that it names.
fn draw(folder: &Folder, arguments: &str) -> (Value, String) {
    let answer = folder.run(&format!("roofline {arguments} --json")).exits(0).json();
    let plot = folder.read(answer["plot"].as_str().unwrap());
    (answer, plot)
}

fn answer_for(record: Record) -> (Value, String) {
    draw(&folder_with(&[("run.json", record)]), "run.json")
}

/// The values of `keys` in the first roofline of a precision and basis.
fn figures(answer: &Value, precision: &str, basis: &str, keys: &[&str]) -> Value {
    let mut rooflines = answer["rooflines"].as_array().unwrap().iter();
    let found = rooflines.find(|roofline| roofline["precision"] == precision && roofline["basis"] == basis);
    found.map_or(Value::Null, |roofline| keys.iter().map(|key| roofline[key].clone()).collect())
}

fn texts(svg: &str) -> Vec<String> {
    let document = Document::parse(svg).unwrap();
    let texts = document.descendants().filter(|node| node.has_tag_name("text"));
    texts.map(|node| node.text().unwrap_or_default().to_owned()).collect()
}

fn says(svg: &str, words: &str) -> bool {
    texts(svg).iter().any(|text| text.contains(words))
}

fn number(node: Node, attribute: &str) -> f64 {
    node.attribute(attribute).unwrap().parse().unwrap()
}

/// The centre of the marker whose tooltip starts with `tooltip`.
fn marker(document: &Document, tooltip: &str) -> (f64, f64) {
    let title = document.descendants().find(|node| node.text().is_some_and(|text| text.starts_with(tooltip)));
    let path = title.unwrap().parent().unwrap().attribute("d").unwrap();
    let mut numbers = path[1..].split([' ', 'm']).map(|number| number.parse().unwrap());
    (numbers.next().unwrap(), numbers.next().unwrap())
}

/// Every line lies on the page, and so does upright text, clear of all other text.
fn assert_tidy(svg: &str) {
    const NARROW_LETTER: f64 = 0.42;
    let document = Document::parse(svg).unwrap();
    let (width, height) =
        (number(document.root_element(), "width"), number(document.root_element(), "height"));
    let is_on_page = |x: f64, y: f64| (0.0..=width).contains(&x) && (0.0..=height).contains(&y);
    let mut boxes: Vec<[f64; 4]> = Vec::new();
    for node in document.descendants() {
        if node.has_tag_name("line") {
            assert!(is_on_page(number(node, "x1"), number(node, "y1")), "{node:?}");
            assert!(is_on_page(number(node, "x2"), number(node, "y2")), "{node:?}");
        } else if node.has_tag_name("text") && !node.has_attribute("transform") {
            let (text, size) = (node.text().unwrap(), number(node, "font-size"));
            let length = text.chars().count() as f64 * size * NARROW_LETTER;
            let before_anchor = match node.attribute("text-anchor") {
                Some("middle") => length / 2.0,
                Some("end") => length,
                _ => 0.0,
            };
            let (left, bottom) = (number(node, "x") - before_anchor, number(node, "y"));
            let (right, top) = (left + length, bottom - size);
            assert!(is_on_page(left, top) && is_on_page(right, bottom), "`{text}` is clipped");
            let overlaps =
                |other: &[f64; 4]| left < other[2] && other[0] < right && top < other[3] && other[1] < bottom;
            assert!(!boxes.iter().any(overlaps), "`{text}` covers other text");
            boxes.push([left, top, right, bottom]);
        }
    }
}

#[test]
fn the_h100_has_its_published_ridges() {
    let folder = Folder::new();
    let (answer, plot) = draw(&folder, "h100-sxm");
    assert_eq!(
        figures(&answer, "bf16", "spec", &["peak", "bandwidth", "ridge", "network_ridge"]),
        json!([989.4e12, 3.35e12, 989.4e12 / 3.35e12, 989.4e12 / 450e9])
    );
    for words in
        ["bf16", "fp8", "fp32", "3 of 8 precisions", "295", "2,199", "memory 3.35 TB/s", "network 450 GB/s"]
    {
        assert!(says(&plot, words), "{words}");
    }

    let screen = folder.run("roofline h100-sxm").stdout;
    assert_eq!(row(&screen, "bf16"), "bf16 spec 989.4 TFLOP/s 3.35 TB/s 295 450 GB/s 2,199");
    assert_eq!(answer["plot"], "roofline.svg");
    assert!(screen.ends_with("Plot: roofline-2.svg\n"), "{screen}");
}

#[test]
fn a_cpu_gets_no_invented_bandwidth_and_no_network() {
    let (answer, plot) = answer_for(cpu());
    let keys = ["derived", "peak", "bandwidth", "ridge", "network_ridge"];
    assert_eq!(figures(&answer, "fp32", "spec", &keys), json!([true, 220e9, null, null, null]));
    assert_eq!(figures(&answer, "fp32", "measured", &keys), json!([false, 200e9, 20e9, 10.0, null]));
    assert!(says(&plot, "derived") && !says(&plot, "network"));
    assert_eq!(ridges(&cpu()), "Ridge, measured FLOP/byte: fp64 5, fp32 10\n");
}

#[test]
fn points_lie_where_the_logarithmic_axes_say() {
    let plot = roofline_of(&cpu());
    let document = Document::parse(&plot).unwrap();
    let tick = |label: &str| {
        document.descendants().find(|node| node.has_tag_name("text") && node.text() == Some(label)).unwrap()
    };
    let decade = number(tick("100"), "x") - number(tick("10"), "x");
    let (fp64, fp32) = (marker(&document, "fp64 ridge: 5 "), marker(&document, "fp32 ridge: 10 "));
    assert!((fp32.0 - number(tick("10"), "x")).abs() < 0.2);
    assert!((fp32.0 - fp64.0 - decade * 2f64.log10()).abs() < 0.2);
    assert!((fp64.1 - number(tick("100 GFLOP/s"), "y")).abs() < 6.0);
    assert_eq!(marker(&document, "fp32 GEMM: 200 GFLOP/s at 340 ").1, fp32.1);
    assert_eq!(
        marker(&document, "memory triad: 2.25 GFLOP/s at 0.125 ").0,
        marker(&document, "fp32 intensity").0
    );

    let is_dashed_at = |y: f64| {
        let mut roofs = document.descendants().filter(|node| node.attribute("stroke-width") == Some("2"));
        roofs.any(|roof| (number(roof, "y1") - y).abs() < 0.5 && roof.has_attribute("stroke-dasharray"))
    };
    let doubling = fp64.1 - fp32.1;
    assert!(is_dashed_at(fp32.1 - doubling * 1.1f64.log2()) && !is_dashed_at(fp32.1));
}

#[test]
fn identical_devices_make_one_subject_with_their_median() {
    let (answer, plot) = answer_for(gpu_node());
    assert_eq!(answer["subjects"].as_array().unwrap().len(), 1);
    assert_eq!(
        figures(&answer, "bf16", "measured", &["peak", "ridge", "network_ridge"]),
        json!([750e12, 250.0, 2000.0])
    );
    let matrix_peak = roofmark::domain::spec::load("h100-sxm").unwrap().peak["fp64_tensor"];
    assert_eq!(figures(&answer, "fp64", "spec", &["peak"]), json!([matrix_peak]));
    assert_eq!(figures(&answer, "fp64_tensor", "spec", &["peak"]), Value::Null);
    assert!(says(&plot, "the median of 3"));
}

#[test]
fn a_sheet_is_the_whole_chip_and_a_record_one_of_its_devices() {
    let mut record = gpu_node();
    std::sync::Arc::make_mut(record.devices[0].sheet.as_mut().unwrap()).devices_per_chip = Some(2);
    assert_eq!(
        figures(&answer_for(record).0, "bf16", "spec", &["peak", "bandwidth"]),
        json!([494.7e12, 1.675e12])
    );
    let (answer, _) = draw(&Folder::new(), "mi250x");
    let sheet = roofmark::domain::spec::load("mi250x").unwrap();
    assert_eq!(figures(&answer, "bf16", "spec", &["peak"]), json!([sheet.peak["bf16"]]));
}

#[test]
fn a_record_without_its_sheet_uses_the_spec_beside_each_measurement() {
    let mut record = cpu();
    record.devices[0].sheet = None;
    record.measurements[1].spec = Some(300e9);
    record.measurements[2].spec = Some(25e9);
    assert_eq!(figures(&answer_for(record).0, "fp32", "spec", &["peak", "ridge"]), json!([300e9, 12.0]));
}

#[test]
fn a_cache_result_is_the_bandwidth_only_when_there_is_no_other() {
    let mut record = cpu();
    record.measurements.push(memory("copy", "cpu:0", 80e9, Bytes::mib(127)));
    assert_eq!(figures(&answer_for(record.clone()).0, "fp32", "measured", &["bandwidth"]), json!([20e9]));
    record.measurements.retain(|measurement| measurement.case.bytes() != Some(Bytes::mib(128)));
    let (answer, plot) = answer_for(record);
    assert_eq!(figures(&answer, "fp32", "measured", &["bandwidth"]), json!([80e9]));
    assert!(says(&plot, "last-level cache"));
}

#[test]
fn a_partial_record_shows_what_it_has() {
    for (family, words) in [
        ("gemm", "the measured roofs are flat"),
        ("memory", "memory 20 GB/s"),
        ("intensity", "intensity sweep"),
        ("collective", "No roofline to draw"),
    ] {
        let mut record = cpu();
        record.devices[0].sheet = None;
        for measurement in
            record.measurements.iter_mut().filter(|measurement| measurement.family().to_string() != family)
        {
            measurement.status = Status::WrongResult;
        }
        assert_eq!(ridges(&record), "");
        let (_, plot) = answer_for(record);
        assert!(says(&plot, words), "{family}");
        assert_tidy(&plot);
    }
}

#[test]
fn absurd_figures_never_break_the_plot() {
    for figure in [0.0, -1.0, 1e-300, 1e-6, 1e24, f64::MAX, f64::INFINITY, f64::NAN] {
        for every in [1, 2, 3] {
            let mut record = gpu_node();
            record.devices.truncate(1);
            for measurement in record.measurements.iter_mut().step_by(every) {
                measurement.value = Some(figure);
                if let roofmark::domain::benchmark::Params::Intensity(_, own) = &mut measurement.case.params {
                    own.intensity = Some(figure);
                }
                measurement.work = Some(Work { flops: Flops(figure), bytes: Bytes(every as u64 - 1) });
            }
            let plot = roofline_of(&record);
            assert!(!plot.contains("NaN") && !plot.contains("inf"), "{figure}");
            assert_tidy(&plot);
        }
    }
}

#[test]
fn a_hostile_name_stays_text() {
    let name = format!("<script>&\"\u{1b}[2J\u{0}\u{ffff} {} end", "W".repeat(5000));
    let folder = folder_with(&[("run.json", Record { name: Some(name), ..cpu() })]);
    for sources in ["run.json", "run.json h100-sxm"] {
        let (_, plot) = draw(&folder, sources);
        assert!(says(&plot, "<script>&\"[2J") && says(&plot, "W end") && !plot.contains("<script"));
        assert_tidy(&plot);
        assert!(!folder.run(&format!("roofline {sources}")).stdout.contains('\u{1b}'));
    }
}

#[test]
fn plots_stay_tidy_from_one_chip_to_the_whole_catalog() {
    let folder = folder_with(&[("cpu.json", cpu()), ("node.json", gpu_node()), ("again.json", gpu_node())]);
    let ids: Vec<_> = roofmark::domain::spec::catalog().iter().filter_map(|sheet| sheet.id.clone()).collect();
    let of_records =
        ["cpu.json", "node.json", "cpu.json h100-sxm", "node.json again.json b200"].map(String::from);
    let of_chips =
        [1, 2, 4, ids.len()].into_iter().flat_map(|count| ids.chunks(count)).map(|ids| ids.join(" "));
    for sources in of_chips.chain(of_records) {
        assert_tidy(&draw(&folder, &sources).1);
    }
}

#[test]
fn several_chips_are_drawn_at_shared_precisions_and_listed_at_all() {
    let folder = folder_with(&[("cpu.json", cpu()), ("copy.json", cpu())]);
    let (answer, plot) = draw(&folder, "h100-sxm b200 mi300x");
    assert!(says(&plot, "bf16") && says(&plot, "--precision") && !says(&plot, "tf32"));
    assert_eq!(figures(&answer, "tf32", "spec", &["peak"]), json!([494.7e12]));

    let (answer, plot) = draw(&folder, "h100-sxm b200 mi300x --precision TF32");
    assert!(says(&plot, "tf32") && !says(&plot, "bf16"));
    assert_eq!(answer["rooflines"].as_array().unwrap().len(), 3);

    let five = draw(&folder, "h100-sxm b200 mi300x tpu-v6e gaudi3").1;
    assert_eq!(
        Document::parse(&five)
            .unwrap()
            .descendants()
            .filter(|node| node.has_tag_name("title") && node.text().unwrap().contains(" ridge: "))
            .count(),
        5
    );

    let (answer, _) = draw(&folder, "cpu.json copy.json");
    assert_eq!(answer["subjects"][1]["name"], "Example(R) CPU 8000 @ 2.70GHz (copy.json)");
}

#[test]
fn bad_input_is_refused_with_a_remedy_and_writes_nothing() {
    let folder = folder_with(&[("run.svg", cpu())]);
    for (arguments, words) in [
        ("h100-smx", "`h100-sxm`"),
        ("missing.json", "missing.json does not exist"),
        ("h100-sxm --precision bf61", "Did you mean `bf16`?"),
        ("h100-sxm --out plot.png", "does not end in .svg"),
        ("run.svg --out ./run.svg", "one of the inputs"),
        ("h100-sxm --out run.svg/plot.svg", "is not a folder"),
    ] {
        let error = folder.run(&format!("roofline {arguments}")).refusal();
        assert!(error.contains(words), "{arguments}: {error}");
    }
    assert_eq!(folder.listing("."), ["run.svg"]);
    assert_eq!(file::read(&folder.path("run.svg")).unwrap(), cpu());
}

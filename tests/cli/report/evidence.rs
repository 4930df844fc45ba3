//! The table by device, and the claim against a node that fails.

use roofmark::base::units::{ByteRate, Celsius, Hertz, Watts};
use roofmark::domain::finding::Code;
use roofmark::domain::record::{
    Device, DeviceState, Finding, Measurement, MeasurementVerdict, Nic, PcieLink, Record, Severity, Status,
    Telemetry,
};
use serde_json::json;

use crate::report::{assert_has, faulty_node, page_of, save};
use crate::support::{Folder, assert_says, full_node, row};

/// With its headlines alone, and with serials, sensors and network cards.
fn equipped(mut record: Record) -> Record {
    record.started = Some("2026-03-04T05:06:07+01:00".into());
    record.hosts[0].cpu_model = Some("Xeon 8480C".into());
    let nic = |index| Nic {
        name: format!("mlx5_{index}"),
        model: Some("ConnectX-7".into()),
        pci: Some(format!("0000:{index}a:00.0")),
        state: "ACTIVE".into(),
        rate: Some(ByteRate(50e9)),
        counted: true,
        ..Nic::default()
    };
    record.hosts[0].nics = (0..4).map(nic).collect();
    for (index, device) in record.devices.iter_mut().enumerate() {
        device.pci = Some(format!("0000:{index}b:00.0"));
        device.details.insert(Device::SERIAL.into(), format!("165072300{index}"));
        device.details.insert(Device::VBIOS.into(), "96.00.74.00.01".into());
        let chip_links = Some(vec!["switch".into(); 18]);
        device.state = Some(DeviceState { chip_links, ..DeviceState::default() });
    }
    record.measurements.retain(|result| result.headline && result.id() != "network/loopback".into());
    for result in &mut record.measurements {
        result.telemetry = Some(Telemetry {
            clock: Some(Hertz(1755e6)),
            temperature: Some(Celsius(71.0)),
            power: Some(Watts(696.5)),
            pcie: Some(PcieLink { generation: 5, width: 16 }),
            ..Telemetry::default()
        });
    }
    record
}

fn sound_node() -> Record {
    equipped(full_node::record("node-1", |_| {}))
}

fn folder_with(record: &Record) -> Folder {
    let folder = Folder::new();
    save(&folder, "node.json", record);
    folder
}

/// The screen and the Markdown.
fn report(folder: &Folder, flags: &str) -> (String, String) {
    let screen = folder.run(&format!("report node.json --out node.md {flags}")).exits(0).stdout;
    (screen, folder.read("node.md"))
}

#[track_caller]
fn claim(markdown: &str) -> &str {
    markdown.split_once("```text\n").unwrap().1.split_once("\n```\n").unwrap().0
}

#[test]
fn a_sound_node_has_a_row_for_each_device_and_no_claim() {
    let folder = folder_with(&sound_node());
    let (screen, markdown) = report(&folder, "--price 2.50/h");
    assert_says(&screen, "device bf16 triad clock temp power PCIe links up");
    assert_has(&row(&screen, "cuda:7"), &["742 TFLOP/s", "1,755 MHz 71 °C 696.5 W Gen5 x16 18"]);
    assert!(screen.find("cuda:7 ") < screen.find("benchmark") && !screen.contains("cost:"), "{screen}");
    for text in [markdown, page_of(&folder, "node.json")] {
        assert_has(&text, &["h2d", "Gen5 x16", "1650723007", "96.00.74.00.01", "Xeon 8480C", "400 Gb/s"]);
        assert!(!text.contains("For the provider"));
    }
}

#[test]
fn the_claim_names_the_part_its_siblings_the_floor_the_time_and_the_vendors_tool() {
    let record = equipped(faulty_node("node-1"));
    let folder = folder_with(&record);
    let (markdown, page) = (report(&folder, "").1, page_of(&folder, "node.json"));
    let sheet = record.devices[5].sheet.as_ref().unwrap();
    for words in [
        "When: 2026-03-04 04:06 UTC",
        "Part: cuda:5, NVIDIA H100 80GB HBM3, serial 1650723005, UUID GPU-00000005",
        "bus address 0000:5b:00.0",
        "gave 445.2 TFLOP/s, which is 45% of the specified 989.4 TFLOP/s",
        "7 others (cuda:0, cuda:1, cuda:2, cuda:3, cuda:4, cuda:6, cuda:7) had a median of 742 TFLOP/s",
        "A sound part reaches 573.9 TFLOP/s, or 58% of spec",
        sheet.bands[&"gemm/bf16".into()].evidence.as_ref().unwrap(),
        &format!("Source: [aic] {}", sheet.sources["aic"]),
        "Confirm: dcgmi diag -r 3",
        "Confirm: nvbandwidth -t device_to_device_memcpy_write_ce",
    ] {
        assert_says(claim(&markdown), words);
    }
    assert!(!claim(&markdown).contains("1650723004") && !markdown.contains("Cost:"), "{markdown}");
    let first = page.split("<section").nth(1).unwrap();
    assert_has(first, &["id=\"claim\"", "<pre", "1650723005"]);
}

#[test]
fn a_price_per_chip_or_per_node_gives_the_cost_a_day() {
    let folder = folder_with(&faulty_node("node-1"));
    for (price, rent) in [
        ("$2.50/h", "2.5 USD an hour per chip, the rent of 8 chips is 480 USD a day"),
        ("h100-sxm=$2.50/h", "the rent of 8 chips is 480 USD a day"),
        ("$20/h/node", "20 USD an hour per node, the rent of 1 node is 480 USD a day"),
    ] {
        let (screen, markdown) = report(&folder, &format!("--price {price}"));
        for words in [rent, "40% short of", "192 USD a day, assuming", "1 chip at fault, it is 24 USD a day"]
        {
            assert_says(&screen, words);
            assert_says(claim(&markdown), words);
        }
    }
    for command in ["report node.json", "run"] {
        assert_says(&folder.run(&format!("{command} --price 25000")).refusal(), "2.50/h");
    }
}

#[test]
fn a_run_saves_its_price() {
    let folder = Folder::for_measuring();
    folder.run("run gemm/fp32 --backend cpu --shape 64 --seconds 2ms --price 3/h/node --out x.json").exits(0);
    assert_eq!(folder.json("x.json")["rent"], json!({"hourly": 3.0, "currency": null, "per_node": true}));
}

#[test]
fn a_slow_network_card_goes_by_its_own_name() {
    let mut record = sound_node();
    record.measurements.extend([45e9, 45e9, 45e9, 9e9].into_iter().enumerate().map(|(index, rate)| {
        let case = full_node::case("network/loopback", json!({"nic": format!("mlx5_{index}")}));
        Measurement {
            status: Status::Ok,
            headline: true,
            value: Some(rate),
            spec: Some(50e9),
            ratio: Some(rate / 50e9),
            verdict: Some(if index == 3 { MeasurementVerdict::Fail } else { MeasurementVerdict::Pass }),
            ..Measurement::of(case, &["cuda:0".into(), "cuda:1".into()])
        }
    }));
    for (code, severity, words) in [
        (Code::SlowNic, Severity::Fail, "network card mlx5_3 is slow"),
        (Code::PortErrors, Severity::Warn, "network port mlx5_3 has errors"),
    ] {
        record.findings.push(Finding::new(code, severity, &[], words).about("mlx5_3").summed_up(words));
    }
    record.conclude();
    let folder = folder_with(&record);
    let (screen, markdown) = report(&folder, "");
    assert_says(&screen, "45 GB/s 50 GB/s 0.90 on mlx5_3 9 GB/s 50 GB/s 0.18 fail");
    assert_says(&screen, "machine: network port mlx5_3 has errors; network card mlx5_3 is slow.");
    for words in [
        "Part: network port mlx5_3, ConnectX-7, bus address 0000:3a:00.0",
        "3 others (mlx5_0, mlx5_1, mlx5_2) had a median of 45 GB/s",
        "reaches 32.5 GB/s, or 65% of spec",
        "ib_write_bw -d mlx5_3 -i 1",
    ] {
        assert_says(claim(&markdown), words);
    }
    folder.run("report node.json --out node.prom").exits(0);
    assert_has(&folder.read("node.prom"), &[r#"benchmark="network/loopback",device="mlx5_3""#]);
}

#[test]
fn a_records_text_is_neither_markup_nor_part_of_a_command() {
    let mut record = sound_node();
    record.devices[0].pci = Some("0; echo x".into());
    let message = "x\n```\n</pre><b>";
    record.findings.push(Finding::new(Code::LinksDown, Severity::Fail, &["cuda:0".into()], message));
    record.conclude();
    let folder = folder_with(&record);
    assert_has(claim(&report(&folder, "").1), &["x ``` </pre><b>", "nvlink --status -i BUS_ADDRESS\n"]);
    assert!(!page_of(&folder, "node.json").contains("</pre><b>"));
}

#[test]
fn redacting_leaves_no_serial_and_keeps_the_devices_and_cards() {
    let mut record = equipped(faulty_node("mlx5"));
    record.devices[0].details.insert(Device::SERIAL.into(), "0".into());
    record.findings.push(Finding::new(Code::Xid, Severity::Fail, &[], "Board Serial Number: 1650723099"));
    let folder = folder_with(&record);
    let (json, markdown) = report(&folder, "--redact --json");
    assert!(
        ![&json, &markdown, &page_of(&folder, "node.json --redact")]
            .iter()
            .any(|all| all.contains("16507230"))
    );
    let redacted: Record = serde_json::from_str(&json).unwrap();
    assert_eq!((&redacted.hosts[0].nics, &*redacted.devices[0].id), (&record.hosts[0].nics, "cuda:0"));
}

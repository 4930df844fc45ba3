//! How the NUMA nodes of made-up hosts are judged.

use roofmark::analysis::judge;
use roofmark::base::units::Bytes;
use roofmark::domain::benchmark::{Params, host};
use roofmark::domain::record::{Device, DeviceKind, Measurement, Record, Verdict};

/// Each node's rate and cores, out of 48.
fn judged(kind: host::Kind, nodes: &[(f64, u32)]) -> Record {
    let cpu = Device { id: "cpu:0".into(), kind: DeviceKind::Cpu, ..Device::default() };
    let result = |(node, &(rate, cores)): (u32, &(f64, u32))| {
        let few_cores = (kind == host::Kind::Triad && cores < 36).then_some(true);
        let own =
            host::Params { bytes: Some(Bytes::gib(1)), numa_node: Some(node), cores: Some(cores), few_cores };
        let blank = Measurement::of(Params::Host(kind, own), &["cpu:0".into()]);
        Measurement { headline: true, ..blank.with_samples(vec![rate; 5]) }
    };
    judge(Record {
        measurements: (0..).zip(nodes).map(result).collect(),
        ..Record::new(Vec::new(), vec![cpu])
    })
}

#[test]
fn a_node_that_lacks_a_channel_or_is_slow_to_answer_is_named_and_only_warns() {
    for record in [
        judged(host::Kind::Triad, &[(240e9, 48), (210e9, 48)]),
        judged(host::Kind::Latency, &[(110e-9, 1), (190e-9, 1), (112e-9, 1)]),
    ] {
        let [finding] = &record.findings[..] else { panic!("{:?}", record.findings) };
        assert_eq!((record.verdict, finding.code.to_string().as_str()), (Verdict::Warn, "uneven-host"));
        assert!(finding.message.starts_with("NUMA node 1 has"), "{}", finding.message);
    }
}

#[test]
fn like_nodes_pass_and_unequal_or_few_cores_are_not_compared() {
    for nodes in [[(240e9, 48), (232e9, 48)], [(240e9, 48), (180e9, 40)], [(90e9, 8), (50e9, 8)]] {
        let record = judged(host::Kind::Triad, &nodes);
        assert_eq!((record.verdict, record.findings.len()), (Verdict::Pass, 0), "{nodes:?}");
    }
}

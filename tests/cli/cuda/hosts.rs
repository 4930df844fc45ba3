//! What a record says of the machine around the GPUs.

use roofmark::domain::record::{Device, Host, PcieLink};

use crate::cuda::node::Node;

#[test]
fn the_narrowest_link_on_the_way_to_the_cpu_is_recorded() {
    let uplink = |gpu: &Device| gpu.state.as_ref().unwrap().uplink;
    assert_eq!(uplink(Node::new("h100-sxm").devices("").gpu(0)), None);
    let outcome = Node::new("2xh100-sxm").behind_switches(16.0, 8).devices("");
    assert_eq!(uplink(outcome.gpu(1)), Some(PcieLink { generation: 4, width: 8 }));
    assert_eq!(outcome.gpu(1).details[Device::NUMA_NODE], "0");
}

#[test]
fn the_settings_of_nccl_are_recorded_without_what_may_be_secret() {
    let node = Node::new("h100-sxm").with("NCCL_P2P_DISABLE", "1").with("NCCL_COMM_ID", "10.9.8.7:6543");
    let node = node.with("NCCL_PLUGIN_TOKEN", "424242").with("NCCL_DEBUG_FILE", "/home/ann/log");
    let file = "# NCCL_NET=Socket\nNCCL_P2P_DISABLE=0\nNCCL_ALGO=Ring\n";
    std::fs::write(node.subfolder("").join(".nccl.conf"), file).unwrap();
    let record = node.run("memory/copy --bytes 1MiB --seconds 0.01").record;
    let value = |name: &str| record.hosts[0].environment.get(name).map(String::as_str);
    assert_eq!(["NCCL_P2P_DISABLE", "NCCL_ALGO", "HOME"].map(value), [Some("1"), Some("Ring"), None]);
    let withheld = ["NCCL_COMM_ID", "NCCL_PLUGIN_TOKEN", "NCCL_DEBUG_FILE"];
    assert_eq!(withheld.map(value), [Some(Host::NOT_RECORDED); 3]);
}

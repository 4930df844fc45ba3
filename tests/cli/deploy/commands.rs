//! The commands of the manifests, on smaller nodes and with less work.

use serde_json::{Value, json};

use crate::deploy::pod::{Pod, finish, image};
use crate::deploy::{in_repository, object, pod_of, words};
use crate::support::{Folder, assert_says, items};

const LINKS_DOWN: &str = "nvlinks-down=4@1";

fn shortened(pod: &Pod, more: &str) -> Vec<String> {
    let line = pod.line().into_iter().map(|word| word.replace("=8x", "=2x"));
    line.chain(more.split(' ').chain(["--bytes=64KiB", "--seconds=0.001"]).map(String::from)).collect()
}

#[test]
fn the_job_for_one_node_saves_under_the_node_s_name_and_fails_without_its_cards() {
    let root = image();
    let pod = Pod::of(object("Job", "accept-"), &root, "gpu-01.example.org");
    let mut line = shortened(&pod, "memory/copy");
    let without_cards = pod.run(&line);
    assert!(matches!(without_cards.code, Some(1 | 3)), "{without_cards:#?}");

    line.retain(|word| !word.starts_with("--expect-nics"));
    pod.run(&line).exits(0);
    let record = root.json("results/nodes/gpu-01.example.org.json");
    assert_eq!([&record["hosts"][0]["name"], &record["devices"][1]["host"]], [pod.node; 2]);
    let ran = root.run("fleet results/nodes --hostlist gpu-[01-02] --cordon-list").exits(3);
    assert_eq!(ran.stdout, "gpu-02\n");
}

#[test]
fn the_indexed_job_gives_each_gpu_of_each_pod_a_rank() {
    let root = image();
    let start = |(index, node): (&str, &str)| {
        let pod = Pod::of(object("Job", "collectives-"), &root, node);
        let mut line = shortened(&pod, "--network-rate=800Gb/s");
        line.iter_mut().filter(|word| *word == "collective").for_each(|word| *word += "/all-reduce");
        let mut command = pod.command(&line);
        command.envs([("JOB_COMPLETION_INDEX", index), ("WORLD_SIZE", "4"), ("LOCAL_WORLD_SIZE", "2")]);
        std::thread::spawn(move || finish(command))
    };
    let [first, second] = [("0", "n0"), ("1", "n1")].map(start).map(|pod| pod.join().unwrap().exits(0));
    assert_says(&first.stdout, "jobs/job-1.json");
    assert_eq!(second.stdout, "");
    let cluster = root.json("results/jobs/job-1.json")["cluster"].take();
    let devices = Value::from_iter(items(&cluster["ranks"]).iter().map(|rank| rank["device"].clone()));
    assert_eq!(devices, json!(["n0/cuda:0", "n0/cuda:1", "n1/cuda:0", "n1/cuda:1"]));
    assert_eq!(cluster["launcher"], "an indexed Job");
}

#[test]
fn start_ranks_waits_for_every_rank_and_passes_on_a_failure_and_a_signal() {
    let folder = Folder::new();
    let start = |count: &str, script: &str| {
        let mut command = folder.command(in_repository("deploy/start-ranks").to_str().unwrap());
        command.args(["bash", "-c", script]).env("LOCAL_WORLD_SIZE", count);
        finish(command)
    };
    start("3", "((LOCAL_RANK == 1)) && exit 3; sleep 0.1; touch $LOCAL_RANK").exits(3);
    assert_eq!(folder.listing("."), ["0", "2"]);
    start("1", "trap 'kill $!; sleep 0.1; exit 7' TERM; sleep 20 & sleep 0.2; kill $PPID; wait").exits(7);
    assert_says(&start("0", "true").refusal(), "set LOCAL_WORLD_SIZE");
}

#[test]
fn the_daemon_set_saves_records_that_make_a_fleet_and_its_probe_follows_the_node() {
    let root = image();
    for (node, faults, status) in [("n1", "", 0), ("n2", LINKS_DOWN, 1)] {
        let pod = Pod { faults, ..Pod::of(object("DaemonSet", "inspect"), &root, node) };
        pod.run(&words(&pod.container["readinessProbe"]["exec"]["command"])).exits(status);
        // The second round takes the place of the first.
        for _ in 0..2 {
            pod.run(&pod.line()).exits(99);
        }
    }
    let fleet = root.run("fleet results/inspections --hostlist n[1-2] --json").exits(1).json();
    assert_eq!(json!([fleet["records"], fleet["cordon"], fleet["uncompared"]]), json!([2, ["n2"], []]));
    assert_says(fleet["nodes"][0]["cause"].as_str().unwrap(), "14 of 18 NVLinks up");
}

#[test]
fn node_problem_detector_s_rule_gives_one_short_line_and_its_status() {
    let (root, daemons) = (image(), object("DaemonSet", "node-problem-detector"));
    let installer = Pod { container: &pod_of(daemons)["initContainers"][0], ..Pod::of(daemons, &root, "n1") };
    installer.run(&installer.line()).exits(0);

    let text = object("ConfigMap", "node-problem-detector")["data"]["roofmark.json"].as_str().unwrap();
    let config: Value = serde_json::from_str(text).unwrap();
    let rule = &config["rules"][0];
    assert_eq!(rule["condition"], config["conditions"][0]["type"]);
    let line = [vec![rule["path"].as_str().unwrap().to_owned()], words(&rule["args"])].concat();
    for (faults, status) in [("", 0), (LINKS_DOWN, 1)] {
        let said = Pod { faults, ..Pod::of(daemons, &root, "n1") }.run(&line).exits(status).stdout;
        let room = config["pluginConfig"]["max_output_length"].as_u64().unwrap() as usize;
        assert!(said.lines().count() == 1 && said.trim_end().len() <= room, "{said}");
    }
}

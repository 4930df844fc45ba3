//! The schemas, and what they cannot know: that the parts of the manifests fit together.

use serde_json::Value;

use crate::deploy::{OBJECTS, each, object, pod_of, text_of, validate};
use crate::support::{Folder, assert_says, number};

#[test]
fn each_manifest_is_valid_and_has_what_it_refers_to() {
    let workloads = Vec::from_iter(OBJECTS.iter().filter(|object| pod_of(object).is_object()));
    assert_eq!((OBJECTS.len(), workloads.len()), (9, 4));
    for workload in workloads {
        let (pod, namespace) = (pod_of(workload), &workload["metadata"]["namespace"]);
        let containers = each(&pod["containers"]).chain(each(&pod["initContainers"]));
        for mount in containers.flat_map(|container| each(&container["volumeMounts"])) {
            assert!(each(&pod["volumes"]).any(|volume| volume["name"] == mount["name"]), "{mount}");
        }
        let mut references = vec![("ServiceAccount", &pod["serviceAccountName"])];
        for volume in each(&pod["volumes"]) {
            references.push(("PersistentVolumeClaim", &volume["persistentVolumeClaim"]["claimName"]));
            references.push(("ConfigMap", &volume["configMap"]["name"]));
        }
        for (kind, name) in references.into_iter().filter_map(|(kind, name)| Some((kind, name.as_str()?))) {
            assert_eq!(&object(kind, name)["metadata"]["namespace"], namespace);
        }
        let spec = &workload["spec"];
        assert_eq!(spec["selector"]["matchLabels"], spec["template"]["metadata"]["labels"]);
    }
}

#[test]
fn a_wrong_manifest_is_refused() {
    let folder = Folder::new();
    for (right, wrong, complaint) in [
        ("restartPolicy:", "restartPolice:", "restartPolice"),
        ("value: \"32\"", "value: 32", "32 is not of type"),
        ("batch/v1", "batch/v2", "batch/v2"),
    ] {
        folder.write("wrong.yaml", text_of("deploy/collectives.yaml").replace(right, wrong));
        let output = validate([folder.path("wrong.yaml")]);
        assert!(!output.status.success(), "{wrong}");
        assert_says(&String::from_utf8_lossy(&output.stderr), complaint);
    }
}

#[test]
fn the_indexed_job_has_a_rank_for_each_gpu_and_starts_all_pods_at_once() {
    let job = object("Job", "collectives-");
    let container = &pod_of(job)["containers"][0];
    let variable = |name: &str| -> f64 {
        let found: &Value = each(&container["env"]).find(|variable| variable["name"] == name).unwrap();
        found["value"].as_str().unwrap().parse().unwrap()
    };
    let (pods, gpus) =
        (number(&job["spec"]["completions"]), number(&container["resources"]["limits"]["nvidia.com/gpu"]));
    assert_eq!(job["spec"]["completionMode"], "Indexed");
    assert_eq!(
        [number(&job["spec"]["parallelism"]), variable("LOCAL_WORLD_SIZE"), variable("WORLD_SIZE")],
        [pods, gpus, pods * gpus]
    );
}

#[test]
fn the_image_has_the_libraries_that_the_tests_load() {
    let (recipe, tested) = (text_of("deploy/Containerfile"), text_of("scripts/requirements/nvidia.txt"));
    let pinned = Vec::from_iter(recipe.split_whitespace().filter(|word| word.contains("==")));
    assert_eq!(pinned.len(), 2);
    assert!(pinned.iter().all(|pin| tested.lines().any(|line| line == *pin)), "{pinned:?}");
}

//! However a sweep ends, the limits come back.

use rustix::process::Signal;
use serde_json::json;

use crate::energy::node::{Node, codes};
use crate::support::assert_says;
use crate::support::background::{Background, send, wait_for};

const NEXT_START: &str = "run memory/read --quick --out /dev/null";

/// A sweep that stays at its first lowered limit, since the GPU hangs there.
fn stuck_sweep<'a>(node: &'a Node, faults: &str) -> Background<'a> {
    let line = "energy --seconds 2 --power-limits 400W,300W --timeout 10min --out e.json";
    let sweep = Background::spawn(&node.folder, &mut node.command(faults, line));
    wait_for("a lowered limit", || node.folder.read("stderr").contains("at 400 W").then_some(()));
    sweep
}

const HANGS: &str = "may-set-limit,hang:capped";

fn kill(sweep: Background) {
    send(Signal::KILL, sweep.supervisor());
    assert_eq!(sweep.finish().code, None);
}

#[test]
fn a_live_sweep_is_left_alone_and_sigterm_restores_the_limits() {
    let node = Node::of("2xh100-sxm");
    let sweep = stuck_sweep(&node, HANGS);
    node.run("may-set-limit", "devices").exits(0);
    assert_says(&node.run("may-set-limit", "energy --power-limits 500W").refusal(), "another roofmark");
    assert_eq!((node.limits_set(0), node.saved_limits().len()), (vec![700, 400], 2));
    send(Signal::TERM, sweep.supervisor());
    sweep.finish().exits(3);
    assert_eq!([node.limits_set(0), node.limits_set(1)], [[700, 400, 700]; 2]);
    assert!(
        node.folder.json("e.json")["energy"]["sweep"]["restored"] == true && node.saved_limits().is_empty()
    );
}

#[test]
fn after_a_kill_the_first_start_that_may_restores_the_limit() {
    let node = Node::of("h100-sxm");
    kill(stuck_sweep(&node, HANGS));
    assert!(codes(&node.folder.json("e.json")).contains(&"limit-not-restored"));

    let without_rights = node.run("", NEXT_START).exits(0);
    assert_says(&without_rights.stderr, "could not be put back to 700 W: that needs root");
    assert_eq!((node.limits_set(0), node.saved_limits().len()), (vec![700, 400], 1));

    let with_rights = node.run("may-set-limit", &format!("{NEXT_START} --strict")).exits(0);
    assert_says(&with_rights.stderr, "has been restored to 700 W");
    assert_eq!((node.limits_set(0), node.saved_limits().len()), (vec![700, 400, 700], 0));
}

#[test]
fn the_original_limit_is_the_one_that_was_found_and_not_the_default() {
    let node = Node::of("h100-sxm");
    let ran = node.run("may-set-limit,power-limit=650", "energy --seconds 2 --power-limits 700W,400W --json");
    let record = ran.exits(0).json();
    assert_eq!(codes(&record), ["power-limit"]);
    assert_eq!(record["energy"]["sweep"]["recommendations"][0]["original"]["limit"], 650.0);
    assert_eq!(node.limits_set(0), [650, 700, 400, 650]);
}

#[test]
fn a_saved_limit_that_is_damaged_stale_or_another_machines_sets_nothing() {
    let node = Node::of("h100-sxm");
    kill(stuck_sweep(&node, HANGS));
    let file = node.saved_limits().remove(0);
    let (text, saved) = (node.folder.read(&file), node.folder.json(&file));
    let with = |key: &str, value| {
        let mut changed = saved.clone();
        changed[key] = value;
        changed.to_string()
    };
    for (content, news, stays) in [
        (text[..text.len() / 2].to_owned(), "is damaged", true),
        (String::new(), "is damaged", true),
        (with("original", json!(-5)), "is damaged", true),
        (with("boot", json!({"host": "elsewhere", "id": "other"})), "", true),
        (with("boot", json!({"host": saved["boot"]["host"], "id": "earlier"})), "reset by a reboot", false),
        (with("swept", json!([300])), "set to 400 W by someone else", false),
    ] {
        node.folder.write(&file, content);
        let ran = node.run("may-set-limit", "devices --backend cuda").exits(0);
        assert_says(&ran.stderr, news);
        assert_eq!((ran.stderr.is_empty(), node.folder.path(&file).exists()), (news.is_empty(), stays));
    }
    node.folder.write(&file, "{");
    assert_says(&node.run("may-set-limit", "energy --power-limits 500W").refusal(), "an earlier sweep's");
    assert_eq!(node.limits_set(0), [700, 400]);
}

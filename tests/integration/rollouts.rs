//! New versions reach a running server, and `alsike models` manages them.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::harness::{Workspace, array, assert_mentions, eventually, id, items};
use crate::logs::{BASE, QUICK, SHOP, Shape};

/// A workspace with `N` versions, and their names from the oldest on.
fn with_versions<const N: usize>() -> (Workspace, [String; N]) {
    let workspace = Workspace::new();
    let versions = [(); N].map(|()| workspace.train(BASE, QUICK).succeeds().stdout.trim().into());
    (workspace, versions)
}

fn listed(workspace: &Workspace) -> Vec<String> {
    array(&workspace.models(&["list", "--json"]).json()).iter().map(|entry| id(&entry["version"])).collect()
}

/// Trains a version that the gate refuses.
fn refused_version(workspace: &Workspace) -> String {
    workspace.train("user,item\na,x\nb,y\n", QUICK).fails(&["half"]);
    listed(workspace).remove(0)
}

#[test]
fn a_new_version_is_served_within_five_seconds_unless_reloads_are_off() {
    let (workspace, [first]) = with_versions();
    let pinned = workspace.start(&["serve", "--no-reload"], &[]);
    let server = workspace.serve();
    workspace.train(BASE, QUICK).succeeds();
    let start = Instant::now();
    server.follow(&workspace);
    assert!(start.elapsed() < Duration::from_secs(5));
    assert_eq!(server.get("/model").ok()["version"], workspace.current());
    // Longer than a server takes to look again.
    std::thread::sleep(Duration::from_millis(700));
    pinned.record(json!([{"user_id": "a", "item_id": "z"}]));
    assert_eq!((pinned.version(), items(&pinned.list_for("a"))), (first, vec!["w".into()]));
}

#[test]
fn under_load_each_reply_has_one_version_and_a_truncated_one_is_refused() {
    let workspace = Workspace::trained(&Shape { items: 60, ..SHOP }.csv(), QUICK);
    let server = workspace.serve();
    let request = json!({"requests": vec![json!({"user_id": 1, "num_recommendations": 1000}); 3]});
    let ask = || server.post("/predict/batch", &request).ok();
    let old = ask();
    let roll_out = || {
        workspace.train(SHOP.csv(), &["--plain", "--factors", "24"]).succeeds();
        server.follow(&workspace);
        let new = ask();

        let other = [&["train", "events.csv", "--models", "elsewhere"], QUICK].concat();
        let bad = workspace.run(&other).succeeds().stdout.trim().to_owned();
        std::fs::rename(workspace.path(&format!("elsewhere/{bad}")), workspace.path(&format!("models/{bad}"))).unwrap();
        let file = format!("models/{bad}/item_factors.parquet");
        workspace.write(&file, &workspace.read(&file)[..100]);
        workspace.write("models/next", &bad);
        std::fs::rename(workspace.path("models/next"), workspace.path("models/CURRENT")).unwrap();
        eventually("it is refused", || server.log().contains("item_factors.parquet").then_some(()));
        new
    };
    let (new, replies) = std::thread::scope(|scope| {
        let rollout = scope.spawn(roll_out);
        let mut replies = BTreeSet::from([old.to_string()]);
        while !rollout.is_finished() {
            replies.insert(ask().to_string());
        }
        (rollout.join().unwrap(), replies)
    });
    assert!(items(&new["results"][0]).len() > items(&old["results"][0]).len());
    assert!(replies.is_subset(&BTreeSet::from([old.to_string(), new.to_string()])));
    assert_eq!(ask(), new);
    let metrics = server.metrics();
    assert!(metrics["alsike_failed_reloads_total"] >= 1.0 && metrics["alsike_reloads_total"] == 1.0);

    workspace.train(SHOP.csv(), QUICK).succeeds();
    server.follow(&workspace);
}

#[test]
fn versions_are_listed_shown_and_chosen() {
    let (workspace, [first, second]) = with_versions();
    assert_eq!(listed(&workspace), [second.as_str(), &first]);
    assert_eq!(workspace.models(&["show"]).json(), workspace.manifest());
    assert_eq!(workspace.models(&["show", &first]).json()["version"], first);
    workspace.models(&["use", &first]).succeeds();
    let table = workspace.models(&["list"]).succeeds().stdout;
    assert_mentions(table.lines().find(|line| line.ends_with("in service")).unwrap(), &[&first]);

    workspace.write(&format!("models/{second}/histories.parquet"), "");
    workspace.models(&["use", &second]).fails(&["damaged", "histories.parquet"]);
    for name in ["gone", &format!("../models/{first}")] {
        workspace.models(&["use", name]).fails(&["no version"]);
    }
    assert_eq!(workspace.current(), first);
}

#[test]
fn rollback_passes_over_refused_versions_and_stops_at_the_first() {
    let (workspace, [first]) = with_versions();
    refused_version(&workspace);
    workspace.train(BASE, QUICK).succeeds();
    assert_eq!(workspace.models(&["rollback"]).succeeds().stdout.trim(), first);
    workspace.models(&["rollback"]).fails(&["no version before"]);
    assert_eq!(workspace.current(), first);
}

#[test]
fn rollback_does_not_return_to_a_version_that_was_rolled_back() {
    let (workspace, [good, _]) = with_versions();
    workspace.models(&["rollback"]).succeeds();
    workspace.train(BASE, QUICK).succeeds();
    workspace.models(&["rollback"]).succeeds();
    assert_eq!(workspace.current(), good);
}

#[test]
fn prune_keeps_the_newest_the_one_in_service_and_the_state() {
    let (workspace, [first, second, third, fourth]) = with_versions();
    let refused = refused_version(&workspace);
    workspace.serve().record(json!([{"user_id": "a", "item_id": "z"}]));
    workspace.models(&["use", &first]).succeeds();
    workspace.write("models/notes/today.txt", "not a version");
    assert_eq!(workspace.models(&["prune", "--keep", "2"]).succeeds().stdout.trim(), second);
    assert_eq!(listed(&workspace), [refused.as_str(), &fourth, &third, &first]);
    workspace.models(&["prune", "--keep", "0"]).succeeds();
    assert_eq!(listed(&workspace), [first]);
    assert!(workspace.path("models/notes/today.txt").exists() && !workspace.path(&format!("models/{second}")).exists());
    assert_eq!(workspace.serve().totals("a"), "x=1 y=1 z=1");
}

#[test]
fn prune_does_not_pass_over_a_damaged_version_in_silence() {
    let (workspace, [first, _]) = with_versions();
    workspace.write(&format!("models/{first}/manifest.json"), "{");
    let outcome = workspace.models(&["prune", "--keep", "1"]).succeeds();
    // Its files may hold the histories of deleted users.
    assert_mentions(&(outcome.stdout + &outcome.stderr), &[&first]);
}

#[test]
fn trainers_at_once_each_write_a_whole_version() {
    let workspace = Workspace::new();
    workspace.write("events.csv", SHOP.csv());
    let train = |factors| workspace.run(&["train", "events.csv", "--plain", "--factors", factors]).succeeds().stdout;
    let sizes = ["4", "5", "6", "7"];
    let versions = std::thread::scope(|scope| {
        sizes.map(|factors| scope.spawn(move || train(factors))).map(|trainer| trainer.join().unwrap())
    });
    assert!(versions.iter().any(|version| version.trim() == workspace.current()));
    for (version, factors) in versions.iter().zip(sizes) {
        workspace.models(&["use", version.trim()]).succeeds();
        assert_eq!(workspace.manifest()["settings"]["factors"], factors.parse::<Value>().unwrap());
    }
}

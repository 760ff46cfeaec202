//! What a release stored must open whole in every later one. A fixture is never regenerated.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::harness::{Workspace, array, items, scored};
use crate::logs::BASE;

fn copy(from: &Path, workspace: &Workspace, to: &str) {
    for entry in fs::read_dir(from).unwrap() {
        let path = entry.unwrap().path();
        let to = format!("{to}/{}", path.file_name().unwrap().to_str().unwrap());
        if path.is_dir() { copy(&path, workspace, &to) } else { workspace.write(&to, fs::read(path).unwrap()) }
    }
}

fn opened(fixture: &str) -> Workspace {
    let workspace = Workspace::new();
    copy(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(fixture), &workspace, "models");
    workspace
}

#[track_caller]
fn assert_list(reply: &Value, expected: &[(&str, f64)]) {
    assert_eq!(items(reply), Vec::from_iter(expected.iter().map(|entry| entry.0)));
    for ((_, score), (_, expected)) in scored(array(&reply["recommendations"])).iter().zip(expected) {
        assert!((score - expected).abs() < 1e-3, "{reply}");
    }
}

#[test]
fn format_1_opens_with_embeddings_and_a_put_item() {
    let server = opened("format-1-content").serve();
    assert_list(&server.list_for("a"), &[("put", 0.9998), ("new", 0.8150), ("z", 0.4713), ("w", -0.3993)]);
    assert_list(
        &server.post("/search", &json!({"vector": [1, 0, 0], "num_recommendations": 2})).ok(),
        &[("x", 1.0), ("put", 0.8)],
    );
}

#[test]
fn format_1_opens_with_its_live_state() {
    let server = opened("format-1").serve();
    assert_list(&server.list_for("a"), &[("z", 0.6360), ("v", 0.5069)]);
    assert_list(&server.list_for("new"), &[("z", 0.7694), ("x", 0.4793), ("v", -0.0816)]);
    let changed = json!({
        "item_id": "z", "available": true, "title": "Sock", "price": 4, "colour": "red", "sale": true,
        "added": "2026-01-03T00:00:00Z", "tags": null,
    });
    assert_eq!(server.get("/items/z").ok(), changed);
    assert_eq!(server.get("/items/x").ok()["tags"], json!(["a", "b"]));
    assert_eq!(server.get("/users/b").status, 404);
    let retry = json!({"events": [{"user_id": "new", "item_id": "y", "id": "e1"}]});
    assert_eq!(server.post("/events", &retry).ok()["duplicates"], 1);
}

#[test]
fn format_1_is_retrained_with_its_own_settings() {
    let workspace = opened("format-1");
    let before = workspace.manifest();
    workspace.train(BASE, &["--params", "current", "--force"]).succeeds();
    let after = workspace.manifest();
    assert_eq!([&before["format_version"], &after["format_version"]], [1, 2]);
    for key in ["factors", "alpha", "reg", "neighbours", "trend"] {
        assert_eq!(after["settings"][key], before["settings"][key], "{key}");
    }
    let server = workspace.serve();
    assert_eq!(server.get("/users/b").status, 404);
    assert_eq!(server.list_for("new")["source"], "personal");
}

#[test]
fn format_2_opens_with_order_a_ranker_a_login_and_a_deletion() {
    let server = opened("format-2").serve();
    let list = |user, only_seen, count| {
        server.predict(json!({"user_id": user, "only_seen": only_seen, "num_recommendations": count}))
    };
    assert_list(&list("u0", false, 3), &[("i14", 1.1209), ("i15", 0.9450), ("i12", 0.7823)]);
    assert_list(&list("u0", true, 2), &[("i13", 0.4153), ("i11", -1.7878)]);
    assert_list(&list("u1", false, 3), &[("i21", 1.3349), ("i26", 0.8349), ("i28", 0.8151)]);
    let together = json!({"item_ids": ["i1"], "kind": "together", "num_recommendations": 2});
    assert_list(&server.post("/similar", &together).ok(), &[("i0", 0.1851), ("i2", 0.0817)]);
    assert_eq!(server.get("/users/u1").ok()["history"][0]["types"], json!(["view"]));
    assert_eq!(server.get("/users/u2").status, 404);
}

#[test]
fn an_earlier_state_is_backed_up_and_takes_scenarios_with_nothing_lost() {
    for fixture in ["format-1", "format-2"] {
        let workspace = opened(fixture);
        let lists = || workspace.recommend(&["--all"]);
        let before = (workspace.live_events(), lists());
        assert_eq!(workspace.run(&["scenarios", "list"]).succeeds().stdout, "");
        workspace.run(&["state", "backup", "backup.db"]).succeeds();
        let server = workspace.serve();
        workspace.run(&["scenarios", "save", "home", "{}"]).succeeds();
        crate::harness::eventually("the server has it", || (server.get("/scenarios/home").status == 200).then_some(()));
        assert_eq!((workspace.live_events(), lists()), before, "{fixture}");
        workspace.run(&["state", "restore", "backup.db"]).succeeds();
        assert_eq!((workspace.live_events(), lists()), before, "{fixture}");
    }
}

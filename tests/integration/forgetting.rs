//! A deleted user stays deleted, and their newer events start afresh.

use serde_json::json;

use crate::harness::{Server, Workspace, array, id};
use crate::logs::{BASE, QUICK, TIMED};

#[track_caller]
fn assert_a_is_a_stranger(workspace: &Workspace, server: &Server) {
    server.get("/users/a").fails(404, &[]);
    assert_eq!(server.get("/users").ok()["user_ids"], json!(["b", "c"]));
    let list = server.list_for("a");
    let popular = server.list_for("stranger");
    assert_eq!((&list["source"], &list["recommendations"]), (&popular["source"], &popular["recommendations"]));
    assert!(workspace.recommend(&["--all"]).iter().all(|row| row["user_id"] != "a"));
    assert_eq!(workspace.recommend(&["--user", "a"])[0]["source"], "popular");
}

#[test]
fn through_retraining_a_rollback_and_a_restart() {
    for events in [BASE, TIMED] {
        let workspace = Workspace::trained(events, QUICK);
        let server = workspace.serve();
        server.record(json!([{"user_id": "a", "item_id": "z"}]));
        assert_eq!(server.delete("/users/a").ok(), json!({"user_id": "a", "deleted": true}));
        assert_a_is_a_stranger(&workspace, &server);

        workspace.train(events, QUICK).succeeds();
        assert_eq!((&workspace.manifest()["users"], &workspace.manifest()["pairs"]), (&json!(2), &json!(4)));
        server.follow(&workspace);
        assert_a_is_a_stranger(&workspace, &server);

        workspace.models(&["rollback"]).succeeds();
        server.follow(&workspace);
        assert_a_is_a_stranger(&workspace, &server);
        assert_a_is_a_stranger(&workspace, &workspace.serve());
    }
}

#[test]
fn newer_events_start_afresh() {
    for events in [BASE, TIMED] {
        let workspace = Workspace::trained(events, QUICK);
        let server = workspace.serve();
        server.delete("/users/a").ok();
        server.record(json!([{"user_id": "a", "item_id": "y", "value": 2}]));
        let sent = server.predict(json!({"history": [{"item_id": "y", "value": 2}]}));
        assert_eq!(server.list_for("a")["recommendations"], sent["recommendations"]);
        assert_eq!(workspace.recommend(&["--all", "-n", "1"]).len(), 3);

        let time = id(&array(&server.get("/users/a").ok()["history"])[0]["timestamp"]);
        let row = if events == TIMED { format!("a,y,2,{time}\n") } else { "a,y,2\n".into() };
        for export in [events.into(), format!("{events}{row}")] {
            workspace.train(export, QUICK).succeeds();
            assert_eq!(workspace.serve().totals("a"), "y=2");
        }
        server.follow(&workspace);
        server.delete("/users/a").ok();
        assert_a_is_a_stranger(&workspace, &server);
    }
}

#[test]
fn their_events_leave_the_state_and_a_late_retry_brings_none_back() {
    let workspace = Workspace::trained(BASE, QUICK);
    let server = workspace.serve();
    let retried = json!({"user_id": "a", "item_id": "private-1", "id": "order-1"});
    server.record(json!([retried, {"user_id": "a", "item_id": "private-2"}, {"user_id": "b", "item_id": "kept-3"}]));
    server.delete("/users/a").ok();
    assert_eq!(server.record(json!([retried]))["duplicates"], 1);
    assert_a_is_a_stranger(&workspace, &server);
    assert_eq!(workspace.live_events().len(), 1);
    let bytes = ["models/state.db", "models/state.db-wal"].map(|name| workspace.read(name)).concat();
    let stored = String::from_utf8_lossy(&bytes);
    assert!(stored.contains("kept-3") && !stored.contains("private-"));
}

#[test]
fn before_any_version_knows_them() {
    let workspace = Workspace::trained("user,item\nb,y\nb,z\nc,z\nc,w\n", QUICK);
    workspace.serve().delete("/users/a").ok();
    workspace.train(BASE, QUICK).succeeds();
    assert_a_is_a_stranger(&workspace, &workspace.serve());
}

#[test]
fn in_any_time_zone_and_however_late() {
    let ten_minutes_ago = alsike_state::now() - 600_000;
    for hours in [-11, 2, 14] {
        let local = alsike_tables::time::format(ten_minutes_ago + hours * 3_600_000)[..19].to_owned();
        let events = format!("{TIMED}a,z,1,{local}\n");
        let workspace = Workspace::trained(&events, QUICK);
        let server = workspace.serve();
        server.delete("/users/a").ok();
        let late = [local, format!("{}", ten_minutes_ago), "2020-01-01".into()];
        let late = late.map(|time| json!({"user_id": "a", "item_id": "w", "timestamp": time}));
        assert_eq!(server.record(json!(late)), json!({"accepted": 0, "duplicates": 0, "forgotten": 3}));
        assert_a_is_a_stranger(&workspace, &server);
        workspace.train(&events, QUICK).succeeds();
        assert_a_is_a_stranger(&workspace, &workspace.serve());
    }
}

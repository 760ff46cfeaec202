//! A visitor who logs in.

use serde_json::json;

use crate::harness::{Reply, Server, Workspace};
use crate::logs::{BASE, QUICK};

fn merge(server: &Server, visitor: &str, user: &str) -> Reply {
    server.post(&format!("/users/{user}/merge"), &json!({"from": visitor}))
}

#[test]
fn a_visitors_events_are_the_users_for_good_and_go_when_the_user_does() {
    let log = format!("{BASE}guest,z,1\n");
    let workspace = Workspace::trained(&log, QUICK);
    let server = workspace.serve();
    server.record(json!([{"user_id": "guest", "item_id": "w", "event": "purchase", "timestamp": "2026-01-01T00:00:00Z", "value": 2}]));
    merge(&server, "guest", "a").ok();
    server.record(json!([{"user_id": "guest", "item_id": "x", "event": "view"}]));
    let check = |server: &Server| {
        assert_eq!(server.totals("a"), "w=2 x=1.2 y=1 z=1");
        assert_eq!(server.get("/users/guest").status, 404);
    };
    check(&server);
    check(&workspace.serve());
    workspace.train(&log, QUICK).succeeds();
    server.follow(&workspace);
    check(&server);

    server.delete("/users/a").ok();
    workspace.models(&["rollback"]).succeeds();
    let assert_gone = || {
        server.follow(&workspace);
        assert_eq!(["a", "guest"].map(|user| server.get(&format!("/users/{user}")).status), [404; 2]);
    };
    assert_gone();
    workspace.train(&log, QUICK).succeeds();
    assert_gone();
}

#[test]
fn a_merge_can_be_repeated_or_chained_but_not_redirected() {
    let server = Workspace::trained(BASE, QUICK).serve();
    merge(&server, "c", "b").ok();
    merge(&server, "c", "b").ok();
    merge(&server, "c", "a").fails(409, &["another user"]);
    merge(&server, "b", "c").ok();
    merge(&server, "b", "new").ok();
    server.record(json!([{"user_id": "c", "item_id": "x"}]));
    assert_eq!(server.totals("new"), "w=1 x=1 y=1 z=2");
    assert_eq!(server.list_for("new")["source"], "personal");
    merge(&server, "", "a").fails(422, &["from"]);
}

#[test]
fn a_backup_holds_merges() {
    let workspace = Workspace::trained(BASE, QUICK);
    merge(&workspace.serve(), "c", "a").ok();
    workspace.run(&["state", "backup", "saved.db"]).succeeds();
    workspace.run(&["state", "restore", "saved.db", "--state", "other.db"]).succeeds();
    assert_eq!(workspace.start(&["serve", "--state", "other.db"], &[]).totals("a"), "w=1 x=1 y=1 z=1");
}

//! An event counts once and is never lost, through training, rollbacks and pruning.

use serde_json::{Value, json};

use crate::harness::{Workspace, id};
use crate::logs::{BASE, QUICK, TIMED};

/// Posts `event` for the user a, trains twice on `export`, and rolls back twice.
#[track_caller]
fn assert_throughout(first: &str, event: Value, export: &str, totals: &str) {
    let workspace = Workspace::trained(first, QUICK);
    let server = workspace.serve();
    server.record(json!([event]));
    assert_eq!(server.totals("a"), totals, "at once");
    for _ in 0..2 {
        workspace.train(export, QUICK).succeeds();
        assert_eq!(workspace.serve().totals("a"), totals, "after training");
    }
    server.follow(&workspace);
    assert_eq!(server.totals("a"), totals, "after a reload");
    for _ in 0..2 {
        workspace.models(&["rollback"]).succeeds();
        assert_eq!(workspace.serve().totals("a"), totals, "after a rollback");
    }
}

fn event(item: &str, timestamp: &str) -> Value {
    json!({"user_id": "a", "item_id": item, "timestamp": timestamp})
}

#[test]
fn with_no_times() {
    for export in [BASE.into(), format!("{BASE}a,z,1\n")] {
        assert_throughout(BASE, json!({"user_id": "a", "item_id": "z"}), &export, "x=1 y=1 z=1");
    }
}

#[test]
fn with_an_export_that_holds_it_to_the_second() {
    let export = format!("{TIMED}a,x,1,2024-02-01 10:00:00\n");
    assert_throughout(TIMED, event("x", "2024-02-01T10:00:00.750Z"), &export, "x=2 y=1");
}

#[test]
fn with_an_export_that_holds_its_pair_but_ends_before_it() {
    for export in [TIMED.into(), format!("{TIMED}c,y,1,2099-01-01\n")] {
        assert_throughout(TIMED, event("x", "2024-02-01T10:00:00Z"), &export, "x=2 y=1");
    }
}

#[test]
fn with_an_export_that_reaches_its_time_but_lacks_its_pair() {
    let export = format!("{TIMED}c,y,1,2024-03-01\n");
    assert_throughout(TIMED, event("z", "2024-02-01T10:00:00Z"), &export, "x=1 y=1 z=1");
}

#[test]
fn with_an_export_that_reaches_its_time_but_holds_its_pair_only_long_before() {
    let export = format!("{TIMED}c,y,1,2024-03-01\n");
    assert_throughout(TIMED, event("x", "2024-02-01T10:00:00Z"), &export, "x=2 y=1");
}

#[test]
fn with_an_export_that_gives_it_only_a_date() {
    let export = format!("{TIMED}a,x,1,2024-02-01\nc,y,1,2024-02-02\n");
    assert_throughout(TIMED, event("x", "2024-02-01T23:00:00Z"), &export, "x=2 y=1");
}

#[test]
fn training_without_the_state_is_refused() {
    let workspace = Workspace::trained(BASE, QUICK);
    workspace.serve().record(json!([{"user_id": "a", "item_id": "z"}]));
    workspace.train(BASE, QUICK).succeeds();
    workspace.train(BASE, &[QUICK, &["--state", "typo.db"]].concat()).fails(&["--state", "--force"]);
}

#[test]
fn with_a_stray_date_that_the_export_holds() {
    let export = format!("{TIMED}a,z,1,2099-01-01\n");
    assert_throughout(TIMED, event("z", "2099-01-01T00:00:00Z"), &export, "x=1 y=1 z=1");
}

#[test]
fn with_the_states_own_export_among_the_files() {
    let workspace = Workspace::trained(TIMED, QUICK);
    workspace.serve().record(json!([
        {"user_id": "a", "item_id": "x", "id": "first"},
        {"user_id": "a", "item_id": "z", "value": 3},
    ]));
    workspace.write("live.jsonl", workspace.run(&["state", "export"]).succeeds().stdout);
    workspace.run(&[&["train", "events.csv", "live.jsonl"], QUICK].concat()).succeeds();
    assert_eq!(workspace.serve().totals("a"), "x=2 y=1 z=3");
}

#[test]
fn event_types_weigh_the_same_live_and_in_training() {
    let workspace = Workspace::new();
    let events = "user,item,event\na,x,view\na,y,purchase\nb,y,view\nb,z,view\nc,z,purchase\nc,w,view\n";
    let flags = ["--event-weight", "purchase=7"];
    workspace.train(events, &flags).succeeds();
    let server = workspace.serve();
    server.record(json!([
        {"user_id": "d", "item_id": "x", "event": "Purchase", "value": 2},
        {"user_id": "d", "item_id": "y", "event": "refund"},
        {"user_id": "d", "item_id": "z"},
    ]));
    assert_eq!(server.totals("d"), "x=14 y=-5 z=1");
    workspace.train(events, &flags).succeeds();
    assert_eq!(workspace.serve().totals("d"), "x=14 y=-5 z=1");
}

#[test]
fn absorbed_events_leave_memory_and_only_they_are_pruned() {
    let workspace = Workspace::trained(TIMED, QUICK);
    let server = workspace.serve();
    let prune = |before| workspace.run(&["state", "prune", "--events-before", before]);
    server.record(json!([event("z", "2024-02-01T00:00:00Z")]));
    assert!(server.metrics()["alsike_live_bytes"] > 0.0);
    prune("2099-01-01").fails(&["train"]);

    workspace.train(TIMED, QUICK).succeeds();
    server.follow(&workspace);
    assert_eq!(server.metrics()["alsike_live_bytes"], 0.0);
    server.record(json!([event("w", "2024-02-02T00:00:00Z")]));
    let stored = || Vec::from_iter(workspace.live_events().iter().map(|event| id(&event["item_id"])));
    prune("2020-01-01").succeeds();
    assert_eq!(stored(), ["z", "w"]);
    prune("2099-01-01").succeeds();
    assert_eq!(stored(), ["w"]);
    assert_eq!(workspace.serve().totals("a"), "w=1 x=1 y=1 z=1");
    workspace.train(format!("{TIMED}a,z,1,2024-02-01\n"), QUICK).succeeds();
    assert_eq!(workspace.serve().totals("a"), "w=1 x=1 y=1 z=1");
}

/// Posts `events` over ratings from 1 to 5, in which a gave x a 4 and y a 2.
#[track_caller]
fn assert_ratings(events: Value, totals: &str) {
    let ratings = "user,item,rating,timestamp\na,x,4,2024-01-01\na,y,2,2024-01-02\nb,y,5,2024-01-03\n\
        b,z,1,2024-01-04\nc,z,4,2024-01-05\nc,w,3,2024-01-06\n";
    for flags in [&[][..], &["--explicit"]] {
        let workspace = Workspace::trained(ratings, flags);
        let server = workspace.serve();
        let off_scale = json!({"events": [{"user_id": "a", "item_id": "x", "value": 6}]});
        server.post("/events", &off_scale).fails(422, &["1..5"]);
        let misnamed = json!({"events": [{"user_id": "a", "item_id": "x", "rating": 1}]});
        server.post("/events", &misnamed).fails(422, &["`value`"]);
        server.record(events.clone());
        assert_eq!(server.totals("a"), totals, "at once");
        workspace.train(ratings, flags).succeeds();
        assert_eq!(workspace.serve().totals("a"), totals, "after training");
    }
}

#[test]
fn the_latest_rating_stands() {
    let events = json!([
        {"user_id": "a", "item_id": "x", "value": 1},
        {"user_id": "a", "item_id": "y", "value": 5, "timestamp": "2023-01-01T00:00:00Z"},
        {"user_id": "a", "item_id": "z"},
        {"user_id": "a", "item_id": "w", "event": "dislike"},
    ]);
    assert_ratings(events, "w=1 x=1 y=2 z=5");
}

#[test]
fn of_two_ratings_in_one_batch_the_last_stands() {
    let rating = |value: u8| json!({"user_id": "a", "item_id": "z", "value": value});
    assert_ratings(json!([rating(5), rating(1)]), "x=4 y=2 z=1");
}

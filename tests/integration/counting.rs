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
    workspace.train(BASE, &[QUICK, &["--state", "typo.db"]].concat()).fails(&["--state", "state accept"]);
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
    workspace.models(&["rollback"]).fails(&["pruned", "--force"]);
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

/// The totals of the user a, who bought x long ago, after posting `events` and training on the log with `rows` added.
#[track_caller]
fn totals_with(events: Value, rows: &str) -> String {
    let log = "user,item,event,timestamp\na,x,purchase,2020-01-01T08:00:00Z\nb,x,view,2020-01-01T08:00:00Z\n";
    let flags = [QUICK, &["--event-weight", "purchase=10"]].concat();
    let workspace = Workspace::trained(log, &flags);
    workspace.serve().record(events);
    workspace.train(format!("{log}{rows}"), &flags).succeeds();
    workspace.serve().totals("a")
}

fn purchase(timestamp: &str) -> Value {
    json!({"user_id": "a", "item_id": "x", "event": "purchase", "timestamp": timestamp})
}

#[test]
fn a_row_is_the_copy_of_one_event_of_its_type() {
    let once = json!([purchase("2024-02-01T10:00:00Z")]);
    assert_eq!(totals_with(once, "a,x,view,2024-02-01T10:00:00Z\n"), "x=21");
    let twice = json!([purchase("2024-02-01T10:00:00Z"), purchase("2024-02-01T10:00:05Z")]);
    assert_eq!(totals_with(twice, "a,x,purchase,2024-02-01T10:00:05Z\n"), "x=30");
}

#[test]
fn a_row_with_a_zone_is_no_copy_of_an_event_an_hour_later() {
    let event = || json!([purchase("2024-02-01T10:00:00Z")]);
    assert_eq!(totals_with(event(), "a,x,purchase,2024-02-01T09:00:00Z\nb,x,view,2024-02-03T00:00:00Z\n"), "x=30");
    assert_eq!(totals_with(event(), "a,x,purchase,2024-02-01 09:00:00\n"), "x=20");
    assert_eq!(totals_with(event(), "a,x,purchase,2024-02-01 08:43:00\n"), "x=30");
}

#[test]
fn daily_purchases_do_not_take_the_rows_of_the_day_before() {
    let events = json!([2, 3, 4].map(|day| purchase(&format!("2024-02-0{day}T06:00:00Z"))));
    let rows = [1, 2, 3].map(|day| format!("a,x,purchase,2024-02-0{day}\n")).concat();
    assert_eq!(totals_with(events, &rows), "x=50");
}

#[test]
fn ids_that_differ_are_two_events_unless_the_file_numbers_its_rows() {
    for (column, id, totals) in [("event_id", "e2", "x=2"), ("event_id", "e1", "x=1"), ("id", "7", "x=1")] {
        let workspace = Workspace::trained("user,item\nb,x\n", QUICK);
        workspace.serve().record(json!([{"user_id": "a", "item_id": "x", "id": "e1"}]));
        workspace.train(format!("{column},user,item\n0,b,x\n{id},a,x\n"), QUICK).succeeds();
        assert_eq!(workspace.serve().totals("a"), totals, "{id}");
    }
}

#[test]
fn row_numbers_that_start_again_in_each_file_are_no_repeats() {
    let workspace = Workspace::new();
    workspace.write("days/1.csv", "id,user,item,date\n1,a,x,2024-01-01\n");
    workspace.write("days/2.csv", "id,user,item,date\n1,a,x,2024-01-02\n");
    workspace.write("days/both.csv", "id,user,item,date\n1,a,x,2024-01-01\n1,a,x,2024-01-02\n");
    workspace.run(&[&["train", "days"], QUICK].concat()).succeeds();
    assert_eq!(workspace.serve().totals("a"), "x=2");
}

#[test]
fn an_export_goes_with_ratings_and_with_flags_for_other_columns() {
    let flags = [QUICK, &["--user-column", "who", "--where", "country = 'fr'"]].concat();
    let workspace = Workspace::trained("who,item,rating,country\na,x,5,fr\nb,x,1,fr\n", &flags);
    workspace.serve().record(json!([{"user_id": "a", "item_id": "x", "value": 2, "event": "rate"}]));
    workspace.write("live.jsonl", workspace.run(&["state", "export"]).succeeds().stdout);
    workspace.run(&[&["train", "live.jsonl", "events.csv"], &flags[..]].concat()).succeeds();
    workspace.run(&["state", "prune", "--events-before", "2100-01-01"]).succeeds();
    workspace.run(&["train", "live.jsonl", "events.csv", "--params", "current"]).succeeds();
    assert_eq!(workspace.serve().totals("a"), "x=2");
}

#[test]
fn a_wrong_clock_does_not_pin_a_rating() {
    let rating =
        |value: u8, timestamp: Value| json!({"user_id": "a", "item_id": "z", "value": value, "timestamp": timestamp});
    assert_ratings(json!([rating(5, json!("2037-01-01")), rating(1, Value::Null)]), "x=4 y=2 z=1");
}

#[test]
fn a_live_rating_outranks_a_row_that_only_seems_later() {
    let in_local_time = alsike_tables::time::format(alsike_state::now() + 8 * 3_600_000)[..19].to_owned();
    for time in [&in_local_time, "2099-01-01T00:00:00Z", ""] {
        let ratings = format!("user,item,rating,timestamp\na,x,5,{time}\nb,x,1,2024-01-01\n");
        let workspace = Workspace::trained(&ratings, QUICK);
        let server = workspace.serve();
        server.record(json!([{"user_id": "a", "item_id": "x", "value": 2}]));
        assert_eq!(server.totals("a"), "x=2", "{time}");
        workspace.train(&ratings, QUICK).succeeds();
        assert_eq!(workspace.serve().totals("a"), "x=2", "{time}");
    }
}

#[test]
fn an_event_that_is_sent_after_its_row_was_trained_on_counts_once() {
    let server = Workspace::trained(TIMED, QUICK).serve();
    let sent = [("x", "purchase"), ("y", "purchase"), ("x", "view")];
    server.record(json!(sent.map(|(item, event)| {
        json!({"user_id": "a", "item_id": item, "event": event, "timestamp": "2024-01-01T00:00:00Z"})
    })));
    assert_eq!(server.totals("a"), "x=1.2 y=2");
}

//! A posted event holds at once, and is stored whole and once.

use serde_json::json;

use crate::harness::{Workspace, array, eventually, items, scored, sorted};
use crate::logs::{BASE, QUICK, SHOP};

#[test]
fn an_event_gives_the_list_of_the_same_history() {
    for flags in [&[][..], QUICK] {
        let workspace = Workspace::trained(BASE, flags);
        let server = workspace.serve();
        assert!(!workspace.path("models/state.db").exists());
        assert_eq!(server.record(json!([{"user_id": "a", "item_id": "z"}])), json!({"accepted": 1, "duplicates": 0}));
        assert_eq!(items(&server.list_for("a")), ["w"]);
        let live = server.predict(json!({"user_id": "a", "include_seen": true}));
        let sent = server.predict(json!({"history": ["x", "y", "z"], "include_seen": true}));
        assert_eq!(live["recommendations"], sent["recommendations"]);
        let written = workspace.recommend(&["--user", "a", "--include-seen"]);
        assert_eq!(scored(&written), scored(array(&live["recommendations"])));
    }
}

#[test]
fn a_new_user_gets_a_personal_list_at_once() {
    let workspace = SHOP.trained(QUICK);
    let server = workspace.serve();
    assert_eq!(server.list_for("new")["source"], "popular");
    server.record(json!([{"user_id": "new", "item_id": 3, "value": 2}, {"user_id": "new", "item_id": "9"}]));
    let list = server.predict(json!({"user_id": "new"}));
    let sent = server.predict(json!({"history": [{"item_id": 3, "value": 2}, 9]}));
    assert_eq!((&list["source"], &list["recommendations"]), (&json!("personal"), &sent["recommendations"]));
    assert_eq!(workspace.recommend(&["--all", "-n", "1"]).len(), SHOP.users + 1);
}

#[test]
fn a_new_item_is_listed_after_the_next_training() {
    let workspace = Workspace::trained(BASE, QUICK);
    let server = workspace.serve();
    server.record(json!([{"user_id": "b", "item_id": "v"}, {"user_id": "d", "item_id": "v"}]));
    assert_eq!(server.totals("b"), "v=1 y=1 z=1");
    assert_eq!(server.list_for("d")["source"], "popular");
    assert_eq!(sorted(items(&server.list_for("a"))), ["w", "z"]);
    workspace.train(BASE, QUICK).succeeds();
    server.follow(&workspace);
    assert_eq!(sorted(items(&server.list_for("a"))), ["v", "w", "z"]);
    assert_eq!((server.totals("d"), &server.list_for("d")["source"]), ("v=1".into(), &json!("personal")));
}

#[test]
fn retries_count_once_even_side_by_side_and_after_a_restart() {
    let workspace = Workspace::trained(BASE, QUICK);
    let batch = json!(Vec::from_iter((0..123).map(|id| json!({"user_id": "a", "item_id": "z", "id": id % 120}))));
    let server = workspace.serve();
    let accepted: u64 = std::thread::scope(|scope| {
        let senders = [(); 4].map(|()| scope.spawn(|| server.record(batch.clone())["accepted"].as_u64().unwrap()));
        senders.into_iter().map(|sender| sender.join().unwrap()).sum()
    });
    assert_eq!((accepted, server.totals("a")), (120, "x=1 y=1 z=120".into()));
    let list = server.list_for("a");
    drop(server);

    let server = workspace.serve();
    assert_eq!(server.record(batch), json!({"accepted": 0, "duplicates": 123}));
    assert_eq!((server.list_for("a"), server.totals("a")), (list, "x=1 y=1 z=120".into()));
}

#[test]
fn one_bad_event_stores_nothing_of_its_batch() {
    let workspace = SHOP.trained(QUICK);
    let server = workspace.serve();
    let good = json!({"user_id": "new", "item_id": 1, "id": "first"});
    for (field, value) in [
        ("user_id", json!("")),
        ("user_id", json!("a\u{0}b")),
        ("item_id", json!(null)),
        ("item_id", json!("hat")),
        ("value", json!(1e39)),
        ("value", json!("many")),
        ("event", json!("e".repeat(200))),
        ("timestamp", json!("soon")),
        ("id", json!("")),
    ] {
        let mut bad = json!({"user_id": "new", "item_id": 2});
        bad[field] = value;
        server.post("/events", &json!({"events": [good, bad]})).fails(422, &["events[1]", field]);
    }
    server.post("/events", &json!({"events": vec![&good; 10_001]})).fails(422, &["events", "10000"]);
    server.get("/users/new").fails(404, &[]);
    assert_eq!(server.record(json!([good]))["accepted"], 1);
    assert_eq!(workspace.live_events().len(), 1);
}

#[test]
fn servers_that_share_a_state_file_agree() {
    let workspace = Workspace::trained(BASE, QUICK);
    let [one, other] = [(); 2].map(|()| workspace.start(&["serve", "--state", "shared.db"], &[]));
    one.record(json!([{"user_id": "a", "item_id": "z"}]));
    other.record(json!([{"user_id": "a", "item_id": "z", "value": 2}]));
    assert_eq!(other.totals("a"), "x=1 y=1 z=3");
    eventually("the write is seen", || (one.totals("a") == "x=1 y=1 z=3").then_some(()));
    assert!(!workspace.path("models/state.db").exists());
}

#[test]
fn a_state_that_cannot_be_written_gives_503_and_lists_go_on() {
    let workspace = Workspace::trained(BASE, QUICK);
    workspace.run(&["serve", "--state", "volume/state.db"]).fails(&["folder that does not exist"]);
    std::fs::create_dir(workspace.path("volume")).unwrap();
    let server = workspace.start(&["serve", "--state", "volume/state.db"], &[]);
    std::fs::remove_dir(workspace.path("volume")).unwrap();
    let reply = server.post("/events", &json!({"events": [{"user_id": "a", "item_id": "z"}]}));
    reply.fails(503, &["live state"]);
    assert!(reply.headers.contains_key("retry-after"));
    assert_eq!(sorted(items(&server.list_for("a"))), ["w", "z"]);
}

#[cfg(unix)]
#[test]
fn an_event_is_not_lost_in_a_state_file_that_was_removed() {
    let workspace = Workspace::trained(BASE, QUICK);
    let server = workspace.serve();
    server.record(json!([{"user_id": "a", "item_id": "z"}]));
    std::fs::remove_dir_all(workspace.path("models")).unwrap();
    workspace.train(BASE, QUICK).succeeds();
    let event = json!([{"user_id": "a", "item_id": "w"}]);
    server.post("/events", &json!({"events": event})).fails(503, &["state accept"]);
    // Only the running server knows of the old state, so it has to be told to forget it.
    drop(server);
    let server = workspace.serve();
    server.record(event);
    drop(server);
    assert_eq!(workspace.serve().totals("a"), "w=1 x=1 y=1");
}

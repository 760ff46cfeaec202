//! Histories keep the order of their events.

use serde_json::json;

use crate::harness::{Server, Workspace, array, id, scored};
use crate::logs::{BASE, QUICK};

const POSITIONS: &str = "user,item,position\na,y,3\na,x,1\na,z,2\na,x,4\nb,w,1\nb,y,2\n";

fn in_order(server: &Server, user: &str) -> String {
    array(&server.get(&format!("/users/{user}")).ok()["events"]).iter().map(|event| id(&event["item_id"])).collect()
}

#[test]
fn live_events_come_after_positions_and_keep_their_order_through_training_and_exports() {
    let workspace = Workspace::trained(POSITIONS, QUICK);
    let server = workspace.serve();
    assert_eq!(server.get("/users/a").ok()["events"][0], json!({"item_id": "x", "position": 1, "basket": 1}));
    server.record(json!(["q", "w", "p"].map(|item| json!({"user_id": "a", "item_id": item}))));
    workspace.write("live.jsonl", workspace.run(&["state", "export"]).succeeds().stdout);
    assert_eq!(in_order(&server, "a"), "xzyxqwp");
    for files in [&[][..], &["live.jsonl"]] {
        workspace.train(POSITIONS, &[QUICK, files].concat()).succeeds();
        server.follow(&workspace);
        assert_eq!(in_order(&server, "a"), "xzyxqwp");
        assert!(workspace.manifest()["calibration"]["reference_time"].is_null());
        workspace.run(&["state", "prune", "--events-before", "2100-01-01"]).succeeds();
    }
}

#[test]
fn a_column_that_only_has_the_name_of_an_order_stops_nothing() {
    let log = "user,item,step\na,x,cart\na,y,payment\nb,y,cart\n";
    let workspace = Workspace::trained(log, QUICK);
    workspace.train(log, &["--order-column", "step"]).fails(&["line 2", "position"]);
}

#[test]
fn a_file_of_histories_gives_the_lists_of_requests() {
    let workspace = Workspace::trained(BASE, QUICK);
    workspace.write(
        "visits.csv",
        "user_id,item_id,event,position\nv,y,view,2\nv,x,purchase,1\nv,unknown,view,3\na,w,purchase,1\n",
    );
    let rows = workspace.recommend(&["--histories", "visits.csv"]);
    let server = workspace.serve();
    let requests = [
        ("v", json!({"history": ["x", {"item_id": "y", "event": "view"}]})),
        ("a", json!({"user_id": "a", "history": ["w"]})),
    ];
    for (user, request) in requests {
        let own: Vec<_> = rows.iter().filter(|row| row["user_id"] == user).cloned().collect();
        assert!(!own.is_empty());
        assert_eq!(scored(&own), scored(array(&server.predict(request)["recommendations"])));
    }
    workspace.run(&["recommend", "--histories", "visits.csv", "--out", "visits.csv"]).fails(&["being read"]);
}

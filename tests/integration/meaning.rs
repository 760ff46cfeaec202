//! What repeats, dislikes, zeros and event types mean.

use serde_json::json;

use crate::harness::{Workspace, items, number};
use crate::logs::{BASE, QUICK};

fn stored_value(events: &str) -> f64 {
    number(&Workspace::trained(events, &[]).serve().get("/users/a").ok()["history"][0]["value"])
}

#[test]
fn counts_add_up_and_the_later_rating_stands() {
    assert_eq!(stored_value("user,item,count\na,x,2\na,x,5\n"), 7.0);
    assert_eq!(stored_value("user,item,count,event\na,x,2,purchase\na,x,-1,return\nb,x,1,purchase\n"), 5.0);
    assert_eq!(stored_value("user,item,rating\na,x,2\na,x,5\n"), 5.0);
    assert_eq!(stored_value("user,item,rating,time\na,x,4,2026-03-05\na,x,5,2026-03-04\n"), 4.0);
}

#[test]
fn a_dislike_lowers_the_score() {
    for flags in [&[][..], &["--plain", "--factors", "2"]] {
        let score = |events: &str| {
            let workspace = Workspace::trained(events, flags);
            number(&workspace.recommend(&["--user", "a", "--candidates", "z", "--include-seen"])[0]["score"])
        };
        let with = score(&format!("{BASE}a,z,-5\n"));
        let without = score(BASE);
        assert!(with < without, "{with} against {without} with {flags:?}");
    }
}

#[test]
fn a_user_who_likes_nothing_gets_the_popular_list_without_what_they_saw() {
    for value in [0, -1] {
        let server = Workspace::trained(&format!("{BASE}d,x,{value}\n"), &[]).serve();
        let reply = server.list_for("d");
        let mut popular = items(&server.list_for("stranger"));
        popular.retain(|item| item != "x");
        assert_eq!((&reply["source"], items(&reply)), (&json!("popular"), popular));
    }
}

#[test]
fn zero_is_a_real_explicit_rating() {
    let workspace = Workspace::trained(&format!("{BASE}d,x,0\n"), &["--explicit"]);
    assert!((number(&workspace.manifest()["calibration"]["mean_rating"]) - 6.0 / 7.0).abs() < 1e-6);
    assert_eq!(workspace.serve().list_for("d")["source"], "personal");
}

#[test]
fn an_event_weight_is_like_a_count() {
    let typed = "user,item,event\na,x,view\na,x,Purchase\na,y,view\nb,y,purchase\nb,z,view\n";
    let weighted = Workspace::trained(typed, &[QUICK, &["--event-weight", "purchase=5"]].concat());
    let counted = Workspace::trained("user,item,count\na,x,6\na,y,1\nb,y,5\nb,z,1\n", QUICK);
    assert_eq!(weighted.factor_files(), counted.factor_files());
    let server = weighted.serve();
    let list = |entry| server.predict(json!({"history": [entry]}));
    assert_eq!(list(json!({"item_id": "y", "event": "purchase"})), list(json!({"item_id": "y", "value": 5})));
    weighted.train(typed, &["--event-weight", "purchse=5"]).fails(&["purchse"]);
}

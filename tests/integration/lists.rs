//! What lists hold, and that every way of asking gives the same ones.

use std::collections::HashMap;

use rand::RngExt;
use serde_json::{Value, json};

use crate::harness::{Workspace, array, id, items, number, scored, sorted};
use crate::logs::{BASE, QUICK, SHOP, Shape, Values, seeded};

const RATINGS: Shape = Shape { values: Values::Ratings, ..SHOP };

#[test]
fn a_short_list_is_not_padded() {
    let server = Workspace::trained(BASE, &[]).serve();
    assert_eq!(sorted(items(&server.predict(json!({"user_id": "a", "num_recommendations": 50})))), ["w", "z"]);
}

#[test]
fn a_user_who_has_seen_everything_gets_an_empty_list() {
    let server = Workspace::trained(&format!("{BASE}a,z,1\na,w,1\n"), &[]).serve();
    assert_eq!(server.list_for("a")["recommendations"], json!([]));
}

#[test]
fn pages_of_equal_scores_go_by_id_and_never_overlap() {
    let rows: String = (10..40).rev().map(|item| format!("b,{item}\n")).collect();
    let server = Workspace::trained(&format!("user,item\n{rows}"), &[]).serve();
    let page = |offset| items(&server.predict(json!({"user_id": "a", "num_recommendations": 10, "offset": offset})));
    assert_eq!([0, 10, 20].map(page).concat(), (10..40).map(|item| item.to_string()).collect::<Vec<_>>());
}

/// A route, a body and the same question as flags.
fn random_question(seed: u64) -> (&'static str, Value, Vec<String>) {
    let mut random = seeded(seed);
    let mut pick = |limit: usize| random.random_range(0..limit);
    let mut ids = |count: usize| json!((0..count).map(|_| pick(SHOP.items + 5)).collect::<Vec<_>>());
    let cart = ids(2);
    let history = ids(4);
    let exclude = ids(20);
    let candidates = ids(60);
    let is_similar = pick(3) == 0;
    let mut fields = vec![("num_recommendations", "-n", json!(1 + pick(25)))];
    let mut optional = vec![
        ("offset", "--offset", json!(pick(10))),
        ("filter", "--filter", json!(format!("price < {} AND brand <> 'b{}'", pick(150), pick(5)))),
        ("exclude", "--exclude", exclude),
        ("candidates", "--candidates", candidates),
        ("include_seen", "--include-seen", json!(true)),
        ("diversity", "--diversity", json!(pick(5) as f64 / 4.0)),
        ("max_per", "--max-per", json!({"brand": 1 + pick(3)})),
    ];
    if is_similar {
        fields.push(("item_ids", "--similar", cart));
        optional.push(("kind", "--kind", json!("together")));
    } else {
        fields.push(("user_id", "--user", json!(pick(SHOP.users + 30))));
        optional.push(("history", "--history", history));
    }
    fields.extend(optional.into_iter().filter(|_| pick(3) == 0));
    let mut body = json!({});
    let mut flags = Vec::new();
    for (name, flag, value) in fields {
        flags.push(flag.to_owned());
        flags.extend(match &value {
            Value::Bool(_) => None,
            Value::Array(ids) => Some(ids.iter().map(id).collect::<Vec<_>>().join(",")),
            Value::Object(limits) => Some(format!("brand={}", limits["brand"])),
            scalar => Some(id(scalar)),
        });
        body[name] = value;
    }
    (if is_similar { "/similar" } else { "/predict" }, body, flags)
}

#[test]
fn http_batch_and_command_line_agree_under_random_options() {
    let workspace = SHOP.trained(&[]);
    let server = workspace.serve();
    let mut requests = Vec::new();
    let mut replies = Vec::new();
    for (route, body, flags) in (0..100).map(random_question) {
        let reply = server.post(route, &body).ok();
        let rows = workspace.recommend(&flags.iter().map(String::as_str).collect::<Vec<_>>());
        assert_eq!(scored(&rows), scored(array(&reply["recommendations"])), "{body}");
        assert!(rows.iter().all(|row| row["source"] == reply["source"]), "{body}");
        if route == "/predict" {
            requests.push(body);
            replies.push(reply);
        }
    }
    assert_eq!(array(&server.post("/predict/batch", &json!({"requests": requests})).ok()["results"]), replies);
}

#[test]
fn bulk_lists_are_those_of_single_requests() {
    let workspace = SHOP.trained(&[]);
    let server = workspace.serve();
    workspace.write("users.csv", "Name;Customer ID\nAnn;17\nBo;stranger\nCy;3\n");
    for (flags, users) in [(&["--all"][..], SHOP.users), (&["--users", "users.csv"], 3)] {
        let rows = workspace.recommend(&[flags, &["-n", "5"]].concat());
        assert_eq!(rows.len(), 5 * users);
        for list in rows.chunks(5) {
            let reply = server.predict(json!({"user_id": list[0]["user_id"]}));
            assert_eq!(scored(list), scored(array(&reply["recommendations"])), "{}", list[0]);
            assert!(list.iter().zip(1..).all(|(row, rank)| row["rank"] == rank));
        }
    }
}

#[test]
fn a_file_that_lists_no_users_is_an_error_and_leaves_the_output_alone() {
    let workspace = SHOP.trained(&["--plain"]);
    workspace.write("lists.csv", "earlier");
    for users in ["", "\n \n", "user_id\n", "user_id,name\n,Ann\n"] {
        workspace.write("users.csv", users);
        workspace.run(&["recommend", "--users", "users.csv", "--out", "lists.csv"]).fails(&["users.csv", "no users"]);
    }
    assert_eq!(workspace.read("lists.csv"), b"earlier");
}

/// Scores match those of the same history sent in a request, and those that `explain` adds up to.
#[track_caller]
fn assert_scores_follow_from_histories(shape: Shape, flags: &[&str]) {
    let server = shape.trained(flags).serve();
    for user in (0..shape.users).step_by(11) {
        let history = server.get(&format!("/users/{user}")).ok()["history"].take();
        let stored = server.predict(json!({"user_id": user, "num_recommendations": 10, "explain": 1000}));
        let sent = server.predict(json!({"history": history, "num_recommendations": 1000}));
        let sent: HashMap<_, _> = scored(array(&sent["recommendations"])).into_iter().collect();
        assert_eq!(stored["source"], "personal");
        for entry in array(&stored["recommendations"]) {
            let score = number(&entry["score"]);
            let reasons = &entry["explanation"];
            let parts = array(&reasons["because"]).iter().map(|reason| number(&reason["contribution"]));
            let total = number(&reasons["bias"]) + parts.sum::<f64>();
            for (what, other) in [("history", sent[&id(&entry["item_id"])]), ("explain", total)] {
                assert!((other - score).abs() <= 0.01 * score.abs(), "user {user}: {score}, but {other} by {what}");
            }
        }
    }
}

#[test]
fn plain_scores_follow_from_histories() {
    assert_scores_follow_from_histories(SHOP, &["--plain"]);
}

#[test]
fn tuned_scores_follow_from_histories() {
    assert_scores_follow_from_histories(SHOP, &[]);
    assert_scores_follow_from_histories(RATINGS, &[]);
}

#[test]
fn explicit_scores_follow_from_histories() {
    assert_scores_follow_from_histories(RATINGS, &["--explicit"]);
}

#[test]
fn nonnegative_scores_follow_from_histories() {
    assert_scores_follow_from_histories(SHOP, &["--nonnegative"]);
    assert_scores_follow_from_histories(RATINGS, &["--nonnegative", "--explicit"]);
}

#[test]
fn an_index_is_built_once_while_many_threads_wait_for_it() {
    let workspace = SHOP.trained(QUICK);
    for kind in ["taste", "together"] {
        let lists = |threads| {
            workspace.recommend(&["--all", "--similar", "1", "--kind", kind, "-n", "1000", "--threads", threads])
        };
        assert_eq!(lists("16"), lists("1"));
    }
}

#[test]
fn a_batch_counts_offsets_and_costly_options_towards_its_limit() {
    let server = Workspace::trained(BASE, QUICK).serve();
    let batch = |request: Value| server.post("/predict/batch", &json!({"requests": vec![request; 1000]}));
    batch(json!({"user_id": "a", "num_recommendations": 1000})).ok();
    batch(json!({"user_id": "a", "offset": 1000})).fails(422, &["offsets"]);
    batch(json!({"user_id": "a", "num_recommendations": 101, "explain": true})).fails(422, &["explain"]);
}

#[test]
fn a_scan_too_long_for_the_connections_thread_is_finished_on_the_pool() {
    let rows: String = (0..70_000).map(|item| format!("{},{item}\n", item % 300)).collect();
    let workspace =
        Workspace::trained(&format!("user,item\n{rows}"), &["--plain", "--factors", "256", "--iterations", "1"]);
    let reply = workspace.serve().predict(json!({"user_id": 7, "num_recommendations": 10}));
    assert_eq!(scored(array(&reply["recommendations"])), scored(&workspace.recommend(&["--user", "7"])));
}

//! What comes next: the order of a history, and what a user takes again.

use rand::RngExt;
use serde_json::{Value, json};

use crate::harness::{Server, Workspace, array, assert_mentions, items, number};
use crate::logs::seeded;

/// People walk a few steps round a ring of 40 items, nearly always forwards. `clock` names the column of their order.
fn ring(clock: &str) -> String {
    let mut random = seeded(1);
    let mut log = format!("user,item,{clock}\n");
    for user in 0..1500 {
        let mut item = random.random_range(0..40);
        for step in 0..6 {
            log += &format!("u{user},i{},{}\n", item % 40, 1_700_000_000 + 3600 * step + user);
            item += if random.random_bool(0.9) { 1 } else { 2 };
        }
    }
    log
}

/// Each household takes its own staple every week, and three things at random.
fn weekly_shopping() -> String {
    let mut random = seeded(2);
    let mut log = String::from("user,item,time\n");
    for user in 0..600 {
        for week in 0..20 {
            let others = [(); 3].map(|()| random.random_range(0..300));
            for item in others.into_iter().chain([user % 300]) {
                log += &format!("u{user},i{item},{}\n", 1_700_000_000 + 604_800 * week + user);
            }
        }
    }
    log
}

fn first(server: &Server, request: Value) -> String {
    items(&server.predict(request)).remove(0)
}

#[test]
fn the_order_of_a_history_decides_what_leads() {
    for clock in ["time", "position"] {
        let server = Workspace::trained(&ring(clock), &[]).serve();
        let list = |history: [&str; 2]| items(&server.predict(json!({"history": history})));
        assert_eq!(list(["i10", "i11"])[0], "i12", "{clock}");
        let score =
            |history: [&str; 2]| number(&server.predict(json!({"history": history}))["recommendations"][0]["score"]);
        assert!(score(["i10", "i11"]) != score(["i11", "i10"]), "{clock}");
        assert_eq!([&list(["i10", "i30"])[0], &list(["i30", "i10"])[0]], ["i31", "i11"], "{clock}");
    }
}

#[test]
fn a_live_event_is_the_latest_and_those_of_one_batch_keep_their_order() {
    for clock in ["time", "position"] {
        let workspace = Workspace::trained(&ring(clock), &[]);
        let server = workspace.serve();
        let own = items(&server.list_for("u0"))[0][1..].parse::<usize>().unwrap();
        let [far, further] = [own + 20, own + 10].map(|item| item % 40);
        server.record(json!([far, further].map(|item| json!({"user_id": "u0", "item_id": format!("i{item}")}))));
        let follower = format!("i{}", (further + 1) % 40);
        assert_eq!(first(&server, json!({"user_id": "u0"})), follower, "{clock}");

        workspace.train(ring(clock), &["--params", "current"]).succeeds();
        server.follow(&workspace);
        assert_eq!(first(&server, json!({"user_id": "u0"})), follower, "{clock}");
    }
}

#[test]
fn a_stored_history_gives_its_users_list_and_reasons_that_add_up() {
    for clock in ["time", "position"] {
        let server = Workspace::trained(&ring(clock), &[]).serve();
        let history = &server.get("/users/u7").ok()["history"];
        assert_eq!(first(&server, json!({"history": history})), first(&server, json!({"user_id": "u7"})), "{clock}");
        let reply = server.predict(json!({"user_id": "u7", "explain": 10}));
        let leader = &reply["recommendations"][0];
        let reasons = array(&leader["explanation"]["because"]);
        assert_eq!(reasons[0]["item_id"], history[0]["item_id"]);
        let sum: f64 = reasons.iter().map(|reason| number(&reason["contribution"])).sum();
        assert!((sum / number(&leader["score"]) - 1.0).abs() < 0.01, "{leader}");
    }
}

#[test]
fn a_staple_leads_what_to_buy_again() {
    let server = Workspace::trained(&weekly_shopping(), &["--force"]).serve();
    for user in 0..20 {
        for option in ["only_seen", "include_seen"] {
            assert_eq!(first(&server, json!({"user_id": format!("u{user}"), option: true})), format!("i{user}"));
        }
    }
}

#[test]
fn a_plain_model_and_a_log_with_no_order_learn_none() {
    let unordered: String = ring("time").lines().map(|row| format!("{}\n", row.rsplit_once(',').unwrap().0)).collect();
    for workspace in [Workspace::trained(&ring("time"), &["--plain"]), Workspace::trained(&unordered, &[])] {
        let settings = &workspace.manifest()["settings"];
        assert!(settings["sequence"].is_null() && settings["ranker"].is_null(), "{settings}");
    }
}

#[test]
fn evaluate_scores_the_next_basket_beside_simple_queries() {
    let workspace = Workspace::new();
    workspace.write("weekly.csv", weekly_shopping());
    let text = workspace.run(&["evaluate", "weekly.csv"]).succeeds().stdout;
    assert_mentions(&text, &["next item or basket, with repeats", "MRR@20", "What usually follows", "most bought"]);

    workspace.write("ring.csv", ring("position"));
    let report: Value =
        serde_json::from_str(&workspace.run(&["evaluate", "ring.csv", "--json"]).succeeds().stdout).unwrap();
    let next = &report["next"];
    assert!(number(&next["model"]["mrr"]) > 0.9 && number(&next["baselines"]["follows"]["mrr"]) > 0.9, "{next}");
    assert!(number(&next["baselines"]["popular"]["mrr"]) < 0.2, "{next}");
}

#[test]
fn a_small_log_is_enough_where_order_is_clear() {
    let mut random = seeded(3);
    let mut log = String::from("user,item,position\n");
    for user in 0..60 {
        let [before, after] = [(); 2].map(|()| format!("other{}", random.random_range(0..20)));
        for (position, item) in [&before, "x", "y", "z", &after].iter().enumerate() {
            log += &format!("u{user},{item},{position}\n");
        }
    }
    let server = Workspace::trained(&log, &[]).serve();
    let [forwards, backwards] = [["x", "y"], ["y", "x"]].map(|history| server.predict(json!({"history": history})));
    assert_eq!(items(&forwards)[0], "z");
    assert_ne!(forwards["recommendations"], backwards["recommendations"]);
}

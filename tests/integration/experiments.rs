//! Experiments, and what scenarios are credited with.

use alsike_api::Deployment;
use serde_json::{Value, json};

use crate::harness::{Server, Workspace, array, assert_mentions, eventually, id, items, number};

fn against_bestsellers(scenario: &str) -> Value {
    json!({"scenario": scenario, "variants": [{"name": "bestsellers", "list": "popular"}, {"name": "personal"}]})
}

fn under_test(workspace: &Workspace) -> Server {
    let server = workspace.serve();
    server.save("/scenarios/home", json!({"list": "predict", "explain": 1}));
    server.save("/experiments/test", against_bestsellers("home"));
    server
}

fn variant(server: &Server, scenario: &str, user: &str) -> String {
    id(&server.row(scenario, user)["variant"])
}

fn exported(workspace: &Workspace, flag: &str) -> Vec<Value> {
    let lines = workspace.run(&["state", "export", flag]).succeeds().stdout;
    lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn a_user_keeps_a_variant_on_every_replica_and_independently_of_other_experiments() {
    let workspace = Workspace::shop();
    let server = under_test(&workspace);
    server.save("/scenarios/mail", json!({}));
    let variants = json!([{"name": "a", "share": 0.2}, {"name": "b"}]);
    server.save("/experiments/other", json!({"scenario": "mail", "variants": variants}));
    let replica = workspace.serve();
    let mut counts = [[0.0f64; 2]; 2];
    for user in (1..=800).map(|user| user.to_string()) {
        let rows = server.rows(json!({"scenarios": ["home", "mail"], "user_id": user}));
        assert_eq!(rows[0]["variant"], variant(&replica, "home", &user));
        assert!(rows[0]["variant"] == "personal" || rows[0]["source"] == "popular");
        counts[usize::from(rows[0]["variant"] == "personal")][usize::from(rows[1]["variant"] == "b")] += 1.0;
    }
    for (count, expected) in counts.as_flattened().iter().zip([80.0f64, 320.0, 80.0, 320.0]) {
        assert!((count - expected).abs() < 5.0 * expected.sqrt(), "{counts:?}");
    }
    assert!(server.rows(json!({"scenarios": ["home"]}))[0]["variant"].is_null());
}

#[test]
fn a_login_keeps_the_variant_that_was_seen_first() {
    let workspace = Workspace::shop();
    let server = under_test(&workspace);
    let mut expected = Vec::new();
    for user in 1..=40 {
        let returning = (user % 2 == 0).then(|| variant(&server, "home", &user.to_string()));
        std::thread::sleep(std::time::Duration::from_millis(2));
        let as_visitor = variant(&server, "home", &format!("v{user}"));
        server.post(&format!("/users/{user}/merge"), &json!({"from": format!("v{user}")})).ok();
        expected.push(returning.unwrap_or(as_visitor));
    }
    for server in [&server, &workspace.serve()] {
        assert_eq!(Vec::from_iter((1..=40).map(|user| variant(server, "home", &user.to_string()))), expected);
    }
    // A tab that still asks as the visitor is the same person.
    std::thread::sleep(std::time::Duration::from_millis(1500));
    assert_eq!(Vec::from_iter((1..=40).map(|user| variant(&server, "home", &format!("v{user}")))), expected);
    let report = server.get("/experiments/test/report").ok();
    for variant in array(&report["variants"]) {
        assert_eq!(variant["users"], expected.iter().filter(|name| variant["name"] == **name).count());
    }
}

#[test]
fn a_running_experiment_cannot_be_bent() {
    let server = under_test(&Workspace::shop());
    let running = server.get("/experiments/test").ok();
    assert_eq!(server.save("/experiments/test", running.clone()), running);
    let mut changed = against_bestsellers("home");
    changed["variants"][1]["share"] = json!(0.9);
    server.send("PUT", "/experiments/test", &changed).fails(409, &["bias"]);
    server.send("PUT", "/experiments/second", &changed).fails(409, &["`test` is running"]);
    server.send("PUT", "/scenarios/home", &json!({"explain": 2})).fails(409, &["`explain`", "bias"]);
    server.save("/scenarios/home", json!({"list": "predict", "explain": 1, "filter": "price > 1"}));
    server.delete("/scenarios/home").fails(409, &["`test`"]);
    server.post("/experiments/test/promote", &json!({})).fails(409, &["too early"]);
    server.save("/scenarios/free", json!({}));
    for (variants, word) in [
        (json!([{"name": "a"}]), "variants"),
        (json!([{"name": "a"}, {"name": "a"}]), "variants[1].name"),
        (json!([{"name": "a", "share": 1}, {"name": "b"}]), "share"),
        (json!([{"name": "a"}, {"name": "b", "filter": "colour = 1"}]), "colour"),
        (json!([{"name": "a"}, {"name": "b", "weight": 2}]), "weight"),
        (json!([{"name": "a"}, {"name": "b", "model_version": "../x"}]), "model_version"),
    ] {
        server.send("PUT", "/experiments/bad", &json!({"scenario": "free", "variants": variants})).fails(422, &[word]);
    }
}

#[test]
fn the_report_counts_what_came_after_the_first_list_and_the_winner_is_promoted() {
    let workspace = Workspace::shop();
    let server = under_test(&workspace);
    let purchase =
        |user: usize, revenue: f64| json!({"user_id": user, "item_id": 1, "event": "purchase", "revenue": revenue});
    server.record(Vec::from_iter((1..=600).map(|user| purchase(user, 1000.0))).into());
    std::thread::sleep(std::time::Duration::from_millis(2));
    let mut events = Vec::new();
    let mut expected = [[0.0; 3]; 2];
    for user in 1..=600 {
        let at = usize::from(variant(&server, "home", &user.to_string()) == "personal");
        let buys = user % [2, 10][at] == 0;
        events.extend(buys.then(|| purchase(user, 30.0)));
        events.extend(buys.then(|| json!({"user_id": user, "item_id": 1, "event": "refund", "revenue": 10})));
        events.push(json!({"user_id": user, "item_id": 2, "event": "cart", "revenue": 99}));
        expected[at] =
            [expected[at][0] + 1.0, expected[at][1] + f64::from(buys), expected[at][2] + 20.0 * f64::from(buys)];
    }
    server.record(events.into());

    let report = server.get("/experiments/test/report").ok();
    for (variant, [users, buyers, revenue]) in array(&report["variants"]).iter().zip(expected) {
        let found = ["users", "conversion", "revenue_per_user"].map(|key| number(&variant[key]));
        assert!(
            found.iter().zip([users, buyers / users, revenue / users]).all(|(a, b)| (a - b).abs() < 1e-9),
            "{variant}"
        );
    }
    assert_eq!(report["winner"], "bestsellers");
    assert_mentions(report["summary"].as_str().unwrap(), &["bestsellers wins", "revenue per user", "personal"]);
    assert_eq!(workspace.run(&["experiments", "report", "test"]).json(), report);
    let mut in_parts = Deployment::open(workspace.path("models"), None).unwrap().results().unwrap();
    in_parts.users_per_pass = 100;
    assert_eq!(
        serde_json::from_str::<Value>(&json!(in_parts.experiment_report("test").unwrap()).to_string()).unwrap(),
        report
    );

    // The events that the report counts outlast pruning, and its figures a restore.
    workspace.train_shop(&[]).succeeds();
    workspace.run(&["state", "prune", "--events-before", "2100-01-01"]).succeeds();
    workspace.run(&["state", "backup", "backup.db"]).succeeds();
    workspace.run(&["state", "restore", "backup.db", "--state", "other.db", "--models", "models"]).succeeds();
    assert_eq!(workspace.run(&["experiments", "report", "test", "--state", "other.db"]).json(), report);
    let server = workspace.start(&["serve", "--state", "other.db"], &[]);

    assert_eq!(server.request("POST", "/experiments/test/promote", &[], b"").ok()["promoted"], "bestsellers");
    assert_eq!(server.get("/scenarios/home").ok(), json!({"list": "popular"}));
    assert!(server.row("home", "1")["variant"].is_null());
    server.record(json!([purchase(1, 5.0)]));
    assert_eq!(server.get("/experiments/test/report").ok()["variants"], report["variants"]);
}

#[test]
fn versions_are_served_side_by_side_with_the_live_state_over_each() {
    let workspace = Workspace::shop();
    let old = workspace.current();
    let server = workspace.serve();
    workspace.train_shop(&["--seed", "5"]).succeeds();
    server.follow(&workspace);
    server.save("/scenarios/home", json!({}));
    let variants = json!([{"name": "old", "model_version": old}, {"name": "new"}]);
    server.save("/experiments/models", json!({"scenario": "home", "variants": variants}));
    let user = (1..100).map(|user| user.to_string()).find(|user| variant(&server, "home", user) == "old").unwrap();
    let [bought, sold_out, ..] = &items(&server.row("home", &user))[..] else { panic!() };
    server.record(json!([{"user_id": user, "item_id": bought}]));
    server.send("PATCH", &format!("/items/{sold_out}"), &json!({"available": false})).ok();
    workspace.train_shop(&[]).succeeds();
    server.follow(&workspace);
    assert_eq!(workspace.models(&["prune", "--keep", "1"]).succeeds().stdout.lines().count(), 1);
    for server in [&server, &workspace.serve()] {
        let row = server.row("home", &user);
        assert!(row["model_version"] == old && !items(&row).contains(bought) && !items(&row).contains(sold_out));
    }
    server.delete("/experiments/models").ok();
    assert_eq!(workspace.models(&["prune", "--keep", "1"]).succeeds().stdout.trim(), old);
}

#[test]
fn a_scenario_is_credited_by_list_id_or_else_by_user_and_item() {
    let workspace = Workspace::shop();
    let server = workspace.serve();
    server.save("/scenarios/first", json!({}));
    server.save("/scenarios/second", json!({"list": "popular"}));
    let rows = server.rows(json!({"scenarios": ["first", "second"], "user_id": "visitor"}));
    let anonymous = server.rows(json!({"scenarios": ["first"]})).remove(0);
    server.post("/users/7/merge", &json!({"from": "visitor"})).ok();
    let item = |row: usize| items(&rows[row])[0].clone();
    server.record(json!([
        {"user_id": 7, "item_id": item(0), "event": "click", "list_id": rows[0]["list_id"]},
        {"user_id": 7, "item_id": item(0), "event": "view"},
        {"user_id": 9, "item_id": item(0), "event": "click", "list_id": anonymous["list_id"]},
        {"user_id": 8, "item_id": item(0), "event": "click", "list_id": rows[0]["list_id"]},
        {"user_id": 7, "item_id": item(1), "event": "purchase", "revenue": 12.5},
        {"user_id": 7, "item_id": item(1), "event": "purchase", "revenue": 99, "timestamp": "2026-01-01T00:00:00Z"},
        {"user_id": 7, "item_id": 40, "event": "purchase", "revenue": 99, "list_id": "unknown"},
    ]));
    let figures = |of: &Value| ["lists", "clicks", "purchases", "revenue"].map(|key| number(&of[key]));
    assert_eq!(figures(&server.get("/scenarios/first/report").ok()), [2.0, 2.0, 0.0, 0.0]);
    assert_eq!(figures(&workspace.run(&["scenarios", "report", "second"]).json()["days"][0]), [1.0, 0.0, 1.0, 12.5]);
    let revenue = || server.metrics().get(r#"alsike_scenario_revenue{scenario="second"}"#).copied();
    eventually("the metrics have it", || revenue().filter(|&revenue| revenue == 12.5));
    server.get("/scenarios/third/report").fails(404, &["third"]);
}

#[test]
fn deleting_a_user_erases_what_they_were_shown() {
    let workspace = Workspace::shop();
    let server = under_test(&workspace);
    let replica = workspace.serve();
    let kept = server.row("home", "kept");
    server.row("home", "visitor-of-erased");
    server.post("/users/erased-user/merge", &json!({"from": "visitor-of-erased"})).ok();
    // This page is still in the replica's memory when its user is deleted.
    replica.row("home", "erased-user");
    server.delete("/users/erased-user").ok();
    let total = || number(&server.get("/scenarios/home/report").ok()["lists"]);
    eventually("all is recorded", || (total() == 3.0).then_some(()));
    let [list] = &exported(&workspace, "--shown")[..] else { panic!("one list is left") };
    assert!(["list_id", "variant", "model_version"].iter().all(|key| list[key] == kept[key]));
    assert_eq!(list["item_ids"], json!(items(&kept)));
    assert_eq!(Vec::from_iter(exported(&workspace, "--exposures").iter().map(|it| id(&it["user_id"]))), ["kept"]);
}

#[test]
fn the_log_keeps_to_its_bound_and_the_counts_outlast_it() {
    let workspace = Workspace::shop();
    let server = workspace.start(&["serve", "--keep-shown-mb", "1"], &[]);
    server.save("/scenarios/home", json!({"list": "popular"}));
    for user in 0..1500 {
        server.row("home", &format!("{user:0500}"));
    }
    assert_eq!(server.get("/scenarios/home/report").ok()["lists"], 1500);
    let lists = eventually("it is pruned", || Some(exported(&workspace, "--shown")).filter(|lists| lists.len() < 800));
    assert!(lists.len() > 500 && id(&lists[lists.len() - 1]["user_id"]).ends_with("1499"));
}

#[test]
fn a_purchase_counts_as_shops_really_send_it() {
    let server = under_test(&Workspace::shop());
    let now = alsike_api::live::now();
    let hours_ago = |hours: i64| alsike_tables::time::format(now - hours * 3_600_000);
    let cases = [
        json!({"timestamp": now / 1000, "revenue": 1}),
        json!({"timestamp": hours_ago(5).trim_end_matches('Z'), "revenue": 2}),
        json!({"timestamp": hours_ago(5), "revenue": 400}),
        json!({"value": 0, "revenue": 800}),
        json!({"value": -1, "revenue": 0.5}),
    ];
    for (user, mut event) in cases.into_iter().enumerate() {
        event["item_id"] = json!(items(&server.row("home", &user.to_string()))[0]);
        event["user_id"] = json!(user);
        server.record(json!([event]));
    }
    let token = id(&server.post("/tokens", &json!({"user_id": "liar"})).ok()["token"]);
    let claim = json!({"item_id": 1, "event": "purchase", "list_id": server.row("home", "liar")["list_id"]});
    server.call(&token, None, "POST /events", json!({"events": [claim]})).ok();
    server
        .post("/events", &json!({"events": [{"user_id": 1, "item_id": 1, "revenue": 1e308}]}))
        .fails(422, &["revenue"]);

    let report = server.get("/experiments/test/report").ok();
    let total = |key: &str| array(&report["variants"]).iter().map(|variant| number(&variant[key])).sum::<f64>();
    assert_eq!(["users", "buyers", "revenue"].map(total), [6.0, 2.0, 2.5]);
    let report = server.get("/scenarios/home/report").ok();
    assert_eq!([&report["purchases"], &report["revenue"]].map(number), [2.0, 3.0]);
}

#[test]
fn a_refund_goes_to_the_row_that_got_the_purchase() {
    let server = Workspace::shop().serve();
    server.save("/scenarios/first", json!({}));
    server.save("/scenarios/again", json!({"only_seen": true}));
    let item = items(&server.row("first", "new"))[0].clone();
    server.record(json!([{"user_id": "new", "item_id": item, "event": "purchase", "revenue": 50}]));
    std::thread::sleep(std::time::Duration::from_millis(2));
    assert_eq!(items(&server.row("again", "new")), [&*item]);
    server.record(json!([{"user_id": "new", "item_id": item, "event": "refund", "revenue": 20}]));
    let revenue = |name| number(&server.get(&format!("/scenarios/{name}/report")).ok()["revenue"]);
    assert_eq!(["first", "again"].map(revenue), [30.0, 0.0]);
}

#[test]
fn a_page_that_one_variant_cannot_answer_is_in_no_experiment() {
    let server = Workspace::shop().serve();
    server.save("/scenarios/home", json!({}));
    let variants = json!([{"name": "a", "filter": "price < :most"}, {"name": "b", "list": "similar"}]);
    server.save("/experiments/test", json!({"scenario": "home", "variants": variants}));
    for user in 1..10 {
        let variant = |items, params| {
            let page = json!({"scenarios": ["home"], "user_id": user, "item_ids": items, "params": params});
            server.rows(page)[0]["variant"].clone()
        };
        assert!(variant(json!([1]), json!({})).is_null() && variant(json!([]), json!({"most": 9})).is_null());
        assert!(variant(json!([1]), json!({"most": 9})).is_string());
    }
}

#[test]
fn a_user_is_erased_from_the_log_of_a_storefront_that_a_restore_has_removed() {
    let workspace = Workspace::shop();
    workspace.serve().record(json!([{"user_id": 1, "item_id": 1}]));
    workspace.run(&["state", "backup", "backup.db"]).succeeds();
    let server = under_test(&workspace);
    server.row("home", "erased");
    server.get("/scenarios/home/report").ok();
    workspace.run(&["state", "restore", "backup.db"]).succeeds();
    eventually("the server follows", || (server.get("/scenarios/home").status == 404).then_some(()));
    server.delete("/users/erased").ok();
    let log = rusqlite::Connection::open(workspace.path("models/state.db.shown")).unwrap();
    let rows = "SELECT (SELECT COUNT(*) FROM alsike_shown) + (SELECT COUNT(*) FROM alsike_exposures)";
    assert_eq!(log.query_row(rows, [], |row| row.get::<_, i64>(0)).unwrap(), 0);
}

//! A view is no purchase: what each class of event counts for and hides, in files, live and in a request.

use serde_json::{Value, json};

use crate::harness::{Server, Workspace, array, assert_mentions, items, number, sorted};
use crate::logs::{BASE, QUICK, SHOP, TIMED};

const TYPED: &str = "user,item,event,time
a,bought,purchase,1\na,viewed,view,2\na,carted,add_to_cart,3\na,shown,impression,4
a,returned,purchase,5\na,returned,return,6\na,disliked,view,7\na,disliked,not interested,8
b,bought,purchase,1\nb,other,purchase,2\nb,viewed,purchase,3\nb,disliked,purchase,4\n";

fn listed(server: &Server, options: Value) -> String {
    let mut request = json!({"user_id": "a", "num_recommendations": 100});
    request.as_object_mut().unwrap().extend(options.as_object().unwrap().clone());
    sorted(items(&server.predict(request))).join(" ")
}

fn total(server: &Server, user: &str, item: &str) -> Option<f64> {
    let reply = server.get(&format!("/users/{user}")).ok();
    array(&reply["history"]).iter().find(|entry| entry["item_id"] == item).map(|entry| number(&entry["value"]))
}

#[test]
fn each_class_hides_what_it_should() {
    for flags in [&[][..], QUICK] {
        let server = Workspace::trained(TYPED, flags).serve();
        assert_eq!(listed(&server, json!({})), "carted other shown viewed");
        assert_eq!(listed(&server, json!({"include_seen": true})), "bought carted other returned shown viewed");
        assert_eq!(listed(&server, json!({"only_seen": true})), "bought returned");
        assert_eq!(listed(&server, json!({"only_seen": true, "hide_after": ["view"]})), "viewed");
        assert_eq!(listed(&server, json!({"hide_after": ["Purchase", "impression"]})), "carted other viewed");
        assert_eq!(listed(&server, json!({"hide_after": ["*"]})), "other");
        assert_eq!(listed(&server, json!({"user_id": "stranger", "only_seen": true})), "");
        server.post("/predict", &json!({"user_id": "a", "hide_after": ["veiw"]})).fails(422, &["hide_after", "veiw"]);
    }
}

#[test]
fn the_strongest_type_of_a_log_hides() {
    let log = |event: &str| format!("user,item,event\na,x,view\na,y,{event}\nb,x,view\nb,z,view\n");
    assert_eq!(listed(&Workspace::trained(&log("click"), &[]).serve(), json!({})), "z");
    assert_eq!(listed(&Workspace::trained(&log("like"), &[]).serve(), json!({})), "x z");
}

#[test]
fn flags_give_a_class_and_say_what_hides_and_are_reused() {
    let workspace = Workspace::new();
    let log = TYPED.replace("add_to_cart", "zap");
    let flags = ["--event-class", "zap=dislike", "--hide-after", "purchase,view"];
    let said = workspace.train(&log, &flags).succeeds().stderr;
    assert_mentions(&said, &["zap = -3 (dislike, hides)", "view = 1 (view, hides)", "impression (ignored)"]);
    workspace.train(&log, &["--params", "current"]).succeeds();
    assert_eq!(listed(&workspace.serve(), json!({})), "other shown");
    let again = workspace.recommend(&["--user", "a", "--only-seen", "--hide-after", "return"]);
    assert_eq!(Vec::from_iter(again.iter().map(|row| &row["item_id"])), ["returned"]);
    workspace.train(&log, &["--hide-after", "purchse"]).fails(&["purchse"]);
}

#[test]
fn a_live_view_of_a_model_of_purchases_is_less_and_hides_nothing_also_after_training_and_pruning() {
    for (log, flags) in [(BASE, &[][..]), (TIMED, QUICK)] {
        let workspace = Workspace::trained(log, flags);
        let server = workspace.serve();
        let sent = ["view", "wibble"].map(|event| json!({"user_id": "a", "item_id": "z", "event": event}));
        assert_eq!(server.record(json!(sent))["unknown_types"], json!(["wibble"]));
        server.record(json!([{"user_id": "a", "item_id": "w", "event": "purchase"}]));
        let check = || {
            server.follow(&workspace);
            assert_eq!(server.totals("a"), "w=1 x=1 y=1 z=0.2");
            assert_eq!(listed(&server, json!({})), "z");
        };
        check();
        workspace.train(log, flags).succeeds();
        check();
        workspace.write("live.jsonl", workspace.run(&["state", "export"]).succeeds().stdout);
        workspace.run(&["state", "prune", "--events-before", "2100-01-01"]).succeeds();
        workspace.train(log, &[flags, &["live.jsonl"]].concat()).succeeds();
        check();
    }
}

#[test]
fn a_skip_is_no_rating_and_a_like_replaces_none() {
    let ratings = "user,item,rating\na,x,2\na,y,5\nb,y,4\nb,z,5\nc,z,3\nc,w,1\n";
    for flags in [&[][..], &["--explicit"]] {
        let workspace = Workspace::trained(ratings, flags);
        let server = workspace.serve();
        let before = server.list_for("a")["recommendations"].clone();
        server.record(json!(
            ["skip", "impression", "view"].map(|it| json!({"user_id": "a", "item_id": "z", "event": it}))
        ));
        assert_eq!(server.list_for("a")["recommendations"], before);
        server.record(json!([
            {"user_id": "a", "item_id": "x", "event": "like"},
            {"user_id": "a", "item_id": "w", "event": "feedback", "value": 3},
        ]));
        assert_eq!(server.totals("a"), "w=3 x=2 y=5");
        workspace.write("live.jsonl", workspace.run(&["state", "export"]).succeeds().stdout);
        workspace.train(ratings, &[flags, &["live.jsonl"]].concat()).succeeds();
        server.follow(&workspace);
        assert_eq!(server.totals("a"), "w=3 x=2 y=5");
    }
}

#[test]
fn a_word_inside_another_name_does_not_give_its_meaning() {
    let names = ["return_visit", "sort_order", "checkout step viewed", "delete_from_cart", "thumb_down"];
    let rows: String = names.iter().map(|name| format!("a,{name},{name}\n")).collect();
    let server = Workspace::trained(&format!("user,item,event\na,x,purchase\n{rows}"), &[]).serve();
    assert_eq!(names.map(|name| total(&server, "a", name).unwrap()), [1.0, 1.0, 1.0, -2.0, -3.0]);
    assert_eq!(listed(&server, json!({})), "checkout step viewed delete_from_cart return_visit sort_order");
}

#[test]
fn neither_views_nor_returned_purchases_make_a_best_seller() {
    let mut log = String::from("user,item,event,position\n");
    for user in 0..150 {
        log += &format!(
            "u{user},sideboard,view,1\nu{user},faulty,view,1\nu{user},faulty,purchase,2\nu{user},faulty,refund,3\n"
        );
        log += &format!("u{user},mug{},purchase,3\n", user % 10);
    }
    let popular = items(&Workspace::trained(&log, &["--force"]).serve().list_for("stranger"));
    assert_eq!(popular[10..], ["sideboard", "faulty"]);
}

#[test]
fn the_last_word_on_an_item_stands() {
    let server = Workspace::trained(BASE, QUICK).serve();
    let is_listed = |types: [&str; 2]| {
        let history = types.map(|event| json!({"item_id": "z", "event": event}));
        listed(&server, json!({"history": history, "include_seen": true})).contains('z')
    };
    assert!(!is_listed(["purchase", "dislike"]) && !is_listed(["dislike", "view"]));
    assert!(is_listed(["dislike", "purchase"]));
}

#[test]
fn a_history_with_types_gives_its_users_own_list() {
    let server = Workspace::trained(TYPED, &[]).serve();
    let history = &server.get("/users/a").ok()["history"];
    assert_eq!(history[0]["types"], json!(["view", "not interested"]));
    let own = items(&server.list_for("a"));
    assert_eq!(items(&server.predict(json!({"history": history, "num_recommendations": 100}))), own);
}

#[test]
fn quantities_in_other_units_count_as_usual_lines() {
    let log = |litres: u32| {
        let petrol: String = (1..=SHOP.users / 2).map(|user| format!("{user},900,{litres},1760000000\n")).collect();
        SHOP.csv() + &petrol
    };
    let offered = |litres| {
        let lists = Workspace::trained(&log(litres), &[]).recommend(&["--all", "-n", "3"]);
        lists.iter().filter(|row| row["item_id"] == 900).count()
    };
    assert!(offered(500) <= offered(2) + SHOP.users / 20);
    let workspace = Workspace::trained(&log(500), &[]);
    assert!(number(&workspace.manifest()["settings"]["units"]["900"]) > 100.0);
}

#[test]
fn a_file_with_no_types_beside_one_of_views_holds_the_purchases() {
    let workspace = Workspace::new();
    workspace.write("views.csv", "user,item,event\na,z,view\n");
    workspace.train(BASE, &["views.csv"]).succeeds();
    let server = workspace.serve();
    assert_eq!(server.totals("a"), "x=1 y=1 z=0.2");
    assert_eq!(listed(&server, json!({})), "w z");
}

#[test]
fn the_last_word_goes_by_time_however_late_it_comes() {
    let server = Workspace::trained(BASE, QUICK).serve();
    for (event, day) in [("dislike", 10), ("view", 20), ("purchase", 15)] {
        server.record(json!([{"user_id": "a", "item_id": "z", "event": event, "timestamp": format!("2026-03-{day}")}]));
    }
    assert!(listed(&server, json!({"include_seen": true})).contains('z'));
}

#[test]
fn among_ratings_a_view_cannot_hide_until_it_is_given_a_class() {
    let ratings = "user,item,rating\na,x,2\na,y,5\nb,y,4\nb,z,5\nc,z,3\nc,w,1\n";
    let workspace = Workspace::trained(ratings, &[]);
    let server = workspace.serve();
    let reply = server.post("/predict", &json!({"user_id": "a", "hide_after": ["watch"]}));
    assert_eq!(reply.status, 422);
    workspace.train(ratings, &["--hide-after", "watch"]).fails(&["--event-class watch=purchase"]);
    workspace.train(ratings, &["--event-class", "watch=purchase"]).succeeds();
    server.follow(&workspace);
    server.record(json!([{"user_id": "a", "item_id": "z", "event": "watch"}]));
    assert_eq!(listed(&server, json!({"hide_after": ["watch"]})), "w");
}

//! Boosts, pins, parameters, the popular lists, audiences and stock in bulk, as a shop uses them.

use serde_json::{Value, json};

use crate::harness::{Workspace, array, id, items, number, scored};
use crate::shop::{ITEMS, brand, numbers, stores};

#[test]
fn rules_give_the_same_list_over_http_and_on_the_command_line() {
    let workspace = Workspace::shop();
    let server = workspace.serve();
    let mut expected = scored(array(&server.list_for("7")["recommendations"]));
    expected.retain(|(item, _)| stores(item.parse().unwrap()).contains(&2));
    for (_, score) in expected.iter_mut().filter(|(item, _)| brand(item.parse().unwrap()) == "Private") {
        *score = if *score > 0.0 { *score * 3.0 } else { *score / 3.0 };
    }
    expected.sort_by(|a, b| b.1.total_cmp(&a.1));
    let pinned = expected.pop().unwrap().0;
    let mut expected = Vec::from_iter(expected.into_iter().map(|(item, _)| item).take(7));
    expected.insert(1, pinned.clone());

    let reply = server.predict(json!({
        "user_id": 7, "num_recommendations": 8, "filter": ":store IN stores", "params": {"store": 2},
        "boost": [{"when": "brand = 'Private'", "by": 3}],
        "pin": [{"item_id": pinned, "position": 2}, {"item_id": 999, "position": 1}],
    }));
    assert_eq!(items(&reply), expected);
    assert_eq!((&reply["recommendations"][1]["pinned"], &reply["unknown_items"]), (&json!(true), &json!([999])));
    let flags = ["--filter", ":store IN stores", "--param", "store=2", "--boost", "3:brand = 'Private'"];
    let rows =
        workspace.recommend(&[&["--user", "7", "-n", "8", "--pin", &format!("{pinned}=2")], &flags[..]].concat());
    assert_eq!(scored(&rows), scored(array(&reply["recommendations"])));
}

#[test]
fn a_pin_never_beats_stock_a_filter_or_a_dislike() {
    let server = Workspace::shop().serve();
    let first = |more: Value| {
        let mut request = json!({"user_id": "new", "pin": [{"item_id": 33, "position": 1}]});
        request.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        numbers(&server.predict(request))[0]
    };
    server.record(json!([{"user_id": "new", "item_id": 33}]));
    assert_eq!(first(json!({})), 33);
    assert_ne!(first(json!({"filter": "price < 33"})), 33);
    assert_ne!(first(json!({"exclude": [33]})), 33);
    assert_ne!(first(json!({"history": [{"item_id": 33, "event": "dislike"}]})), 33);
    server.send("PATCH", "/items/33", &json!({"available": false})).ok();
    assert_ne!(first(json!({})), 33);
}

#[test]
fn conditions_read_the_asked_item_and_parameters_stay_data() {
    let server = Workspace::shop().serve();
    let request =
        json!({"item_ids": [22], "filter": "brand = item.brand AND price < item.price", "num_recommendations": 40});
    let mut cheaper = numbers(&server.post("/similar", &request).ok());
    cheaper.sort_unstable();
    assert_eq!(cheaper, [2, 6, 10, 14, 18]);

    let of_brand = |value| server.post("/popular", &json!({"filter": "brand = :brand", "params": {"brand": value}}));
    assert!(numbers(&of_brand(json!("O'Neil")).ok()).iter().all(|&item| brand(item) == "O'Neil"));
    assert_eq!(numbers(&of_brand(json!("x' OR TRUE --")).ok()), [0; 0]);
    of_brand(json!({"a": 1})).fails(422, &["params.brand"]);
    for (request, words) in [
        (json!({"filter": "price < :most"}), [":most", "params"]),
        (json!({"filter": "price < :most", "params": {"most": "cheap"}}), ["price", "cheap"]),
        (json!({"filter": "brand = item.brand"}), ["item.brand", "similar"]),
        (json!({"boost": [{"when": "colour = 'red'", "by": 2}]}), ["boost[0].when", "colour"]),
        (json!({"boost": [{"when": "TRUE", "by": -1}]}), ["by", "between"]),
        (json!({"pin": [{"item_id": 1, "position": 0}]}), ["pin[0].position", "between"]),
        (json!({"pins": []}), ["pins", "`pin`"]),
    ] {
        server.post("/popular", &request).fails(422, &words);
    }
}

#[test]
fn columns_of_a_file_of_users_are_parameters() {
    let workspace = Workspace::shop();
    workspace.write("users.csv", "User ID;Store;email\n7;2.0;a@x\n8;4;b@x\n7;5;a@x\n7;5;c@x\n9;;d@x\n");
    let flags = ["--users", "users.csv", "-n", "3", "--filter", ":store IN stores"];
    let rows = workspace.recommend(&flags);
    let lists = Vec::from_iter(rows.chunks(3).map(|list| format!("{} {}", list[0]["user_id"], id(&list[0]["store"]))));
    assert_eq!(lists, ["7 2", "8 4", "7 5"]);
    assert!(
        rows.iter().all(|row| stores(number(&row["item_id"]) as usize).contains(&id(&row["store"]).parse().unwrap()))
    );
    workspace.write("budgets.csv", "user_id;most\n7;4,5\n8;1.200,5\n");
    let budgets = workspace.recommend(&["--users", "budgets.csv", "-n", "1", "--popular", "--filter", "price < :most"]);
    assert_eq!(Vec::from_iter(budgets.iter().map(|row| id(&row["most"]))), ["4.5", "1200.5"]);
    assert_eq!(workspace.recommend(&[&flags[..], &["--param", "store=1"]].concat()).len(), 12);
    workspace
        .run(&["recommend", "--users", "users.csv", "--filter", "price < :most"])
        .fails(&["--param most=", "column"]);
}

#[test]
fn popular_and_trending_follow_live_events_and_count_a_user_once() {
    let workspace = Workspace::shop();
    let server = workspace.serve();
    let list = |kind: &str| server.post("/popular", &json!({"kind": kind, "num_recommendations": ITEMS})).ok();
    let before = [list("popular"), list("trending")];
    let [best, .., busy, rising] = numbers(&before[0])[..] else { panic!() };

    server.record(Vec::from_iter((0..2000).map(|_| json!({"user_id": "busy", "item_id": busy}))).into());
    assert!(numbers(&list("popular"))[..20].iter().all(|&item| item != busy));
    let crowd =
        |count, item| Vec::from_iter((0..count).map(|user| json!({"user_id": format!("u{user}"), "item_id": item})));
    server.record([crowd(15, rising), crowd(3, best)].concat().into());
    assert_eq!([numbers(&list("popular"))[0], numbers(&list("trending"))[0]], [best, rising]);
    server.record(crowd(200, rising).into());
    assert_eq!(numbers(&list("popular"))[0], rising);
    assert_eq!(items(&server.list_for("nobody")), items(&list("popular")));
    for kind in ["popular", "trending"] {
        let rows = workspace.recommend(&["--popular", "--kind", kind, "-n", "40"]);
        assert_eq!(scored(&rows), scored(array(&list(kind)["recommendations"])));
    }

    // A visitor and the user whom they become are one, and a deleted user is nobody.
    for user in 1..200 {
        server.post("/users/u0/merge", &json!({"from": format!("u{user}")})).ok();
    }
    assert_eq!(numbers(&list("popular"))[0], best);
    ["u0", "busy"].iter().for_each(|user| _ = server.delete(&format!("/users/{user}")).ok());
    assert_eq!(list("popular"), before[0]);
    assert_eq!(items(&list("trending")), items(&before[1]));
}

#[test]
fn what_everyone_buys_every_week_is_not_trending() {
    let mut events = "user_id,item_id,timestamp\n".to_owned();
    for user in 0..140 {
        let mut buy = |item: &str, day: usize| events += &format!("{user},{item},{}\n", 1_750_000_000 + day * 86_400);
        (user % 7..140).step_by(7).for_each(|day| buy("milk", day));
        (0..20).for_each(|item| buy(&format!("once-{item}"), (user + 7 * item) % 140));
        (0..usize::from(user < 15)).for_each(|_| buy("egg-nog", 139));
    }
    let rows = Workspace::trained(&events, &["--plain"]).recommend(&["--popular", "--kind", "trending"]);
    assert_eq!(rows[0]["item_id"], "egg-nog");
    assert!(rows[1..].iter().all(|row| number(&row["score"]) < 1.0), "{rows:?}");
}

#[test]
fn an_audience_is_the_users_whose_lists_score_the_item_highest() {
    let workspace = Workspace::shop();
    let server = workspace.serve();
    server.record(json!([{"user_id": 300, "item_id": 10}, {"user_id": 300, "item_id": 14}]));
    let mut expected = Vec::from_iter((1..=200).chain([300]).filter_map(|user| {
        let list = server.predict(json!({"user_id": user, "candidates": [12]}));
        Some((user.to_string(), number(&array(&list["recommendations"]).first()?["score"])))
    }));
    expected.sort_by(|a, b| b.1.total_cmp(&a.1));
    assert!((100..200).contains(&expected.len()), "those who have the item are left out");
    server.delete(&format!("/users/{}", expected.remove(0).0)).ok();
    server.send("PATCH", "/items/12", &json!({"available": false})).ok();

    let users = |entries: &[Value]| Vec::from_iter(entries.iter().map(|it| (id(&it["user_id"]), number(&it["score"]))));
    let audience = |request| users(array(&server.post("/audience", &request).ok()["users"]));
    assert_eq!(audience(json!({"item_ids": [12], "num_users": 1000})), expected);
    assert_eq!(audience(json!({"item_ids": [12], "num_users": 1000, "include_seen": true})).len(), 200);
    let lines = workspace.run(&["audience", "--item", "12", "-n", "9", "--format", "jsonl"]).succeeds().stdout;
    assert_eq!(users(&Vec::from_iter(lines.lines().map(|line| serde_json::from_str(line).unwrap()))), expected[..9]);
    server.post("/audience", &json!({"item_ids": [999]})).fails(422, &["item_ids"]);
}

#[test]
fn stock_changes_in_bulk_whole_or_not_at_all() {
    let workspace = Workspace::shop();
    let server = workspace.serve();
    let change = |items: Value| server.send("PATCH", "/items", &json!({"items": items}));
    change(json!([{"item_id": 1, "available": false}, {"item_id": 2, "price": "low"}])).fails(422, &["items[1].price"]);
    change(json!([{"item_id": 1, "price": {"add": [1]}}])).fails(422, &["items[0].price"]);
    change(json!([{"item_id": 1, "new": 1}, {"item_id": 2, "new": "a"}])).fails(422, &["items[1].new", "a number"]);
    assert_eq!(server.get("/items/1").ok()["available"], true);

    let reply = change(json!([
        {"item_id": 1, "available": false}, {"item_id": 5, "stores": {"add": [330], "remove": ["1"]}},
        {"item_id": 999, "price": 1}, {"item_id": "5", "price": 9, "stores": {"add": 331}},
    ]));
    assert_eq!(reply.ok(), json!({"changed": 3, "unknown_items": [999]}));
    workspace.write("stock.csv", "Item ID;Price;available;stores.remove;\n5;;;331;\n6;2,5;no;;\n");
    workspace.run(&["items", "update", "stock.csv"]).succeeds();
    workspace.write("stock.csv", "item_id,prise\n5,1\n");
    workspace.run(&["items", "update", "stock.csv"]).fails(&["prise"]);

    // Only the members that were named stay changed under a later catalogue.
    workspace.write("items.csv", crate::shop::catalog().replace("5,Bolt,5,1|2", "5,Bolt,5,1|2|7"));
    workspace.train_shop(&[]).succeeds();
    server.follow(&workspace);
    let item = server.get("/items/5").ok();
    assert_eq!((&item["stores"], &item["price"]), (&json!(["2", "7", "330"]), &json!(9)));
    assert_eq!(numbers(&server.post("/popular", &json!({"filter": "330 IN stores"})).ok()), [5]);
    assert_eq!(server.get("/items/6").ok()["price"], 2.5);
    assert!(numbers(&server.list_for("nobody")).iter().all(|item| ![1, 6].contains(item)));
}

//! Changes to items hold from the next request on, in every list and under every version.

use serde_json::{Value, json};

use crate::harness::{Server, Workspace, array, items, scored, sorted};
use crate::logs::{BASE, QUICK, SHOP};

const CATALOG: &str = "item,price,brand\nx,1,p\ny,2,q\nz,3,r\nw,4,s\n";

fn shop(catalog: &str) -> Workspace {
    let workspace = Workspace::new();
    workspace.write("items.csv", catalog);
    workspace.train(BASE, &["--catalog", "items.csv"]).succeeds();
    workspace
}

/// For each way to get a list, whether z is in it.
fn lists_with_z(workspace: &Workspace, server: &Server) -> Vec<bool> {
    let requests = [
        ("/predict", json!({"user_id": "a"})),
        ("/predict", json!({"user_id": "b", "include_seen": true, "explain": true})),
        ("/predict", json!({"user_id": "a", "candidates": ["z"]})),
        ("/predict", json!({"user_id": "a", "diversity": 0.5})),
        ("/predict", json!({"user_id": "a", "filter": "item_id = 'z'"})),
        ("/predict", json!({"user_id": "stranger"})),
        ("/predict", json!({"history": ["y"]})),
        ("/similar", json!({"item_ids": ["y"]})),
        ("/similar", json!({"item_ids": ["y"], "kind": "together"})),
    ];
    let mut lists = Vec::from_iter(requests.iter().map(|(path, body)| items(&server.post(path, body).ok())));
    lists.push(items(&server.post("/predict/batch", &json!({"requests": [{"user_id": "a"}]})).ok()["results"][0]));
    for flags in [&["--all"][..], &["--similar", "y"]] {
        lists.push(scored(&workspace.recommend(flags)).into_iter().map(|(item, _)| item).collect());
    }
    lists.iter().map(|list| list.contains(&"z".into())).collect()
}

fn passing(server: &Server, filter: &str) -> Vec<String> {
    sorted(items(&server.predict(json!({"user_id": "a", "include_seen": true, "filter": filter}))))
}

#[track_caller]
fn patch(server: &Server, item: &str, fields: Value) -> Value {
    server.send("PATCH", &format!("/items/{item}"), &fields).ok()
}

#[test]
fn an_unavailable_item_is_absent_through_a_reload_and_a_rollback() {
    let workspace = Workspace::trained(BASE, &[]);
    let server = workspace.serve();
    let before = server.list_for("a");
    assert_eq!(lists_with_z(&workspace, &server), [true; 12]);
    assert_eq!(patch(&server, "z", json!({"available": false})), json!({"item_id": "z", "available": false}));
    assert_eq!(lists_with_z(&workspace, &server), [false; 12]);
    assert!(array(&before["recommendations"]).contains(&server.list_for("a")["recommendations"][0]));
    for step in [&["train", "events.csv"], &["models", "rollback"]] {
        workspace.run(step).succeeds();
        server.follow(&workspace);
        assert_eq!(lists_with_z(&workspace, &server), [false; 12], "{step:?}");
    }
    assert_eq!(lists_with_z(&workspace, &workspace.serve()), [false; 12]);
    patch(&server, "z", json!({"available": true}));
    assert_eq!(server.list_for("a"), before);
}

#[test]
fn a_removed_item_is_absent_until_it_is_put_again() {
    let workspace = shop(CATALOG);
    let server = workspace.serve();
    assert_eq!(server.delete("/items/z").ok(), json!({"item_id": "z", "deleted": true}));
    assert_eq!(lists_with_z(&workspace, &server), [false; 12]);
    server.get("/items/z").fails(404, &[]);
    server.send("PATCH", "/items/z", &json!({"available": true})).fails(404, &[]);
    let item = server.send("PUT", "/items/z", &json!({"price": 9})).ok();
    assert_eq!(item, json!({"item_id": "z", "available": true, "price": 9, "brand": null}));
    assert_eq!(lists_with_z(&workspace, &server), [true; 12]);
}

#[test]
fn changed_fields_reach_filters_caps_and_replies() {
    let workspace = shop(CATALOG);
    let server = workspace.serve();
    let capped = || items(&server.predict(json!({"user_id": "a", "max_per": {"brand": 1}}))).len();
    assert_eq!((passing(&server, "price < 3"), capped()), (vec!["x".into(), "y".into()], 2));
    assert!(passing(&server, "brand = 'new'").is_empty());

    patch(&server, "x", json!({"price": null}));
    patch(&server, "z", json!({"price": 0.5, "brand": "new"}));
    patch(&server, "w", json!({"brand": "new"}));
    assert_eq!((passing(&server, "price < 3"), capped()), (vec!["y".into(), "z".into()], 1));
    assert_eq!(passing(&server, "brand = 'new'"), ["w", "z"]);
    let similar = server.post("/similar", &json!({"item_ids": ["y"], "filter": "price < 3", "fields": ["*"]})).ok();
    assert_eq!(similar["recommendations"][0]["fields"], json!({"price": 0.5, "brand": "new"}));
    let rows = workspace.recommend(&["--user", "a", "--filter", "price < 3", "--fields", "brand"]);
    assert_eq!((rows.len(), &rows[0]["item_id"], &rows[0]["brand"]), (1, &json!("z"), &json!("new")));
}

#[test]
fn live_fields_hold_over_a_later_catalogue_until_they_are_pruned() {
    let workspace = shop(CATALOG);
    let server = workspace.serve();
    patch(&server, "z", json!({"price": 30, "available": false}));
    let put = server.send("PUT", "/items/v", &json!({"price": 7})).ok();
    server.record(json!([{"user_id": "b", "item_id": "v"}]));
    workspace.write("items.csv", CATALOG.replace("z,3,r", "z,5,t"));
    workspace.train(BASE, &["--catalog", "items.csv"]).succeeds();
    let z = || workspace.serve().get("/items/z").ok();
    assert_eq!(z(), json!({"item_id": "z", "available": false, "price": 30, "brand": "t"}));
    workspace.run(&["state", "prune", "--item-fields"]).succeeds();
    assert_eq!(z(), json!({"item_id": "z", "available": false, "price": 5, "brand": "t"}));
    assert_eq!(workspace.serve().get("/items/v").ok(), put);
}

#[test]
fn fields_and_items_can_be_added_with_no_catalogue() {
    let workspace = Workspace::trained(BASE, QUICK);
    let server = workspace.serve();
    server.post("/predict", &json!({"user_id": "a", "filter": "price < 3"})).fails(422, &["price"]);
    patch(&server, "z", json!({"price": 2}));
    server.send("PATCH", "/items/v", &json!({"price": 1})).fails(404, &[]);
    server.send("PUT", "/items/v", &json!({"price": 1})).ok();
    assert_eq!(passing(&server, "price < 3"), ["z"]);
    server.record(json!([{"user_id": "b", "item_id": "v"}]));
    workspace.train(BASE, QUICK).succeeds();
    assert_eq!(passing(&workspace.serve(), "price < 3"), ["v", "z"]);
}

#[test]
fn a_live_field_keeps_its_type_across_a_restart() {
    let workspace = Workspace::trained(BASE, QUICK);
    let server = workspace.serve();
    patch(&server, "x", json!({"tags": ["a"], "batch": "spring"}));
    patch(&server, "y", json!({"tags": "a|b", "batch": "2024-03-04"}));
    let x = patch(&server, "x", json!({"available": true}));
    assert_eq!(workspace.serve().get("/items/x").ok(), x);
}

#[test]
fn a_catalogue_can_hide_an_item_itself() {
    for (yes, no) in [("true", "false"), ("1", "0"), ("yes", "no"), ("Y", "N"), ("soon", "FALSE")] {
        let workspace = shop(&format!("item,Available\nx,{yes}\ny,\nz,{no}\nw,{yes}\n"));
        let server = workspace.serve();
        assert_eq!(sorted(items(&server.list_for("stranger"))), ["w", "x", "y"], "{no}");
        assert_eq!(scored(&workspace.recommend(&["--user", "a"])).len(), 1);
        assert_eq!(server.get("/items/z").ok(), json!({"item_id": "z", "available": false}));
        patch(&server, "z", json!({"available": true}));
        patch(&server, "w", json!({"available": false}));
        assert_eq!(items(&server.list_for("a")), ["z"]);
    }
}

#[test]
fn a_change_that_does_not_fit_is_refused_whole() {
    let server = SHOP.trained(QUICK).serve();
    let before = server.get("/items/7").ok();
    for (field, value) in [("price", json!("low")), ("available", json!("no")), ("size", json!({"eu": 40}))] {
        for method in ["PUT", "PATCH"] {
            server.send(method, "/items/7", &json!({"brand": "other", field: value})).fails(422, &[field]);
        }
    }
    assert_eq!(server.get("/items/7").ok(), before);
    for id in ["hat", "007"] {
        server.send("PUT", &format!("/items/{id}"), &json!({"price": 1})).fails(422, &["whole number"]);
    }
    assert_eq!(server.send("PUT", "/items/5000", &json!({"price": 1})).ok()["item_id"], 5000);
}

#[test]
fn an_item_stays_hidden_from_a_reader_that_starts_while_it_is_edited() {
    let workspace = Workspace::trained(BASE, QUICK);
    let server = workspace.serve();
    patch(&server, "z", json!({"available": false}));
    let lengths = std::thread::scope(|scope| {
        let reader = scope.spawn(|| [(); 100].map(|()| workspace.recommend(&["--user", "a"]).len()));
        while !reader.is_finished() {
            patch(&server, "z", json!({"price": 1}));
        }
        reader.join().unwrap()
    });
    assert_eq!(lengths, [1; 100]);
}

#[test]
fn a_hidden_item_stays_hidden_when_later_catalogues_drop_it() {
    let workspace = shop("item,price,available\nx,1,true\ny,2,true\nz,3,false\nw,4,true\n");
    let is_listed = || items(&workspace.serve().list_for("stranger")).contains(&"z".into());
    workspace.write("items.csv", "item,price,available\nx,1,true\ny,2,true\nw,4,true\n");
    for events in [BASE, "user,item\na,x\na,y\nb,y\nc,w\n", BASE] {
        workspace.train(events, &["--catalog", "items.csv"]).succeeds();
        assert!(!is_listed());
    }
    workspace.train(BASE, &["--force"]).succeeds();
    workspace.train(BASE, &[]).succeeds();
    assert!(!is_listed());
    workspace.write("items.csv", CATALOG);
    workspace.train(BASE, &["--catalog", "items.csv"]).succeeds();
    assert!(is_listed());
}

#[test]
fn a_put_pins_only_what_it_says() {
    let workspace = shop(CATALOG);
    let put = workspace.serve().send("PUT", "/items/z", &json!({"price": 9})).ok();
    assert_eq!(put, json!({"item_id": "z", "available": true, "price": 9, "brand": null}));
    workspace.write("items.csv", "item,price,brand,available\nx,1,p,true\ny,2,q,true\nz,3,t,false\nw,4,s,true\n");
    workspace.train(BASE, &["--catalog", "items.csv"]).succeeds();
    assert_eq!(
        workspace.serve().get("/items/z").ok(),
        json!({"item_id": "z", "available": false, "price": 9, "brand": "t"})
    );
}

//! Items that are known by their embeddings.

use rand::RngExt;
use serde_json::{Value, json};

use crate::harness::{Server, Workspace, array, items, number, scored, sorted};
use crate::logs::{BASE, QUICK, SHOP, Shape, Values, seeded};

const TASTES: usize = 6;
/// The log has no item from here on.
const FIRST_NEW: usize = 240;
const WIDE_SHOP: Shape = Shape { users: 600, items: FIRST_NEW, ..SHOP };

/// Near the axis of the item's taste.
fn vector(item: usize) -> Vec<f32> {
    let mut random = seeded(item as u64);
    (0..12).map(|at| f32::from(at == item % TASTES) + random.random_range(-0.2..0.2)).collect()
}

pub fn trained(shape: Shape, flags: &[&str]) -> Workspace {
    let rows: String = (0..FIRST_NEW + 60).map(|item| format!("{item},{item},\"{:?}\"\n", vector(item))).collect();
    let workspace = Workspace::new();
    workspace.write("items.csv", format!("item_id,price,embedding\n{rows}999,1,\n"));
    workspace.train(shape.csv(), &[&["--catalog", "items.csv"], flags].concat()).succeeds();
    workspace
}

fn numbers(reply: &Value) -> Vec<usize> {
    items(reply).iter().map(|id| id.parse().unwrap()).collect()
}

fn new_items_for(server: &Server, user: usize) -> Vec<usize> {
    numbers(&server.predict(json!({"user_id": user, "candidates": Vec::from_iter(FIRST_NEW..1000)})))
}

#[test]
fn items_with_no_events_go_to_those_who_like_their_kind() {
    let ratings = Shape { values: Values::Ratings, ..WIDE_SHOP };
    for (shape, flags) in
        [(WIDE_SHOP, &[][..]), (WIDE_SHOP, QUICK), (WIDE_SHOP, &["--nonnegative"]), (ratings, &["--explicit"])]
    {
        let server = trained(shape, flags).serve();
        let fitting = (0..60).flat_map(|user| {
            new_items_for(&server, user).into_iter().filter(move |item| item % TASTES == user % TASTES)
        });
        assert!(fitting.count() > 60 * 5 * 7 / 10, "{flags:?}");
    }
}

#[test]
fn new_items_get_room_in_ordinary_lists_and_none_in_the_popular_one() {
    let workspace = trained(WIDE_SHOP, &[]);
    let listed = scored(&workspace.recommend(&["--all", "-n", "20"]));
    let new = listed.iter().filter(|(id, _)| id.parse::<usize>().unwrap() >= FIRST_NEW).count() as f64;
    assert!((0.02..0.1).contains(&(new / listed.len() as f64)), "{new} of {}", listed.len());
    let server = workspace.serve();
    assert!(numbers(&server.list_for("stranger")).iter().all(|&item| item < FIRST_NEW));
    // With neither events nor an embedding, it is in no list.
    assert!(!numbers(&server.list_for("1")).contains(&999));
}

#[test]
fn a_stored_user_and_the_same_history_agree_and_explanations_add_up() {
    let server = trained(WIDE_SHOP, &[]).serve();
    server.send("PUT", "/items/500", &json!({"embedding": vector(501)})).ok();
    let ask = |mut body: Value| {
        (body["candidates"], body["explain"]) = (json!([3, 9, 243, 249, 500]), json!(1000));
        server.predict(body)
    };
    let stored = ask(json!({"user_id": 3}));
    let solved = ask(json!({"history": server.get("/users/3").ok()["history"]}));
    assert!(items(&stored).contains(&"500".into()));
    for (stored, solved) in array(&stored["recommendations"]).iter().zip(array(&solved["recommendations"])) {
        let shares: f64 = array(&stored["explanation"]["because"]).iter().map(|it| number(&it["contribution"])).sum();
        for other in [shares, number(&solved["score"])] {
            assert!((other / number(&stored["score"]) - 1.0).abs() < 0.01, "{stored} {solved}");
        }
    }
}

#[test]
fn a_put_item_is_ranked_as_training_would_have_ranked_it() {
    let workspace = trained(WIDE_SHOP, &[]);
    let server = workspace.serve();
    server.record(json!([{"user_id": "early", "item_id": 700}]));
    assert_eq!(server.list_for("early")["source"], "popular");
    server.send("PUT", "/items/700", &json!({"price": 7.5, "embedding": vector(244)})).ok();
    let check = |server: &Server| {
        let twins = scored(array(&server.predict(json!({"user_id": 4, "candidates": [244, 700]}))["recommendations"]));
        assert!((twins[0].1 / twins[1].1 - 1.0).abs() < 1e-3, "{twins:?}");
        let near = server.post("/similar", &json!({"item_ids": [700], "kind": "content"})).ok();
        assert_eq!((&near["source"], numbers(&near)[0]), (&json!("content"), 244));
        assert_eq!(numbers(&server.predict(json!({"user_id": 4, "filter": "price = 7.5"}))), [700]);
        assert!(numbers(&server.predict(json!({"user_id": "early"}))).iter().all(|item| item % TASTES == 4));
        assert_eq!(server.totals("early"), "700=1");
    };
    check(&server);
    check(&workspace.serve());

    // Read and put back, it keeps its embedding.
    server.send("PUT", "/items/700", &server.get("/items/700").ok()).ok();
    check(&server);
    server.send("PATCH", "/items/700", &json!({"available": false})).ok();
    assert!(!numbers(&server.list_for("4")).contains(&700));
    server.send("PUT", "/items/701", &json!({"embedding": [1, 2]})).fails(422, &["embedding", "2 numbers", "12"]);
    assert_eq!(server.get("/items/701").status, 404);
}

#[test]
fn a_new_version_takes_the_embeddings_of_put_items_with_events_that_the_catalogue_lacks() {
    let workspace = trained(WIDE_SHOP, QUICK);
    let server = workspace.serve();
    for id in [700, 245] {
        server.send("PUT", &format!("/items/{id}"), &json!({"embedding": vector(244)})).ok();
    }
    let events = format!("{}4,700,1,1760000000\n", WIDE_SHOP.csv());
    workspace.train(events, &[QUICK, &["--catalog", "items.csv"]].concat()).succeeds();
    // With no state over it, the version shows what it holds itself.
    let assert_holds_it = || {
        let version = workspace.current();
        workspace.write("copy/CURRENT", &version);
        for file in std::fs::read_dir(workspace.path(&format!("models/{version}"))).unwrap() {
            let name = file.unwrap().file_name().into_string().unwrap();
            workspace.write(&format!("copy/{version}/{name}"), workspace.read(&workspace.version_file(&name)));
        }
        workspace.run(&["state", "accept", "--models", "copy"]).succeeds();
        let near = scored(&workspace.recommend(&["--similar", "244", "--kind", "content", "--models", "copy"]));
        assert!(near[0].0 == "700" && near[0].1 > 0.999 && near[1].1 < 0.999, "{near:?}");
    };
    assert_holds_it();
    workspace.run(&["export", "spark", "--out", "als"]).succeeds();
    workspace.run(&["import", "spark", "als", "--events", "events.csv", "--catalog", "items.csv"]).succeeds();
    assert_holds_it();
}

#[test]
fn added_items_with_equal_scores_are_in_the_order_of_their_ids() {
    let server = trained(WIDE_SHOP, QUICK).serve();
    for id in [1000, 400, 90_000, -3, 3000] {
        server.send("PUT", &format!("/items/{id}"), &json!({"embedding": vector(17)})).ok();
    }
    let page = |offset| {
        items(&server.post("/search", &json!({"vector": vector(17), "num_recommendations": 2, "offset": offset})).ok())
    };
    assert_eq!([page(0), page(2), page(4)].concat(), ["-3", "17", "400", "1000", "3000", "90000"]);
}

#[test]
fn a_search_leans_towards_the_user_and_refuses_what_it_cannot_do() {
    let server = trained(WIDE_SHOP, &[]).serve();
    let between = [1, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0];
    for user in [0, 1] {
        let found =
            numbers(&server.post("/search", &json!({"vector": between, "user_id": user, "filter": "price > 5"})).ok());
        assert!(found.iter().all(|&item| item % TASTES == user && item > 5), "{found:?}");
    }
    for (body, words) in [
        (json!({}), &["exactly one"][..]),
        (json!({"text": "hat", "vector": between}), &["exactly one"]),
        (json!({"text": "hat"}), &["text", "send a vector"]),
        (json!({"image": "!"}), &["base64"]),
        (json!({"vector": [1, 2, 3]}), &["3 numbers", "12"]),
        (json!({"vector": vec![0; 12]}), &["zeros"]),
        (json!({"vector": between, "column": "other"}), &["column", "embedding"]),
    ] {
        server.post("/search", &body).fails(422, words);
    }
    let bare = Workspace::trained(BASE, QUICK).serve();
    bare.post("/search", &json!({"text": "hat"})).fails(422, &["no embeddings"]);
    bare.post("/similar", &json!({"item_ids": ["x"], "kind": "content"})).fails(422, &["no embeddings"]);
}

#[test]
fn a_new_title_has_content_neighbours_at_once() {
    let server = Workspace::new().start(&["demo"], &[]);
    server.send("PUT", "/items/9001", &json!({"title": "red wool hat"})).ok();
    let titles = |path, mut body: Value| {
        body["fields"] = json!(["title"]);
        let reply = server.post(path, &body).ok();
        Vec::from_iter(
            array(&reply["recommendations"]).iter().map(|it| it["fields"]["title"].as_str().unwrap().to_owned()),
        )
    };
    let near = || titles("/similar", json!({"item_ids": [9001], "kind": "content"}));
    assert!(near().iter().all(|title| title.ends_with("wool hat")), "{:?}", near());
    server.send("PATCH", "/items/9001", &json!({"title": "tartan teapot"})).ok();
    assert!(near().iter().all(|title| title.ends_with("teapot")), "{:?}", near());
    assert_eq!(titles("/search", json!({"text": "tartan"}))[0], "tartan teapot");
}

#[test]
fn an_encoder_that_is_down_fails_only_what_needs_it() {
    let workspace = Workspace::new();
    workspace.write("items.csv", "item_id,title,embedding\nx,Hat,\"[1,0]\"\ny,Cap,\"[1,0.2]\"\nnew,Mug,\"[0,1]\"\n");
    let gone = workspace.path("gone");
    workspace.write("items.csv.columns.json", json!({"embedding": {"model": gone, "text": ["title"]}}).to_string());
    workspace.train(BASE, &["--catalog", "items.csv"]).succeeds();
    let server = workspace.serve();
    server.post("/search", &json!({"text": "hat"})).fails(503, &["encoder"]);
    server.send("PUT", "/items/v", &json!({"title": "Vest"})).fails(503, &["encoder"]);
    assert_eq!(server.get("/items/v").status, 404);
    server.send("PUT", "/items/x", &json!({"title": "Hat", "price": 3})).ok();
    server.send("PUT", "/items/v", &json!({"title": "Vest", "embedding": [1, 0.1]})).ok();
    assert_eq!(items(&server.post("/search", &json!({"vector": [1, 0]})).ok()), ["x", "v", "y", "new"]);
    assert_eq!(sorted(items(&server.list_for("a"))), ["new", "v", "w", "z"]);
    assert!(!server.get("/model").ok().to_string().contains("gone"));
}

#[test]
fn embeddings_are_read_however_they_are_spelled_and_a_bad_one_is_named() {
    let workspace = Workspace::new();
    let train = |cell: &str| {
        workspace.write(
            "items.csv",
            format!("id,sizes,Vector\nx,\"[38,40]\",\"[1,0,0]\"\ny,[42],\"[0,1,0]\"\nn,[],\"{cell}\"\n"),
        );
        workspace.train(BASE, &["--catalog", "items.csv", "--plain"])
    };
    for cell in ["[3, 4e-1, 0]", "{3,0.4,0}", "[ 3.   0.4\n  0. ]"] {
        train(cell).succeeds();
        let near = workspace.recommend(&["--similar", "x", "--kind", "content", "--fields", "sizes"]);
        assert_eq!((&near[0]["item_id"], &near[1]["sizes"]), (&json!("n"), &json!(["42"])));
        assert!((number(&near[0]["score"]) - 0.9912).abs() < 1e-4);
    }
    for (cell, problem) in [("[1,2]", "2 numbers"), ("[1,NaN,2]", "not finite"), ("error", "not a list")] {
        train(cell).fails(&["items.csv", "line 4", "Vector", problem]);
    }
}

#[test]
fn evaluation_reports_cold_items_apart() {
    let workspace = trained(WIDE_SHOP, QUICK);
    let rows: String = (0..60).map(|user| format!("{user},{}\n", FIRST_NEW + user)).collect();
    workspace.write("test.csv", format!("user_id,item_id\n{rows}"));
    let report = workspace
        .run(&["evaluate", "events.csv", "--test", "test.csv", "--catalog", "items.csv", "--json", "--html", "r.html"])
        .json();
    assert_eq!(
        (&report["users"], &report["cold"]["users"], &report["cold"]["items"]),
        (&json!(0), &json!(60), &json!(60))
    );
    assert!(number(&report["cold"]["among_cold"]["recall"]) > 0.9);
    assert!(String::from_utf8(workspace.read("r.html")).unwrap().contains("Among themselves"));
}

//! Vectors for other systems, and models in Spark's format.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::harness::{Workspace, array, assert_mentions, id, items, number, scored};
use crate::logs::{BASE, QUICK, SHOP, Shape, Values};

fn lines(workspace: &Workspace, name: &str) -> Vec<Value> {
    String::from_utf8(workspace.read(name)).unwrap().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn vectors(workspace: &Workspace, name: &str) -> BTreeMap<String, Vec<f64>> {
    lines(workspace, name)
        .iter()
        .map(|row| (id(&row["id"]), array(&row["features"]).iter().map(number).collect()))
        .collect()
}

#[test]
fn products_of_exported_vectors_are_the_scores_with_biases_and_live_events() {
    let ratings = Shape { values: Values::Ratings, ..SHOP };
    for (shape, flags) in [(SHOP, QUICK), (ratings, &["--explicit", "--plain"][..])] {
        let workspace = shape.trained(flags);
        let server = workspace.serve();
        server.record(json!([{"user_id": 1, "item_id": 5, "value": 5}, {"user_id": "new", "item_id": 5, "value": 5}]));
        workspace.run(&["export", "jsonl", "--out", "out"]).succeeds();
        let [users, all] = ["out/user_factors.jsonl", "out/item_factors.jsonl"].map(|name| vectors(&workspace, name));
        for user in ["0", "1", "new"] {
            for (item, score) in scored(array(&server.list_for(user)["recommendations"])) {
                let product: f64 = users[user].iter().zip(&all[&item]).map(|(a, b)| a * b).sum();
                assert!((product - score).abs() < 1e-5, "{product} for {score}");
            }
        }
    }
}

#[test]
fn hidden_items_and_deleted_users_stay_out_through_a_rollback() {
    let workspace = Workspace::trained(&BASE.replace('z', "hidden").replace("c,", "deleted,"), QUICK);
    let server = workspace.serve();
    server.send("PATCH", "/items/hidden", &json!({"available": false})).ok();
    server.delete("/users/deleted").ok();
    for step in [&["models", "list"][..], &["train", "events.csv", "--force"], &["models", "rollback"]] {
        workspace.run(step).succeeds();
        for target in ["spark", "pgvector", "elasticsearch", "opensearch", "parquet", "jsonl"] {
            workspace.run(&["export", target, "--out", target]).succeeds();
            let mut paths = vec![workspace.path(target)];
            let mut text = String::new();
            while let Some(path) = paths.pop() {
                match std::fs::read_dir(&path) {
                    Ok(entries) => paths.extend(entries.map(|entry| entry.unwrap().path())),
                    Err(_) => text += &String::from_utf8_lossy(&std::fs::read(path).unwrap()),
                }
            }
            assert!(text.contains("user_factors") && !text.contains("hidden") && !text.contains("deleted"), "{target}");
        }
    }
}

#[test]
fn search_engines_get_the_right_metric() {
    let workspace = crate::content::trained(SHOP, QUICK);
    let cases = [
        ("elasticsearch", "/similarity", ["max_inner_product", "cosine"]),
        ("opensearch", "/method/space_type", ["innerproduct", "cosinesimil"]),
    ];
    for (target, key, metrics) in cases {
        workspace.run(&["export", target, "--out", "out", "--what", "items,embeddings"]).succeeds();
        for ((table, column), metric) in
            [("item_factors", "features"), ("embeddings", "embedding")].into_iter().zip(metrics)
        {
            let definition: Value =
                serde_json::from_slice(&workspace.read(&format!("out/{table}.index.json"))).unwrap();
            assert_eq!(definition["mappings"]["properties"][column].pointer(key).unwrap(), metric);
            let bulk = lines(&workspace, &format!("out/{table}.00001.ndjson"));
            assert_eq!(
                (bulk.len(), &bulk[0]),
                (600, &json!({"index": {"_index": format!("alsike_{table}"), "_id": "0"}}))
            );
            assert!(bulk[1][column].is_array());
        }
    }
}

#[test]
fn an_export_replaces_nothing_but_an_earlier_export() {
    let workspace = Workspace::trained(BASE, QUICK);
    workspace.run(&["export", "spark", "--out", "models"]).fails(&["not an earlier export"]);
    workspace.run(&["export", "parquet", "--out", "out"]).succeeds();
    for name in ["out/notes.txt", "out/embeddings.ipynb", "out/item_factors_march.parquet"] {
        workspace.write(name, "mine");
        workspace.run(&["export", "parquet", "--out", "out"]).fails(&[name]);
        assert_eq!(workspace.read(name), b"mine");
        std::fs::remove_file(workspace.path(name)).unwrap();
    }
    workspace.run(&["export", "jsonl", "--out", "one.jsonl", "--what", "users,items"]).fails(&["one table"]);
    workspace.run(&["export", "jsonl", "--out", "one.jsonl", "--what", "embeddings"]).fails(&["no embeddings"]);
}

#[test]
fn a_model_comes_back_from_the_format_of_spark_with_as_much_as_it_is_told() {
    let workspace =
        SHOP.trained(&["--plain", "--factors", "8", "--alpha", "3", "--reg", "0.2", "--reg-scaling", "count"]);
    assert_mentions(&workspace.run(&["export", "spark", "--out", "als"]).succeeds().stderr, &["whole score"]);
    let user = json!({"user_id": 7, "include_seen": true});
    let visitor = json!({"history": [1, 7, 13]});
    let original = workspace.serve();
    let agrees = |server: &crate::harness::Server, body: &Value| {
        let [ours, theirs] = [&original, server].map(|it| scored(array(&it.predict(body.clone())["recommendations"])));
        assert!(
            ours.iter().zip(&theirs).all(|(a, b)| a.0 == b.0 && (a.1 - b.1).abs() < 1e-4) && theirs.len() == 5,
            "{theirs:?}"
        );
    };

    let bare = workspace.start(&["serve", "--models", "als"], &[]);
    agrees(&bare, &user);
    assert_eq!(bare.list_for("stranger")["source"], "popular");
    bare.post("/predict", &visitor).fails(422, &["--implicit-prefs"]);
    bare.post("/similar", &json!({"item_ids": [1], "kind": "together"})).fails(422, &["--events"]);
    bare.post("/events", &json!({"events": [{"user_id": 1, "item_id": 1}]})).fails(503, &["--state"]);
    workspace.run(&["train", "events.csv", "--models", "als", "--plain"]).fails(&["only read"]);
    assert_eq!(std::fs::read_dir(workspace.path("als")).unwrap().count(), 4);

    let settings = ["--implicit-prefs", "true", "--alpha", "3", "--reg", "0.2"];
    let told = workspace.start(&[&["serve", "--models", "als", "--state", "live.db"][..], &settings].concat(), &[]);
    agrees(&told, &visitor);
    told.post("/predict", &json!({"user_id": 7, "history": [1]})).fails(422, &["--events"]);
    // One event must not take the place of all that Spark learned of the user.
    let best = items(&told.list_for("7"));
    told.record(json!([{"user_id": 7, "item_id": best[0]}]));
    assert_eq!(items(&told.list_for("7")), best[1..]);

    let import =
        [&["import", "spark", "als", "--models", "imported", "--events", "events.csv"][..], &settings].concat();
    workspace.run(&import).succeeds();
    let whole = workspace.start(&["serve", "--models", "imported"], &[]);
    [json!({"user_id": 7}), json!({"user_id": 7, "history": [2]}), json!({"user_id": "stranger"})]
        .iter()
        .for_each(|it| agrees(&whole, it));
    workspace.run(&["import", "spark", "models"]).fails(&["metadata"]);
}

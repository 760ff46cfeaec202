//! Saved requests, and pages of them.

use serde_json::json;

use crate::harness::{Workspace, array, assert_mentions, eventually, id, items, scored};
use crate::shop::{catalog, numbers};

#[test]
fn a_page_is_its_scenarios_lists_with_no_item_twice() {
    let workspace = Workspace::shop();
    let server = workspace.serve();
    let scenarios = [
        ("alike", "similar", json!({"filter": "price < item.price + 9"})),
        ("for-you", "predict", json!({"filter": ":store IN stores", "params": {"store": 1}, "fields": ["brand"]})),
        ("trending", "popular", json!({"kind": "trending", "num_recommendations": 9})),
    ];
    for (name, list, options) in &scenarios {
        let mut scenario = options.clone();
        scenario["list"] = json!(list);
        assert_eq!(server.save(&format!("/scenarios/{name}"), scenario.clone()), scenario);
    }
    for user in 1..20 {
        let page = json!({"scenarios": ["alike", "for-you", "trending"], "user_id": user, "item_ids": [user], "params": {"store": 3}});
        let mut shown = Vec::new();
        for (row, (name, list, options)) in server.rows(page).iter().zip(&scenarios) {
            let mut request = options.clone();
            request["user_id"] = json!(user);
            request["params"] = json!({"store": 3});
            request["exclude"] = json!(shown);
            if *list == "similar" {
                request["item_ids"] = json!([user]);
            }
            let alone = server.post(&format!("/{list}"), &request).ok();
            assert!(["recommendations", "source", "model_version"].iter().all(|key| row[key] == alone[key]), "{row}");
            assert!(row["scenario"] == *name && row["variant"].is_null() && row["list_id"].is_string());
            shown.extend(items(row));
        }
        assert!(shown.len() > 14);
    }
    let page = workspace.run(&["page", "for-you", "trending", "--user", "3"]).json();
    let served = server.rows(json!({"scenarios": ["for-you", "trending"], "user_id": 3}));
    assert_eq!(page["rows"][1]["recommendations"], served[1]["recommendations"]);
    let rows = workspace.recommend(&["--scenario", "for-you", "--user", "3"]);
    assert_eq!(scored(&rows), scored(array(&served[0]["recommendations"])));
    server.post("/page", &json!({"scenarios": ["alike"]})).fails(422, &["scenario `alike`", "item_ids"]);
    server.post("/page", &json!({"scenarios": ["nothing"]})).fails(422, &["no scenario `nothing`"]);
}

#[test]
fn a_short_row_is_filled_from_another_scenario() {
    let server = Workspace::shop().serve();
    server.save("/scenarios/best", json!({"list": "popular", "num_recommendations": 1}));
    server.save("/scenarios/dear", json!({"filter": "price > 38", "fill_from": "best", "num_recommendations": 6}));
    let [best, dear] = &server.rows(json!({"scenarios": ["best", "dear"], "user_id": "nobody"}))[..] else { panic!() };
    let popular = numbers(&server.list_for("nobody"));
    let own = Vec::from_iter(popular.iter().copied().filter(|&item| item > 38));
    assert_eq!(numbers(best), popular[..1]);
    assert_eq!(numbers(dear), [&own[..], &popular[1..7 - own.len()]].concat());
    assert_eq!(array(&dear["recommendations"]).iter().filter(|it| it["filled"] == true).count(), 6 - own.len());
    server.delete("/scenarios/best").fails(409, &["`dear`"]);
    server.send("PUT", "/scenarios/best", &json!({"fill_from": "dear"})).fails(422, &["circle"]);
}

#[test]
fn a_scenario_is_checked_when_it_is_saved() {
    let server = Workspace::shop().serve();
    for (scenario, word) in [
        (json!({"list": "best"}), "list"),
        (json!({"filter": "colour = :colour"}), "colour"),
        (json!({"filter": "price < item.brand"}), "item.brand"),
        (json!({"boost": [{"when": "price <", "by": 2}]}), "boost[0]"),
        (json!({"fields": ["title"]}), "title"),
        (json!({"max_per": {"shelf": 1}}), "shelf"),
        (json!({"num_recommendations": 0}), "num_recommendations"),
        (json!({"list": "popular", "kind": "together"}), "kind"),
        (json!({"list": "similar", "kind": "content"}), "embeddings"),
        (json!({"list": "search", "text": "hat"}), "embeddings"),
        (json!({"kind": "trending"}), "kind"),
        (json!({"user_id": 7}), "user_id"),
        (json!({"sort": "price"}), "sort"),
        (json!({"fill_from": "other"}), "other"),
        (json!({"model_version": "20200101-000000-aaaaaa"}), "model_version"),
    ] {
        server.send("PUT", "/scenarios/row", &scenario).fails(422, &[word]);
    }
    server.send("PUT", "/scenarios/%3Cb%3E", &json!({})).fails(422, &["name"]);
    assert_eq!(server.get("/scenarios").ok(), json!({"scenarios": []}));
    server.get("/scenarios/row").fails(404, &["row"]);
}

#[test]
fn a_version_that_would_break_a_scenario_stays_out_of_service() {
    let workspace = Workspace::shop();
    let plain = workspace.current();
    let with_colours = catalog().replace('\n', ",red\n").replacen("red", "colour", 1);
    workspace.write("items.csv", with_colours);
    workspace.train_shop(&[]).succeeds();
    workspace.run(&["scenarios", "save", "red", r#"{"filter": "colour = 'red'"}"#]).succeeds();
    workspace.models(&["rollback"]).fails(&["scenario `red`", "colour", "--force"]);

    // The gate's own check of the catalogue has nothing against a field whose values were all blank.
    workspace.write("items.csv", catalog().replace('\n', ",\n").replacen("stores,", "stores,colour", 1));
    workspace.train_shop(&["--force"]).succeeds();
    workspace.write("items.csv", catalog());
    workspace.train_shop(&[]).fails(&["not put in service", "scenario `red`"]);

    workspace.models(&["use", &plain, "--force"]).succeeds();
    workspace.serve().post("/page", &json!({"scenarios": ["red"]})).fails(422, &["scenario `red`", "colour"]);
    workspace.train_shop(&[]).succeeds();
}

#[test]
fn scenarios_and_tokens_outlast_restarts_swaps_rollbacks_and_restores() {
    let workspace = Workspace::shop();
    let mut server = workspace.serve();
    let replica = workspace.serve();
    let scenario = server.save("/scenarios/home", json!({"filter": "price > 30"}));
    let token = id(&server.post("/tokens", &json!({"user_id": 7})).ok()["token"]);
    let page =
        |server: &crate::harness::Server| server.call(&token, None, "POST /page", json!({"scenarios": ["home"]}));
    eventually("the replica has it", || (page(&replica).status == 200).then_some(()));
    drop(replica);
    workspace.run(&["state", "backup", "backup.db"]).succeeds();
    for step in ["swap", "rollback", "restart", "restore"] {
        match step {
            "swap" => _ = workspace.train_shop(&[]).succeeds(),
            "rollback" => _ = workspace.models(&["rollback"]).succeeds(),
            "restart" => server = workspace.serve(),
            _ => {
                server.delete("/scenarios/home").ok();
                workspace.run(&["state", "restore", "backup.db"]).succeeds();
                eventually("the server follows", || (server.get("/scenarios/home").status == 200).then_some(()));
            }
        }
        server.follow(&workspace);
        let row = &page(&server).ok()["rows"][0];
        assert!(row["model_version"] == workspace.current() && numbers(row).iter().all(|&item| item > 30), "{step}");
        assert_eq!(server.get("/scenarios/home").ok(), scenario);
    }
    assert_mentions(&workspace.run(&["scenarios", "list"]).succeeds().stdout, &["home", "price > 30"]);
}

//! Who may call what, and what stays out of the log.

use serde_json::{Value, json};

use crate::harness::{Reply, Server, Workspace, assert_mentions};
use crate::logs::{BASE, QUICK, SHOP};

const API_KEY: &str = "key-for-lists";
const ADMIN_KEY: &str = "key-for-everything";
const KEYS: &[(&str, &str)] = &[("ALSIKE_API_KEY", API_KEY), ("ALSIKE_ADMIN_KEY", ADMIN_KEY)];

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
enum Role {
    Anyone,
    Api,
    Admin,
}

/// An operation of the OpenAPI document, with its first example.
#[derive(Debug)]
struct Call {
    method: String,
    path: String,
    body: String,
    role: Role,
}

impl Call {
    fn send(&self, server: &Server, headers: &[(&str, &str)]) -> Reply {
        server.request(&self.method, &self.path, headers, self.body.as_bytes())
    }

    /// The examples may name ids or scenarios, or need embeddings, that the model lacks.
    fn is_admitted(&self, server: &Server, headers: &[(&str, &str)]) -> bool {
        matches!(
            (self.send(server, headers).status, &*self.path),
            (200 | 404, _) | (422, "/search" | "/audience" | "/page" | "/experiments/7")
        )
    }
}

fn every_call(server: &Server) -> Vec<Call> {
    let document = server.get("/openapi.json").ok();
    let mut calls = Vec::new();
    for (path, operations) in document["paths"].as_object().unwrap() {
        for (method, operation) in operations.as_object().unwrap() {
            let role = match (method.as_str(), path.as_str()) {
                (_, "/health" | "/ready") => Role::Anyone,
                (_, "/predict" | "/predict/batch" | "/similar" | "/search" | "/events" | "/model" | "/metrics") => {
                    Role::Api
                }
                (_, "/popular" | "/page" | "/tokens" | "/lookup") => Role::Api,
                (_, "/audience" | "/items" | "/preview") => Role::Admin,
                _ if path.starts_with("/scenarios") || path.starts_with("/experiments") => Role::Admin,
                ("get", "/items/{id}" | "/items/{id}/image") | (_, "/users/{id}/merge") => Role::Api,
                (_, "/items/{id}" | "/users" | "/users/{id}") => Role::Admin,
                _ => panic!("say here who may call {method} {path}"),
            };
            assert_eq!(operation.get("security").is_some(), role > Role::Anyone, "{method} {path}");
            let examples = operation["requestBody"]["content"]["application/json"]["examples"].as_object();
            let body = examples.map(|examples| examples.values().next().unwrap()["value"].to_string());
            let method = method.to_uppercase();
            let path = path.replace("{id}", "7").replace("{name}", "7");
            calls.push(Call { method, path, body: body.unwrap_or_default(), role });
        }
    }
    assert!(calls.len() >= 16);
    calls
}

fn with_key(server: &Server, key: &str, method: &str, path: &str, body: Value) -> Reply {
    let body = if body.is_null() { String::new() } else { body.to_string() };
    server.request(method, path, &[("Authorization", &format!("Bearer {key}"))], body.as_bytes())
}

#[test]
fn every_route_needs_its_key() {
    let workspace = SHOP.trained(QUICK);
    let server = workspace.start(&["serve"], KEYS);
    let api = format!("Bearer {API_KEY}");
    let admin = format!("bearer {ADMIN_KEY}");
    let (open, closed): (Vec<_>, Vec<_>) = every_call(&server).into_iter().partition(|call| call.role == Role::Anyone);
    for call in &closed {
        assert_eq!(call.send(&server, &[]).headers["www-authenticate"], "Bearer", "{call:?}");
        for wrong in ["Bearer", "Bearer key-for", &format!("{admin}s"), &format!("Basic  {ADMIN_KEY}"), ADMIN_KEY] {
            call.send(&server, &[("Authorization", wrong)]).fails(401, &["key"]);
        }
        if call.role == Role::Admin {
            call.send(&server, &[("Authorization", &api)]).fails(403, &["admin key"]);
        }
    }
    assert!(!workspace.path("models/state.db").exists());
    for call in &closed {
        assert!(call.is_admitted(&server, &[("Authorization", &admin)]), "{call:?}");
        assert_eq!(call.is_admitted(&server, &[("Authorization", &api)]), call.role == Role::Api, "{call:?}");
    }
    for path in open.iter().map(|call| call.path.as_str()).chain(["/", "/web/main.js", "/docs", "/openapi.json"]) {
        assert_eq!(server.get(path).status, 200, "{path}");
    }
}

#[test]
fn a_key_that_is_not_set_matches_nothing() {
    let server = Workspace::trained(BASE, QUICK).start(&["serve"], &[KEYS[0], ("ALSIKE_ADMIN_KEY", "")]);
    with_key(&server, "", "GET", "/users/a", Value::Null).fails(401, &[]);
    with_key(&server, API_KEY, "GET", "/users/a", Value::Null).fails(403, &["ALSIKE_ADMIN_KEY"]);
}

#[test]
fn the_document_names_real_items_only_to_a_caller_with_a_key() {
    let server = Workspace::trained("user,item\na,unreleased\nb,unreleased\nb,y\n", QUICK).start(&["serve"], KEYS);
    assert!(!server.get("/openapi.json").ok().to_string().contains("unreleased"));
    assert_mentions(&with_key(&server, API_KEY, "GET", "/openapi.json", Value::Null).ok().to_string(), &["unreleased"]);
}

#[test]
fn no_auth_opens_the_basic_list_alone() {
    let workspace = SHOP.trained(QUICK);
    for (keys, refusal) in [(&[][..], 403), (KEYS, 401)] {
        let server = workspace.start(&["serve", "--no-auth"], keys);
        assert_eq!(server.predict(json!({"user_id": 1, "num_recommendations": 2, "offset": 1}))["source"], "personal");
        let more = json!({
            "history": [1], "explain": true, "filter": "price > 1", "exclude": [1], "candidates": [1],
            "include_seen": true, "fields": ["price"], "diversity": 0.5, "max_per": {"brand": 1},
        });
        for (field, value) in more.as_object().unwrap() {
            server.post("/predict", &json!({"user_id": 1, field: value})).fails(403, &["user_id"]);
        }
        for call in every_call(&server).iter().filter(|call| call.role > Role::Anyone && call.path != "/predict") {
            call.send(&server, &[]).fails(refusal, &[]);
        }
        let keyed = with_key(&server, API_KEY, "POST", "/predict", json!({"history": [1]}));
        assert_eq!(keyed.status, if keys.is_empty() { 403 } else { 200 });
    }
}

#[test]
fn without_a_key_no_list_reaches_past_a_hundred_items() {
    let server = SHOP.trained(QUICK).start(&["serve", "--no-auth"], KEYS);
    server.predict(json!({"user_id": 1, "num_recommendations": 100}));
    server.predict(json!({"user_id": 1, "offset": 95}));
    for (count, offset) in [(json!(101), 0), (json!("101"), 0), (Value::Null, 96), (json!(1), 100)] {
        let body = json!({"user_id": 1, "num_recommendations": count, "offset": offset});
        server.post("/predict", &body).fails(403, &["offset", "100"]);
        with_key(&server, API_KEY, "POST", "/predict", body).ok();
    }
    server.post("/predict", &json!({"user_id": 1, "offset": u64::MAX})).fails(403, &["100"]);
}

#[test]
fn more_than_ten_reasons_need_the_admin_key() {
    let workspace = SHOP.trained(QUICK);
    let keyed = workspace.start(&["serve"], KEYS);
    let open = workspace.serve();
    for (explain, status) in [(json!(true), 200), (json!(10), 200), (json!(11), 403)] {
        let single = json!({"user_id": 1, "explain": explain});
        let long = json!({"user_id": 1, "explain": explain, "exclude": vec![1; 10_000]});
        let batch = json!({"requests": [{"user_id": 2}, single]});
        for (path, body) in [("/predict", single), ("/predict", long), ("/predict/batch", batch)] {
            with_key(&keyed, API_KEY, "POST", path, body.clone()).json(status);
            with_key(&keyed, ADMIN_KEY, "POST", path, body.clone()).ok();
            open.post(path, &body).ok();
        }
    }
}

#[test]
fn a_caller_with_no_key_cannot_take_the_memory_for_large_bodies() {
    let server = Workspace::trained(BASE, QUICK).start(&["serve", "--no-auth"], KEYS);
    let body = format!(r#"{{"user_id": "a"{}}}"#, " ".repeat(12_000));
    server.request("POST", "/predict", &[], body.as_bytes()).fails(413, &[]);
}

#[test]
fn off_loopback_the_server_does_not_start_without_a_key() {
    // With no model, a server that let this pass would still stop before it listens.
    let args = ["serve", "--host", "0.0.0.0", "--port", "0"];
    for keys in [&[][..], &[("ALSIKE_API_KEY", " "), ("ALSIKE_ADMIN_KEY", "")]] {
        Workspace::new().run_with(&args, keys, b"").fails(&["ALSIKE_API_KEY", "--no-auth"]);
    }
}

#[test]
fn with_no_key_a_page_of_another_site_can_neither_read_nor_write() {
    let workspace = SHOP.trained(QUICK);
    let server = workspace.serve();
    let calls = every_call(&server);
    let own = format!("http://{}", server.address);
    let foreign: [&[(&str, &str)]; 7] = [
        &[("Origin", "https://shop.example"), ("Content-Type", "text/plain")],
        &[("Origin", "null")],
        &[("Origin", "http://127.0.0.1")],
        &[("Sec-Fetch-Site", "cross-site")],
        &[("Sec-Fetch-Site", "same-site")],
        &[("Host", "shop.example"), ("Origin", "http://shop.example"), ("Sec-Fetch-Site", "same-origin")],
        &[("Host", "localhost.shop.example")],
    ];
    for call in calls.iter().filter(|call| call.role > Role::Anyone) {
        for headers in foreign {
            let reply = call.send(&server, headers);
            reply.fails(403, &["other sites"]);
            assert!(!reply.headers.contains_key("access-control-allow-origin"));
        }
    }
    assert!(!workspace.path("models/state.db").exists());
    let page = [("Origin", own.as_str()), ("Sec-Fetch-Site", "same-origin")];
    for headers in [&[][..], &page, &[("Host", "localhost:8000")], &[("Host", "[::1]:8000")]] {
        assert!(calls.iter().all(|call| call.is_admitted(&server, headers)), "{headers:?}");
    }
}

#[test]
fn keys_and_histories_stay_out_of_the_log_and_the_manifest() {
    let workspace = Workspace::new();
    workspace.write("events.csv", format!("{BASE}private-user,private-item,1\n"));
    workspace.run_with(&["train", "events.csv"], KEYS, b"").succeeds();
    let server = workspace.start(&["serve", "--access-log", "--log-format", "json"], KEYS);
    let event = json!({"user_id": "private-user", "item_id": "private-item"});
    let calls = [
        (API_KEY, "POST", "/predict", json!({"user_id": "private-user", "history": ["private-item"]}), 200),
        (API_KEY, "POST", "/predict", json!({"history": "private-item"}), 422),
        (API_KEY, "POST", "/events", json!({"events": [event]}), 200),
        ("key-for-nothing", "GET", "/users/private-user?key=key-for-nothing", Value::Null, 401),
        (ADMIN_KEY, "GET", "/users/private-user", Value::Null, 200),
        (ADMIN_KEY, "DELETE", "/users/private-user", Value::Null, 200),
        (ADMIN_KEY, "GET", "/private-path", Value::Null, 404),
    ];
    for (key, method, path, body, status) in &calls {
        with_key(&server, key, method, path, body.clone()).json(*status);
    }
    let log = server.log();
    let lines = log.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let statuses = Vec::from_iter(lines.filter_map(|line| line["status"].as_u64()));
    assert_eq!(statuses, calls.map(|call| u64::from(call.4)));
    let metrics = String::from_utf8(with_key(&server, API_KEY, "GET", "/metrics", Value::Null).body).unwrap();
    for text in [log, metrics, workspace.manifest().to_string()] {
        assert!(!text.contains("private-") && !text.contains("key-for"), "{text}");
    }
}

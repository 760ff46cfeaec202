//! What a browser may do, and all that it may not.

use serde_json::{Value, json};

use crate::harness::{Server, Workspace, eventually, id, items};
use crate::shop::{ADMIN, API, KEYS};

const SHOP: Option<&str> = Some("https://shop.example");

/// With the scenario `home`, and the token of the user 7.
fn open_shop(workspace: &Workspace, flags: &[&str], keys: &[(&str, &str)]) -> (Server, String) {
    let server = workspace.start(&[&["serve"], flags].concat(), keys);
    server.call(ADMIN, None, "PUT /scenarios/home", json!({"filter": "price > 10"})).ok();
    let token = id(&server.call(API, None, "POST /tokens", json!({"user_id": 7})).ok()["token"]);
    (server, token)
}

#[test]
fn a_token_reaches_only_its_own_user_and_the_saved_scenarios() {
    let workspace = Workspace::shop();
    for (flags, keys) in [(&[][..], &KEYS[..]), (&["--no-auth"], &KEYS), (&[], &[])] {
        let (server, token) = open_shop(&workspace, flags, keys);
        let call = |route: &str, body| server.call(&token, None, route, body);
        let own = server.call(API, None, "POST /predict", json!({"user_id": 7, "filter": "price > 10"})).ok();
        assert_eq!(items(&call("POST /page", json!({"scenarios": ["home"]})).ok()["rows"][0]), items(&own));
        call("POST /page", json!({"scenarios": ["home"], "user_id": 8})).fails(403, &["own user"]);
        for key in ["filter", "boost", "pin", "candidates", "exclude", "fields", "explain", "offset"] {
            call("POST /page", json!({"scenarios": ["home"], key: null})).fails(422, &[key]);
        }

        let document = server.get("/openapi.json").ok();
        let mut refused = 0;
        for (path, operations) in document["paths"].as_object().unwrap() {
            for (method, _) in operations.as_object().unwrap().iter().filter(|it| it.1.get("security").is_some()) {
                let route =
                    format!("{} {}", method.to_uppercase(), path.replace("{id}", "7").replace("{name}", "home"));
                if route != "POST /page" && route != "POST /events" {
                    let body = if matches!(&**method, "get" | "delete") { Value::Null } else { json!({"user_id": 7}) };
                    call(&route, body).fails(403, &["token"]);
                    refused += 1;
                }
            }
        }
        assert!(refused > 25);

        let (rest, signature) = token.rsplit_once('.').unwrap();
        let other = id(&server.call(API, None, "POST /tokens", json!({"user_id": 8})).ok()["token"]);
        let unsigned = format!("eyJhbGciOiJub25lIn0.{}.", rest.split_once('.').unwrap().1);
        for forged in [format!("{}.{signature}", other.rsplit_once('.').unwrap().0), format!("{rest}."), unsigned] {
            server.call(&forged, None, "POST /page", json!({"scenarios": ["home"]})).fails(401, &["token"]);
        }
    }
}

#[test]
fn events_with_a_token_are_its_users_and_limited() {
    let workspace = Workspace::shop();
    let (server, token) = open_shop(&workspace, &[], &KEYS);
    let send = |events: Value| server.call(&token, None, "POST /events", json!({"events": events}));
    send(json!([{"item_id": 1, "user_id": 8}])).fails(403, &["events[0].user_id"]);
    send(json!([{"item_id": 1}, {"item_id": 2, "revenue": 5}])).fails(403, &["events[1].revenue"]);
    send(json!([{"item_id": 1, "value": 1e9}])).fails(403, &["value"]);
    send(json!([{"item_id": 1, "event": "zzz"}])).fails(422, &["zzz"]);
    let events = json!([{"item_id": 1, "event": "click", "id": "order-1"}, {"item_id": 999}]);
    assert_eq!(send(events.clone()).ok(), json!({"accepted": 1, "duplicates": 0, "of_unknown_items": 1}));
    assert_eq!(send(events).ok()["duplicates"], 1);
    let order = json!({"events": [{"user_id": 8, "item_id": 2, "id": "order-1", "revenue": 5}]});
    assert_eq!(
        server.call(API, None, "POST /events", order).ok()["accepted"],
        1,
        "a browser cannot take an order's id"
    );
    assert_eq!(Vec::from_iter(workspace.live_events().iter().map(|event| id(&event["user_id"]))), ["7", "8"]);
    server.call(API, None, "POST /events", json!({"events": [{"item_id": 1}]})).fails(422, &["events[0].user_id"]);

    send(vec![json!({"item_id": 3}); 201].into()).fails(422, &["at most 200"]);
    let flood = || send(vec![json!({"item_id": 3, "event": "view"}); 50].into());
    let refusal = (0..20).map(|_| flood()).find(|reply| reply.status != 200).unwrap();
    assert!(refusal.status == 429 && refusal.headers.contains_key("retry-after"));
    let other = id(&server.call(API, None, "POST /tokens", json!({"user_id": 8})).ok()["token"]);
    server.call(&other, None, "POST /events", json!({"events": [{"item_id": 3}]})).ok();
}

#[test]
fn only_an_allowed_origin_may_call() {
    let workspace = Workspace::shop();
    let page = json!({"scenarios": ["home"]});
    let (closed, token) = open_shop(&workspace, &[], &KEYS);
    let open = workspace.start(&["serve", "--allow-origin", "HTTPS://Shop.example:443/"], &KEYS);
    for (server, origin) in [(&closed, SHOP), (&open, Some("https://shop.example.evil.example")), (&open, Some("null"))]
    {
        let replies = [
            server.call(&token, origin, "POST /page", page.clone()),
            server.call("", origin, "POST /tokens", json!({})),
            server.call("", origin, "OPTIONS /page", Value::Null),
        ];
        assert!(replies.iter().all(|it| it.status > 400 && !it.headers.contains_key("access-control-allow-origin")));
    }
    for (bearer, route, status) in [(&*token, "POST /page", 200), ("", "OPTIONS /events", 204), ("", "POST /page", 401)]
    {
        let reply = open.call(bearer, SHOP, route, if status == 204 { Value::Null } else { page.clone() });
        assert_eq!((reply.status, reply.headers["access-control-allow-origin"].to_str().ok()), (status, SHOP));
    }
    let reply = open.call("", SHOP, "OPTIONS /predict", Value::Null);
    assert!(!reply.headers.contains_key("access-control-allow-origin"));
    open.call("", None, "POST /tokens", json!({})).fails(401, &["key"]);
    workspace.run(&["serve", "--allow-origin", "*"]).fails(&["--allow-origin", "https://"]);
}

#[test]
fn a_visitor_keeps_an_id_that_the_server_drew_until_they_log_in() {
    let workspace = Workspace::shop();
    let (server, users_token) = open_shop(&workspace, &["--allow-origin", SHOP.unwrap()], &KEYS);
    let ask = |earlier: &str, body| server.call(earlier, SHOP, "POST /tokens", body);
    ask("", json!({"user_id": 7})).fails(403, &["user_id"]);
    ask(&users_token, json!({"user_id": 8})).fails(403, &["user_id"]);
    assert_ne!(id(&ask(&users_token, json!({})).ok()["user_id"]), "7", "only a key renews a user's token");

    let first = ask("", json!({"expires_in": 1})).ok();
    let token = id(&first["token"]);
    assert_ne!(ask("", json!({})).ok()["user_id"], first["user_id"]);
    let page = || server.call(&token, SHOP, "POST /page", json!({"scenarios": ["home"]}));
    eventually("it expires", || (page().status == 401).then_some(()));
    assert_eq!(ask(&token, json!({})).ok()["user_id"], first["user_id"]);
    let fresh = id(&ask(&token, json!({})).ok()["token"]);
    server.call(API, None, "POST /users/7/merge", json!({"from": first["user_id"]})).ok();
    workspace.train_shop(&[]).succeeds();
    for server in [&server, &workspace.start(&["serve"], &KEYS)] {
        server.call(&fresh, None, "POST /events", json!({"events": [{"item_id": 1}]})).fails(401, &["logged in"]);
    }
    assert_ne!(ask(&token, json!({})).ok()["user_id"], first["user_id"]);
}

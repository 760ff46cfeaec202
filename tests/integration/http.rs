//! What clients of the FastAPI service rely on, and the server's limits.

use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::json;

use crate::harness::{Server, Workspace, array, assert_mentions, items, scored};
use crate::logs::{BASE, QUICK, SHOP};

#[test]
fn predict_and_health_keep_their_shape() {
    let workspace = SHOP.trained(QUICK);
    let server = workspace.serve();
    assert!(server.address.starts_with("127.0.0.1:"));
    assert_eq!(server.get("/health").ok(), json!({"status": "running", "model_loaded": true}));
    for (user, source) in [(json!(7), "personal"), (json!("7"), "personal"), (json!("007"), "popular")] {
        let reply = server.predict(json!({"user_id": user}));
        let list = &reply["recommendations"];
        let version = workspace.current();
        assert_eq!(
            reply,
            json!({"user_id": user, "recommendations": list, "source": source, "model_version": version})
        );
        assert_eq!(array(list).len(), 5);
        assert!(list[0]["item_id"].is_u64() && list[0].as_object().unwrap().len() == 2);
        assert!(scored(array(list)).is_sorted_by(|a, b| a.1 >= b.1));
    }
}

#[test]
fn an_invalid_body_is_a_422_that_names_the_cause() {
    let server = SHOP.trained(QUICK).serve();
    server.post("/predict", &json!({})).fails(422, &["user_id"]);
    for body in ["{", "[]", "null", "user_id=1"] {
        server.request("POST", "/predict", &[("Content-Type", "application/json")], body.as_bytes()).fails(422, &[]);
    }
    for (field, value, word) in [
        ("user_id", json!([1]), "user_id"),
        ("user_id", json!(1.5), "user_id"),
        ("num_recommendations", json!(-1), "num_recommendations"),
        ("num_recommendations", json!("many"), "num_recommendations"),
        ("num_recommendations", json!(10_001), "num_recommendations"),
        ("candidates", json!(vec![1; 100_001]), "candidates"),
        ("diversity", json!(2), "diversity"),
        ("filter", json!("colour = 'red'"), "colour"),
        ("filter", json!("price = 'low'"), "price"),
        ("filter", json!(format!("{}price > 1{}", "(".repeat(500), ")".repeat(500))), "filter"),
        ("fields", json!(["colour"]), "colour"),
        ("max_per", json!({"colour": 1}), "colour"),
    ] {
        let mut body = json!({"user_id": 1});
        body[field] = value;
        server.post("/predict", &body).fails(422, &[word]);
    }
    server.get("/nowhere").fails(404, &[]);
    server.get("/predict").fails(405, &[]);
}

#[test]
fn an_error_names_its_place_and_a_slip_its_likely_key() {
    let server = SHOP.trained(QUICK).serve();
    for (request, words) in [
        (r#"{"history": [true]}"#, "requests[1].history[0]: "),
        (r#"{"history": [1], "exclude": [1, 1.5]}"#, "requests[1].exclude[1]: "),
        (r#"{"user_id": 1, "fields": ["colour"]}"#, "requests[1].fields: "),
        (r#"{"user_id": 1, "user_id": 2}"#, "duplicate field `user_id`"),
        (r#"{"user_id": 1, "Ofset": 1}"#, "did you mean `offset`"),
        (r#"{"user_id": 1, "where": "price > 1"}"#, "did you mean `filter`"),
        (r#"{"history": [{"item_id": 1, "rating": 2}]}"#, "did you mean `value`"),
        (r#"{"user_id": 1, "item_ids": [1]}"#, "item_ids: does not apply"),
    ] {
        let body = format!(r#"{{"requests": [{{"user_id": 1, "trace": {{"a": [1]}}}}, {request}]}}"#);
        server.request("POST", "/predict/batch", &[], body.as_bytes()).fails(422, &[words]);
    }
}

#[test]
fn parsing_stops_at_the_first_entry_past_a_limit() {
    let server = SHOP.trained(QUICK).serve();
    for (path, key, entry, most) in [
        ("/predict", "history", "1,", 100_000),
        ("/predict", "exclude", "1,", 100_000),
        ("/predict", "candidates", "1,", 100_000),
        ("/predict", "fields", r#""a","#, 1000),
        ("/similar", "item_ids", "1,", 1000),
        ("/search", "vector", "1,", 100_000),
        ("/predict/batch", "requests", "{},", 1000),
    ] {
        // A parser that read on would report the broken end instead.
        let body = format!(r#"{{"{key}": [{}?"#, entry.repeat(most + 1));
        server.request("POST", path, &[], body.as_bytes()).fails(422, &[key, &format!("at most {most} entries")]);
    }
}

#[test]
fn an_encoded_body_is_a_415() {
    let server = Workspace::trained(BASE, QUICK).serve();
    let send = |path, coding| server.request("POST", path, &[("Content-Encoding", coding)], br#"{"user_id": "a"}"#);
    for path in ["/predict", "/events"] {
        let reply = send(path, "gzip");
        reply.fails(415, &["Content-Encoding"]);
        assert_eq!(reply.headers["accept-encoding"], "identity");
    }
    send("/predict", "Identity").ok();
}

#[test]
fn limits_allow_a_thousand_results_from_ten_thousand_candidates() {
    let rows: String = (0..1500).map(|item| format!("{},{item}\n", item % 100)).collect();
    let server = Workspace::trained(&format!("user,item\n{rows}"), QUICK).serve();
    let candidates: Vec<u32> = (0..10_000).collect();
    let reply = server.predict(json!({"user_id": 1, "num_recommendations": 1000, "candidates": candidates}));
    assert_eq!(items(&reply).len(), 1000);
}

/// A connection on which the head of a request is sent, and its body is not.
pub fn begin_request(server: &Server, length: usize) -> TcpStream {
    let mut stream = TcpStream::connect(&server.address).unwrap();
    stream.set_read_timeout(Some(std::time::Duration::from_secs(60))).unwrap();
    let headers = "Host: localhost\r\nContent-Type: application/json\r\nConnection: close\r\nExpect: 100-continue";
    write!(stream, "POST /predict HTTP/1.1\r\n{headers}\r\nContent-Length: {length}\r\n\r\n").unwrap();
    stream
}

/// The server may reset a connection after its reply, if it has not read the whole request.
pub fn rest_of(mut stream: TcpStream) -> String {
    let mut bytes = Vec::new();
    stream.read_to_end(&mut bytes).ok();
    String::from_utf8(bytes).unwrap()
}

#[test]
fn a_huge_body_is_a_413() {
    let server = Workspace::trained(BASE, QUICK).serve();
    let body = vec![b' '; (8 << 20) + 1];
    let mut stream = begin_request(&server, body.len());
    stream.write_all(&body).ok();
    assert_mentions(&rest_of(stream), &["HTTP/1.1 413", r#"{"detail":"#]);
    server.get("/health").ok();
}

#[cfg(unix)]
#[test]
fn sigterm_lets_a_request_in_flight_finish() {
    let mut server = Workspace::trained(BASE, QUICK).serve();
    let body = br#"{"user_id": "a"}"#;
    let mut stream = begin_request(&server, body.len());
    let mut go_on = *b"HTTP/1.1 100 Continue\r\n\r\n";
    stream.read_exact(&mut go_on).unwrap();
    server.signal("TERM");
    std::thread::sleep(std::time::Duration::from_millis(200));
    stream.write_all(body).unwrap();
    assert_mentions(&rest_of(stream), &["HTTP/1.1 200", "personal"]);
    assert!(server.wait().success());
}

#[test]
fn the_committed_openapi_document_is_current_and_served() {
    let workspace = Workspace::trained(BASE, QUICK);
    let printed = workspace.run(&["openapi"]).succeeds().stdout;
    assert!(printed == include_str!("../../openapi/openapi.json"), "run `alsike openapi > openapi/openapi.json`");
    let server = workspace.serve();
    let committed: serde_json::Value = serde_json::from_str(&printed).unwrap();
    // The paths differ in their examples, which are served with the model's own ids.
    assert_eq!(server.get("/openapi.json").ok()["components"], committed["components"]);
    assert_mentions(&String::from_utf8(server.get("/docs").body).unwrap(), &["swagger-ui"]);
}

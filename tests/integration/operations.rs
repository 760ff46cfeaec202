//! Readiness, metrics, request ids, and clients that are too many or too slow.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::{Duration, Instant};

use serde_json::json;

use crate::harness::{Workspace, assert_mentions, eventually};
use crate::http::{begin_request, rest_of};
use crate::logs::{BASE, QUICK, SHOP};

#[test]
fn ready_and_metrics_tell_what_was_served() {
    let workspace = Workspace::trained(BASE, QUICK);
    let server = workspace.serve();
    let version = workspace.current();
    assert_eq!(server.get("/ready").ok(), json!({"ready": true, "model_version": version, "state_up": true}));
    server.predict(json!({"user_id": "a", "num_recommendations": 2}));
    server.predict(json!({"user_id": "a", "num_recommendations": 3}));
    server.predict(json!({"user_id": "stranger", "num_recommendations": 1}));
    server.post("/predict", &json!({})).fails(422, &[]);
    server.record(json!(vec![json!({"user_id": "a", "item_id": "z", "id": 1}); 2]));
    let metrics = server.metrics();
    for (series, value) in [
        (r#"alsike_request_duration_seconds_count{route="/predict"}"#, 4.0),
        (r#"alsike_errors_total{route="/predict",status="422"}"#, 1.0),
        (r#"alsike_lists_total{source="personal"}"#, 2.0),
        (r#"alsike_lists_total{source="popular"}"#, 1.0),
        (&format!(r#"alsike_model_info{{version="{version}"}}"#), 1.0),
        ("alsike_short_lists_total", 1.0),
        ("alsike_events_total", 1.0),
        ("alsike_failed_reloads_total", 0.0),
        ("alsike_queue_depth", 0.0),
    ] {
        assert_eq!(metrics[series], value, "{series}");
    }
    assert!((0.0..600.0).contains(&metrics["alsike_model_age_seconds"]));
}

#[test]
fn every_reply_has_a_request_id_that_is_safe_to_log() {
    let server = Workspace::trained(BASE, QUICK).start(&["serve", "--access-log"], &[]);
    let id = |path, headers: &[_]| server.request("GET", path, headers, b"").headers["x-request-id"].clone();
    assert_ne!(id("/health", &[]), id("/nowhere", &[]));
    assert_eq!(id("/model", &[("X-Request-Id", "trace-7"), ("Sec-Fetch-Site", "cross-site")]), "trace-7");
    assert_ne!(id("/health", &[("X-Request-Id", "two words")]), "two words");
    assert_mentions(&server.log(), &["trace-7", "403"]);
    assert!(!server.log().contains("two words"));
}

#[test]
fn a_full_queue_says_when_to_try_again() {
    let server = SHOP.trained(QUICK).start(&["serve", "--queue", "1"], &[]);
    let batch = json!({"requests": vec![json!({"history": [1, 2, 3], "explain": true}); 500]});
    let refusal = eventually("a request is refused", || {
        let replies = std::thread::scope(|scope| {
            let clients = [(); 4].map(|()| scope.spawn(|| server.post("/predict/batch", &batch)));
            clients.map(|client| client.join().unwrap())
        });
        assert!(replies.iter().any(|reply| reply.status == 200));
        replies.into_iter().find(|reply| reply.status != 200)
    });
    refusal.fails(503, &["try again"]);
    assert_eq!(refusal.headers["retry-after"], "1");
    server.post("/predict/batch", &batch).ok();
}

#[test]
fn stalled_clients_hold_up_nobody() {
    let server = Workspace::trained(BASE, QUICK).start(&["serve", "--queue", "2"], &[]);
    let body = br#"{"user_id": "a"}"#;
    let stall = |_| {
        let [silent, mut halfway] = [(); 2].map(|()| TcpStream::connect(&server.address).unwrap());
        halfway.write_all(b"POST /predict HT").unwrap();
        (silent, halfway, begin_request(&server, body.len()))
    };
    let mut stalled = Vec::from_iter((0..20).map(stall));
    let start = Instant::now();
    assert_eq!(server.list_for("a")["source"], "personal");
    server.record(json!([{"user_id": "b", "item_id": "x"}]));
    // Well before the stalled ones are dropped.
    assert!(start.elapsed() < Duration::from_secs(10));
    let (.., mut late) = stalled.remove(0);
    late.write_all(body).unwrap();
    assert_mentions(&rest_of(late), &["HTTP/1.1 200", "personal"]);
}

#[test]
fn an_idle_connection_outlasts_a_load_balancer_and_a_slow_request_does_not() {
    let server = Workspace::trained(BASE, QUICK).serve();
    let [mut idle, mut in_head, mut paused] = [(); 3].map(|()| TcpStream::connect(&server.address).unwrap());
    let start = Instant::now();
    idle.write_all(b"GET /health HTTP/1.1\r\n\r\n").unwrap();
    assert!(idle.read(&mut [0; 1024]).unwrap() > 0);
    let in_body = begin_request(&server, 10);
    for part in ["GET /hea", "lth HTTP/1.1\r\nConnection:", " close\r\n\r\n"] {
        paused.write_all(part.as_bytes()).unwrap();
        std::thread::sleep(Duration::from_millis(1500));
    }
    assert_mentions(&rest_of(paused), &["HTTP/1.1 200"]);
    in_head.write_all(b"GET /").unwrap();
    while in_head.write_all(b"a").is_ok() {
        assert!(start.elapsed() < Duration::from_secs(40), "a head that trickles in is never dropped");
        std::thread::sleep(Duration::from_millis(300));
    }
    assert_mentions(&rest_of(in_body), &["HTTP/1.1 408"]);
    std::thread::sleep(Duration::from_secs(62).saturating_sub(start.elapsed()));
    idle.write_all(b"GET /ready HTTP/1.1\r\nConnection: close\r\n\r\n").unwrap();
    assert_mentions(&rest_of(idle), &["HTTP/1.1 200", "model_version"]);
}

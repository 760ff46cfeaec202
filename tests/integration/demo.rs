//! The first thing that a new user runs.

use crate::harness::{Workspace, array, eventually};

#[test]
fn the_demo_answers_the_request_that_it_prints() {
    let workspace = Workspace::new();
    let server = workspace.start(&["demo"], &[]);
    let curl = format!("curl http://{}/predict", server.address);
    let body = eventually("a request is printed", || {
        let log = server.log();
        serde_json::from_str(log.split_once(&curl)?.1.split_once("-d '")?.1.split_once('\'')?.0).ok()
    });
    let reply = server.predict(body);
    assert_eq!(reply["source"], "personal");
    assert!(array(&reply["recommendations"])[0]["fields"]["title"].is_string());
    assert!(!workspace.path("models").exists());
}

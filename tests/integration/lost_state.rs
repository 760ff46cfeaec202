//! A state that is missing, another one or restored is noticed, and stops writes and new versions until it is accepted.

use std::fs;

use serde_json::json;

use crate::harness::{Server, Workspace, assert_mentions, eventually, id, items};
use crate::logs::{BASE, QUICK};

/// With z hidden, c deleted, and a live event of d.
fn shop() -> (Workspace, Server) {
    let workspace = Workspace::trained(BASE, QUICK);
    let server = workspace.serve();
    server.send("PATCH", "/items/z", &json!({"available": false})).ok();
    server.delete("/users/c").ok();
    server.record(json!([{"user_id": "d", "item_id": "x"}]));
    (workspace, server)
}

fn remove_state(workspace: &Workspace) {
    for ending in ["", "-wal", "-shm"] {
        fs::remove_file(workspace.path(&format!("models/state.db{ending}"))).ok();
    }
}

#[track_caller]
fn assert_holds_on(workspace: &Workspace, server: &Server, words: &[&str]) {
    let ready = eventually("it is noticed", || Some(server.get("/ready").ok()).filter(|it| it["state_up"] == false));
    assert_mentions(&id(&ready["state_problem"]), words);
    assert_mentions(&server.log(), words);
    server.post("/events", &json!({"events": [{"user_id": "a", "item_id": "w"}]})).fails(503, words);
    assert!(!items(&server.list_for("a")).contains(&"z".into()));
    assert_eq!(server.get("/users/c").status, 404);
    assert_refused(workspace, words);
}

#[track_caller]
fn assert_refused(workspace: &Workspace, words: &[&str]) {
    let train = [&["train", "events.csv", "--force"], QUICK].concat();
    for command in [&train[..], &["serve", "--port", "0"], &["recommend", "--all"], &["state", "backup", "other.db"]] {
        workspace.run(command).fails(&[words, &["state accept"]].concat());
    }
}

#[track_caller]
fn wait_until_up(server: &Server) {
    eventually("the state is taken", || (server.get("/ready").ok()["state_up"] == true).then_some(()));
}

#[test]
fn a_removed_state_is_not_made_anew_until_it_is_accepted() {
    let (workspace, server) = shop();
    remove_state(&workspace);
    assert_holds_on(&workspace, &server, &["missing"]);
    assert!(!workspace.path("models/state.db").exists());
    workspace.run(&["state", "accept"]).succeeds();
    wait_until_up(&server);
    server.record(json!([{"user_id": "a", "item_id": "w"}]));
    assert_eq!(server.get("/users/d").status, 404);
    workspace.train(BASE, QUICK).succeeds();
}

#[test]
fn also_when_no_version_ever_saw_it_and_the_server_was_killed() {
    let (workspace, server) = shop();
    drop(server);
    remove_state(&workspace);
    assert_refused(&workspace, &["missing"]);
    workspace.run(&["serve", "--state", "no/such/state.db"]).fails(&["folder"]);
}

#[test]
fn another_state_in_its_place() {
    let (workspace, server) = shop();
    let (other, _its_server) = shop();
    other.run(&["state", "backup", "copy.db"]).succeeds();
    remove_state(&workspace);
    fs::copy(other.path("copy.db"), workspace.path("copy.db")).unwrap();
    fs::rename(workspace.path("copy.db"), workspace.path("models/state.db")).unwrap();
    eventually("it is seen", || server.log().contains("another").then_some(()));
    assert_holds_on(&workspace, &server, &["another"]);
}

#[cfg(unix)]
#[test]
fn an_earlier_copy_is_noticed_even_after_later_writes_to_it() {
    let (workspace, mut server) = shop();
    workspace.run(&["state", "backup", "early.db"]).succeeds();
    server.record(json!([{"user_id": "e", "item_id": "x"}]));
    // This opens a second connection.
    server.get("/users/e").ok();
    server.signal("TERM");
    server.wait();
    assert!(!workspace.path("models/state.db-wal").exists());

    // Models that know nothing of the later event write to the copy, so that its numbers pass the lost one.
    let unaware = Workspace::trained(BASE, QUICK);
    let early = workspace.path("early.db");
    unaware
        .start(&["serve", "--state", early.to_str().unwrap()], &[])
        .record(json!([{"user_id": "f", "item_id": "x"}]));
    unaware.run(&["state", "backup", "--state", early.to_str().unwrap(), "whole.db"]).succeeds();
    fs::rename(workspace.path("models/state.db"), workspace.path("latest.db")).unwrap();
    fs::copy(unaware.path("whole.db"), workspace.path("models/state.db")).unwrap();
    assert_refused(&workspace, &["restore"]);
    assert_eq!(workspace.start(&["serve", "--state", "latest.db"], &[]).totals("e"), "x=1");
}

#[test]
fn a_restore_reaches_a_running_server_and_keeps_later_deletions() {
    let (workspace, server) = shop();
    workspace.run(&["state", "backup", "backup.db"]).succeeds();
    server.record(json!([{"user_id": "e", "item_id": "x"}]));
    server.delete("/users/d").ok();
    server.send("PATCH", "/items/z", &json!({"available": true})).ok();
    workspace.train(BASE, QUICK).succeeds();
    workspace.models(&["rollback"]).succeeds();
    server.follow(&workspace);

    workspace.run(&["state", "restore", "backup.db"]).succeeds();
    eventually("the backup is served", || (server.get("/users/e").status == 404).then_some(()));
    for server in [&server, &workspace.serve()] {
        assert_eq!(server.get("/items/z").ok()["available"], false);
        assert_eq!([server.get("/users/c").status, server.get("/users/d").status], [404, 404]);
        server.record(json!([{"user_id": "a", "item_id": "w"}]));
    }
    workspace.train(BASE, QUICK).succeeds();
}

#[test]
fn a_backup_replaces_nothing_but_a_backup() {
    let (workspace, _server) = shop();
    for file in ["events.csv", "models/state.db"] {
        workspace.run(&["state", "backup", file]).fails(&["another file"]);
    }
    assert_eq!(workspace.read("events.csv"), BASE.as_bytes());
    workspace.run(&["state", "restore", "events.csv"]).fails(&["events.csv"]);
    workspace.run(&["state", "restore", "none.db"]).fails(&["none.db"]);
    for _ in 0..2 {
        workspace.run(&["state", "backup", "backup.db"]).succeeds();
    }
}

#[test]
fn a_reader_of_the_file_holds_up_no_write() {
    let (workspace, server) = shop();
    let reader = rusqlite::Connection::open(workspace.path("models/state.db")).unwrap();
    reader.execute_batch("BEGIN").unwrap();
    reader.query_row("SELECT count(*) FROM alsike_events", [], |_| Ok(())).unwrap();
    // More than a write may wait for, if each of them waited for the reader.
    std::thread::scope(|scope| {
        for user in 0..6 {
            let server = &server;
            scope.spawn(move || server.delete(&format!("/users/{user}")).ok());
        }
    });
    server.record(json!([{"user_id": "a", "item_id": "w"}]));
}

#[cfg(unix)]
#[test]
fn a_folder_that_cannot_be_written_to_is_served() {
    use std::os::unix::fs::MetadataExt;
    use std::os::unix::process::CommandExt;

    let (workspace, mut server) = shop();
    server.signal("TERM");
    server.wait();
    // Root may write anywhere, so it reads as nobody, who may not reach the binary's own folder.
    fs::copy(crate::harness::BINARY, workspace.path("alsike")).unwrap();
    let chmod = |mode| assert!(workspace.program("chmod", &["-R", mode, "."]).status().unwrap().success());
    chmod("a+rX,a-w");
    let mut command = workspace.program("./alsike", &["recommend", "--user", "d"]);
    if workspace.path("alsike").metadata().unwrap().uid() == 0 {
        command.uid(65534);
    }
    let output = command.output().unwrap();
    chmod("u+w");
    let list = String::from_utf8_lossy(&output.stdout);
    assert!(list.contains("personal") && !list.contains(",z,"), "{list}{}", String::from_utf8_lossy(&output.stderr));
}

#[test]
fn users_who_no_longer_fit_in_memory_are_read_from_the_state() {
    let (workspace, server) = shop();
    server
        .record(json!(Vec::from_iter((0..200).map(|at| json!({"user_id": format!("u{}", at % 50), "item_id": "y"})))));
    let deployment = alsike_api::Deployment::open(workspace.path("models"), None).unwrap();
    let (overlay, _) = deployment.follow(&workspace.current(), 2000).unwrap();
    assert!(overlay.served().live_bytes() <= 2000);
    for user in 0..50 {
        assert_eq!(overlay.served().person(&format!("u{user}")).live[0].total, 4.0);
    }
}

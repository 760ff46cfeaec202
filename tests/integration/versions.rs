//! A version is whole or absent, and damage is found before it is served.

use std::fs;
use std::process::Stdio;
use std::time::Instant;

use crate::harness::{BINARY, Workspace, eventually};
use crate::logs::{BASE, SHOP, Shape};

#[test]
fn a_missing_model_says_what_to_do() {
    for args in [&["serve", "--port", "0"][..], &["recommend", "--all"]] {
        Workspace::new().run(args).fails(&["no model", "alsike train"]);
    }
}

#[test]
fn damage_to_any_file_is_named() {
    let workspace = SHOP.trained(&[]);
    let manifest = workspace.manifest();
    for name in manifest["files"].as_object().unwrap().keys().map(String::as_str).chain(["manifest.json"]) {
        let file = workspace.version_file(name);
        let whole = workspace.read(&file);
        let mut flipped = whole.clone();
        flipped[whole.len() / 2] ^= 0x80;
        for damaged in [&flipped[..], &whole[..whole.len() / 2]] {
            workspace.write(&file, damaged);
            workspace.run(&["recommend", "--user", "1"]).fails(&[name]);
        }
        fs::remove_file(workspace.path(&file)).unwrap();
        workspace.run(&["recommend", "--user", "1"]).fails(&[name]);
        workspace.write(&file, whole);
    }
}

#[test]
fn a_damaged_model_is_not_served_and_training_cures_it() {
    let workspace = Workspace::trained(BASE, &[]);
    workspace.write(&workspace.version_file("item_factors.parquet"), "");
    workspace.run(&["serve", "--port", "0"]).fails(&["damaged", "item_factors.parquet"]);
    workspace.write("models/CURRENT", "gone\n");
    workspace.run(&["serve", "--port", "0"]).fails(&["gone"]);
    workspace.train(BASE, &[]).succeeds();
    assert_eq!(workspace.recommend(&["--user", "a"]).len(), 2);
}

#[cfg(unix)]
#[test]
fn a_failed_write_leaves_the_old_version_in_service() {
    let workspace = Workspace::trained(BASE, &[]);
    let listing = || fs::read_dir(workspace.path("models")).unwrap().count();
    let before = (workspace.current(), listing(), workspace.recommend(&["--all"]));
    workspace.write("events.csv", SHOP.csv());
    // With the signal ignored, writing past the limit fails as it does on a full disk.
    let script = r#"trap '' XFSZ; ulimit -f 8; exec "$0" train events.csv --plain"#;
    let output = workspace.program("sh", &["-c", script, BINARY]).output().unwrap();
    assert_eq!(output.status.code(), Some(1), "{output:?}");
    assert_eq!((workspace.current(), listing(), workspace.recommend(&["--all"])), before);
}

#[test]
fn a_kill_at_any_moment_leaves_a_whole_version_in_service() {
    let flags = ["train", "events.csv", "--plain", "--iterations", "1"];
    let start = Instant::now();
    let workspace = Workspace::trained(&Shape { users: 8000, events_each: 5, ..SHOP }.csv(), &flags[2..]);
    let duration = start.elapsed();
    let list = workspace.recommend(&["--user", "1"]);
    let listing = || fs::read_dir(workspace.path("models")).unwrap().count();
    for moment in 0..8 {
        let before = listing();
        let mut child = workspace.program(BINARY, &flags).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        if moment < 4 {
            std::thread::sleep(duration * moment / 4);
        } else {
            eventually("saving starts", || (listing() != before || child.try_wait().unwrap().is_some()).then_some(()));
            std::thread::sleep(duration * (moment - 4) / 50);
        }
        child.kill().and_then(|()| child.wait()).unwrap();
        assert_eq!(workspace.recommend(&["--user", "1"]), list);
    }
    workspace.run(&flags).succeeds();
}

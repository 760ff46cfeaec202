//! A version that looks like an accident is kept, but not put in service.

use rand::RngExt;
use serde_json::{Value, json};

use crate::harness::{Workspace, assert_mentions, id};
use crate::logs::{BASE, QUICK, SHOP, Shape, Values, seeded};

/// Everyone draws from the same few hits and the same long tail.
fn nothing_but_popularity(seed: u64, timed: bool) -> String {
    let mut random = seeded(seed);
    let mut text = format!("user,item{}\n", if timed { ",timestamp" } else { "" });
    for event in 0..8000 {
        let item = (random.random::<f64>().powi(3) * 300.0) as usize;
        let time = format!(",{}", 1_760_000_000 + random.random_range(0..10_000_000));
        text += &format!("{},{item}{}\n", event / 10, if timed { &time } else { "" });
    }
    text
}

/// Trains again with some of the settings in service changed, which the gate must refuse until it is forced.
#[track_caller]
fn assert_refuses(workspace: &Workspace, changes: Value, words: &[&str]) {
    let before = workspace.current();
    let mut settings = workspace.manifest()["settings"].clone();
    settings.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    workspace.write("params.json", settings.to_string());
    workspace.run(&["train", "events.csv", "--params", "params.json"]).fails(words);
    assert_eq!(workspace.current(), before);
    workspace.run(&["train", "events.csv", "--params", "params.json", "--force"]).succeeds();
    assert_ne!(workspace.current(), before);
}

#[test]
fn less_than_half_the_events_is_refused_but_kept() {
    let workspace = Workspace::trained(BASE, QUICK);
    let before = workspace.current();
    let two = "user,item\na,x\nb,y\n";
    let three = "user,item\na,x\nb,y\nb,x\n";
    workspace.train(two, QUICK).fails(&["2 events", "half", "--force"]);
    assert_eq!(workspace.current(), before);
    let kept = workspace.models(&["list", "--json"]).json()[0].clone();
    assert_mentions(kept["refused"].as_str().unwrap(), &["half"]);
    workspace.models(&["use", &id(&kept["version"])]).succeeds();

    for (events, flags) in [(three, &[][..]), (two, &["--force"])] {
        workspace.models(&["use", &before]).succeeds();
        workspace.train(events, flags).succeeds();
        assert_ne!(workspace.current(), before);
    }
}

#[test]
fn clearly_worse_than_popular_is_refused() {
    let workspace = Workspace::trained(&nothing_but_popularity(1, false), QUICK);
    let overfitted = json!({"plain": false, "factors": 64, "reg": 0.001, "reg_scaling": "none", "alpha": 40});
    assert_refuses(&workspace, overfitted, &["clearly worse", "popular"]);
}

#[test]
fn ratings_are_held_to_biases_alone() {
    let ratings = Shape { values: Values::Ratings, ..SHOP }.csv();
    let workspace = Workspace::trained(&ratings, &["--explicit"]);
    let overfitted = json!({"factors": 8, "reg": 0.001, "reg_scaling": "none", "item_prior": false});
    assert_refuses(&workspace, overfitted, &["clearly worse", "biases"]);
}

#[test]
fn plain_skips_the_check_of_quality() {
    let overfitted = ["--plain", "--factors", "64", "--reg", "0.001", "--reg-scaling", "none", "--alpha", "40"];
    let workspace = Workspace::trained(&nothing_but_popularity(1, false), &overfitted);
    workspace.run(&["train", "events.csv", "--params", "current"]).succeeds();
    assert!(workspace.manifest()["quality"].is_null());
}

#[test]
fn the_default_passes_on_nothing_but_popularity() {
    for (seed, timed) in [(1, false), (2, true), (3, false)] {
        let workspace = Workspace::trained(&nothing_but_popularity(seed, timed), &[]);
        assert!(workspace.manifest()["quality"].is_object());
    }
}

#[test]
fn a_catalogue_that_is_forgotten_cut_or_short_of_a_field_is_refused() {
    let workspace = SHOP.trained(QUICK);
    let before = workspace.current();
    workspace.train(SHOP.csv(), QUICK).fails(&["no --catalog", "--force"]);
    let whole = String::from_utf8(workspace.read("items.csv")).unwrap();
    let first_lines = |count| Vec::from_iter(whole.lines().take(count)).join("\n");
    let rewritten = |row: fn(usize) -> String| {
        format!("item_id,title,price,brand\n{}", String::from_iter((0..SHOP.items).map(row)))
    };
    let train = |catalog: String| {
        workspace.write("later.csv", catalog);
        workspace.train(SHOP.csv(), &[QUICK, &["--catalog", "later.csv"]].concat())
    };
    train(first_lines(80)).fails(&["79 items", "120"]);
    train(whole.replace("brand", "maker")).fails(&["lost", "brand"]);
    train(rewritten(|item| format!("{item},Item,1,\n"))).fails(&["no values", "brand"]);
    train(rewritten(|item| format!("{item},Item,1,7\n"))).fails(&["a number", "brand"]);
    train(rewritten(|item| format!("{},Item,1,b\n", item + 100))).fails(&["covers"]);
    assert_eq!(workspace.current(), before);
    train(first_lines(110)).succeeds();
}

#[test]
fn the_current_params_bring_their_column_flags() {
    let events = "buyer,user_id,thing,quantity\na,1,x,5\nb,1,x,7\n";
    let flags = ["--user-column", "buyer", "--item-column", "thing", "--value-column", "none"];
    let workspace = Workspace::trained(events, &[QUICK, &flags].concat());
    let is_read_alike = || {
        workspace.train(events, &["--params", "current"]).succeeds();
        assert_eq!(workspace.serve().totals("a"), "x=1");
    };
    is_read_alike();
    // As a version from before flags were recorded.
    let mut manifest = workspace.manifest();
    manifest["data"].as_object_mut().unwrap().remove("flags").unwrap();
    workspace.write(&workspace.version_file("manifest.json"), manifest.to_string());
    is_read_alike();
    workspace.train(events, &["--params", "current", "--value-column", "quantity"]).succeeds();
    assert_eq!(workspace.serve().totals("a"), "x=5");
    workspace.train(BASE, &["--params", "current"]).succeeds();
}

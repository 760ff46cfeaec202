//! The default holds up on logs of many shapes, and its settings can be reused.

use crate::harness::{Workspace, number};
use crate::logs::{SHOP, Shape, Values};

const LARGER: Shape = Shape { users: 1500, items: 600, ..SHOP };

/// Clearly worse is under the 95% interval of a baseline.
#[track_caller]
fn assert_holds_up(shape: Shape) {
    let workspace = Workspace::new();
    workspace.write("events.csv", shape.csv());
    let report = workspace.run(&["evaluate", "events.csv", "--json"]).json();
    let model = number(&report["model"]["ndcg"]);
    for baseline in ["popular", "neighbours"] {
        let floor = number(&report["baselines"][baseline]["intervals"]["ndcg"][0]);
        assert!(model >= floor, "NDCG is {model}, but that of {baseline} is at least {floor}");
    }
}

#[test]
fn on_play_counts() {
    assert_holds_up(Shape { values: Values::Plays, ..LARGER });
}

#[test]
fn on_five_events_a_user() {
    assert_holds_up(Shape { users: 4000, events_each: 5, ..LARGER });
}

#[test]
fn with_no_times() {
    assert_holds_up(Shape { timed: false, ..LARGER });
}

#[test]
fn given_settings_are_held_fixed() {
    let settings = &SHOP.trained(&["--factors", "5", "--alpha", "3"]).manifest()["settings"];
    assert_eq!((number(&settings["factors"]), number(&settings["alpha"])), (5.0, 3.0));
}

#[test]
fn params_reproduce_a_tuned_model() {
    let workspace = Workspace::trained(&SHOP.csv(), &["--seed", "4"]);
    let (tuned, factors, file) =
        (workspace.manifest(), workspace.factor_files(), workspace.version_file("manifest.json"));
    assert!(tuned["quality"].is_object());
    for params in ["current", &file] {
        workspace.run(&["train", "events.csv", "--params", params]).succeeds();
        assert_ne!(workspace.manifest()["version"], tuned["version"]);
        assert_eq!(workspace.manifest()["settings"], tuned["settings"]);
        assert!(workspace.factor_files() == factors);
    }
    Workspace::new().train(SHOP.csv(), &["--params", "current"]).fails(&["no model"]);
}

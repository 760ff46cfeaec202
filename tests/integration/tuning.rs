//! The default holds up on logs of many shapes, and its settings can be reused.

use serde_json::{Value, json};

use crate::harness::{Workspace, items, number, scored};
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
    let tuned = workspace.manifest();
    let factors = workspace.factor_files();
    let file = workspace.version_file("manifest.json");
    assert!(tuned["quality"].is_object());
    for params in ["current", &file] {
        workspace.run(&["train", "events.csv", "--params", params]).succeeds();
        assert_ne!(workspace.manifest()["version"], tuned["version"]);
        assert_eq!(workspace.manifest()["settings"], tuned["settings"]);
        assert!(workspace.factor_files() == factors);
    }
    Workspace::new().train(SHOP.csv(), &["--params", "current"]).fails(&["no model"]);
}

/// The share of the shop's lists that is of each user's own taste.
fn share_of_own_taste(workspace: &Workspace) -> f64 {
    let index = |id: &Value| crate::harness::id(id).parse::<usize>().ok();
    let rows = workspace.recommend(&["--all"]);
    let pairs: Vec<_> = rows.iter().filter_map(|row| index(&row["user_id"]).zip(index(&row["item_id"]))).collect();
    pairs.iter().filter(|(user, item)| user % 6 == item % 6).count() as f64 / pairs.len() as f64
}

/// `events` with another value in one column of every 33rd row.
fn spoilt(events: &str, column: usize, value: &str) -> String {
    let row = |(at, line): (usize, &str)| {
        let mut cells: Vec<&str> = line.split(',').collect();
        cells[column] = if at % 33 == 1 { value } else { cells[column] };
        cells.join(",") + "\n"
    };
    events.lines().enumerate().map(row).collect()
}

const EVERY_KIND: [&[&str]; 3] =
    [&["--factors", "8"], &["--plain", "--factors", "6"], &["--explicit", "--factors", "4"]];

fn events_for(flags: &[&str]) -> String {
    let values = if flags.contains(&"--explicit") { Values::Ratings } else { Values::Quantities };
    Shape { values, ..SHOP }.csv()
}

#[test]
fn barcodes_for_values_leave_the_model_as_good() {
    for flags in EVERY_KIND {
        let events = events_for(flags).replace("rating", "value");
        let workspace = Workspace::trained(&events, &[flags, &["--force"]].concat());
        let good = share_of_own_taste(&workspace);
        for barcode in ["500123456789", "-40170725"] {
            workspace.train(spoilt(&events, 2, barcode), &["--params", "current", "--force"]).succeeds();
            let share = share_of_own_taste(&workspace);
            assert!(share > 0.9 * good, "{share} against {good} with {barcode} and {flags:?}");
        }
        let server = workspace.serve();
        let list =
            |value| server.predict(json!({"history": [{"item_id": 1, "value": value}, {"item_id": 7, "value": 4}]}));
        let typical = number(&workspace.manifest()["calibration"]["outliers"]["typical_total"]);
        assert_eq!(list(500_123_456_789.0), list(typical));
    }
}

#[test]
fn an_enormous_user_changes_no_setting_and_no_other_list() {
    let bot: String = (0..20_000).map(|item| format!("99999,{item},5,1770100000\n")).collect();
    for flags in EVERY_KIND {
        let flags = [flags, &["--force"]].concat();
        let events = events_for(&flags);
        let without = Workspace::trained(&events, &flags);
        let with = Workspace::trained(&(events + &bot), &flags);
        assert_eq!(with.manifest()["settings"], without.manifest()["settings"]);
        assert_eq!(with.manifest()["calibration"]["outliers"]["ignored_items"], 20_000 - SHOP.items);
        for user in ["0", "1", "2"] {
            let best = |workspace: &Workspace| scored(&workspace.recommend(&["--user", user]))[0].1;
            assert!((best(&with) / best(&without) - 1.0).abs() < 0.1, "user {user} with {flags:?}");
        }
        assert_eq!(with.serve().list_for("99999")["source"], "personal");
    }
}

#[test]
fn wrong_clocks_do_not_move_the_log_but_a_burst_does() {
    let events = SHOP.csv().replace(",176", ",146");
    let end = |workspace: &Workspace| number(&workspace.manifest()["calibration"]["reference_time"]) / 1000.0;
    let favourite = |workspace: &Workspace| items(&workspace.serve().list_for("stranger")).remove(0);
    let workspace = Workspace::trained(&events, &["--factors", "8"]);
    let true_end = end(&workspace);
    let burst = |time: u64| (0..50).map(|user| format!("{user},500,1,{time}\n")).collect::<String>();
    let retrain = |events: String| workspace.train(events, &["--params", "current", "--force"]).succeeds();

    retrain(events.clone() + &burst(1_700_000_000));
    assert_eq!(end(&workspace), true_end);
    assert_ne!(favourite(&workspace), "500");
    assert!(workspace.manifest()["quality"]["split"].as_str().unwrap().contains("2016"));

    retrain(events.clone() + &burst(1_480_000_000));
    assert_eq!((end(&workspace), favourite(&workspace)), (1_480_000_000.0, "500".into()));

    let early = Workspace::trained(&spoilt(&events, 3, "86400"), &["--factors", "8"]);
    assert!(number(&early.manifest()["settings"]["popular_half_life_days"]) < 120.0);
}

#[test]
fn one_busy_day_does_not_take_over_a_model_that_forgets_quickly() {
    let events = SHOP.csv();
    let workspace = Workspace::trained(&events, &["--factors", "8"]);
    let mut manifest = workspace.manifest();
    manifest["settings"]["half_life_days"] = json!(3.0);
    workspace.write("quick.json", manifest.to_string());
    let unit = |events: String| {
        workspace.train(events, &["--params", "quick.json", "--force"]).succeeds();
        number(&workspace.manifest()["calibration"]["unit"])
    };
    let busy: String = (0..SHOP.items).map(|item| format!("99999,{item},9,1770000000\n")).collect();
    let without = unit(events.clone());
    let with = unit(events + &busy);
    assert!(with < 1.1 * without, "the mean strength went from {without} to {with}");
}

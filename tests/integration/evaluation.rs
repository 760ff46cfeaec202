//! Splits and metrics, on logs small enough to check by hand.

use serde_json::Value;

use crate::harness::{Workspace, assert_mentions, number};
use crate::logs::{BASE, QUICK, SHOP};

fn evaluate(train: &str, test: &str, flags: &[&str]) -> Value {
    let workspace = Workspace::new();
    workspace.write("train.csv", train);
    workspace.write("test.csv", format!("user,item,value\n{test}"));
    workspace.run(&[&["evaluate", "train.csv", "--test", "test.csv", "--json"], flags].concat()).json()
}

#[test]
fn unknown_users_and_items_are_counted() {
    for (flags, measure) in [(&[][..], "ndcg"), (&["--explicit"], "rmse")] {
        let report = evaluate(BASE, "a,z,1\nnew,x,1\nnewer,y,1\nb,fresh,1\n", flags);
        assert_eq!(["rows", "unknown_user", "unknown_item"].map(|key| number(&report["test"][key])), [4.0, 2.0, 1.0]);
        assert!(number(&report["model"][measure]).is_finite());
    }
}

#[test]
fn rmse_covers_unknown_users_too() {
    let rmse = number(&evaluate(BASE, "a,z,1\nnew,fresh,3\n", &["--explicit"])["model"]["rmse"]);
    assert!((rmse - 2f64.sqrt()).abs() < 0.01, "{rmse}");
}

#[test]
fn a_repeated_pair_is_never_on_both_sides() {
    let workspace = Workspace::new();
    let mut events = "user,item,time\n".to_owned();
    for line in SHOP.csv().lines().skip(1) {
        let cells: Vec<u64> = line.split(',').map(|cell| cell.parse().unwrap_or(0)).collect();
        events.extend((0..5).map(|repeat| format!("{},{},{}\n", cells[0], cells[1], cells[3] + repeat * 500_000)));
    }
    workspace.write("events.csv", events);
    for split in ["time", "user-time", "random"] {
        let report = workspace.run(&[&["evaluate", "events.csv", "--json", "--split", split], QUICK].concat()).json();
        assert!(number(&report["test"]["rows"]) > 0.0);
        assert_eq!(report["test"]["repeats"], 0, "{split}");
    }
}

#[test]
fn one_hit_in_a_list_of_four() {
    let model = &evaluate(&format!("{BASE}d,v,1\n"), "d,x,1\n", &["-k", "4"])["model"];
    assert_eq!(["precision", "recall", "hit_rate"].map(|key| number(&model[key])), [0.25, 1.0, 1.0]);
}

#[test]
fn a_list_with_no_hit_scores_zero() {
    let train = "user,item,value\na,x,1\na,y,1\nb,x,1\nb,y,1\nc,x,1\nd,z,1\n";
    let model = &evaluate(train, "c,z,1\n", &["-k", "1"])["model"];
    assert_eq!(["precision", "recall", "ndcg"].map(|key| number(&model[key])), [0.0; 3]);
}

#[test]
fn one_event_a_user_trains_but_cannot_be_evaluated() {
    let rows: String = (0..2000).map(|user| format!("{user},{}\n", user % 40)).collect();
    let workspace = Workspace::new();
    let outcome = workspace.train(format!("user,item\n{rows}"), &[]).succeeds();
    assert_mentions(&outcome.stderr, &["nothing could be evaluated"]);
    workspace.run(&["evaluate", "events.csv"]).fails(&["nothing can be evaluated"]);
}

#[test]
fn every_split_can_hold_out_repeats() {
    let rows: String =
        (0..3000).map(|row| format!("{},{},{}\n", row % 50, row % 250, 1_760_000_000 + 60 * row)).collect();
    let workspace = Workspace::new();
    workspace.write("events.csv", format!("user,item,time\n{rows}"));
    for split in ["time", "user-time", "random"] {
        let report = workspace
            .run(&[&["evaluate", "events.csv", "--json", "--repeats", "--split", split], QUICK].concat())
            .json();
        assert!(number(&report["test"]["repeats"]) > 100.0, "{split}");
    }
}

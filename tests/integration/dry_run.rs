//! `train --dry-run`.

use crate::exported::{spelled, typed_counts};
use crate::harness::{Workspace, assert_mentions};

#[test]
fn it_shows_the_reading_and_writes_nothing() {
    let workspace = Workspace::new();
    workspace.write("items.csv", "code,price\n501,2\n");
    let outcome = workspace.train(typed_counts(), &["--dry-run", "--catalog", "items.csv"]).succeeds();
    let first = "user 101, item 501, value 1, at 2026-03-01T21:20:00Z, event view";
    assert_mentions(
        &outcome.stdout,
        &["150 rows", "value = count", "cart (intent)", first, "id = code", "price (a number)"],
    );
    assert!(!workspace.path("models").exists());
}

#[test]
fn it_fails_where_training_is_sure_to() {
    let outcome =
        Workspace::new().train(spelled("user,item", |it| format!("{},{}", it.user, it.date())), &["--dry-run"]);
    assert_mentions(&outcome.stdout, &["The first events"]);
    outcome.fails(&["dates as its items"]);
}

#[test]
fn it_reads_only_the_start_and_holds_no_doubt_against_the_rest() {
    let rows: String = (0..200_000).map(|user| format!("{user},7,03/04/2026\n")).collect();
    let outcome = Workspace::new().train(format!("user,item,date\n{rows}1,2,never\n"), &["--dry-run"]).succeeds();
    assert_mentions(&outcome.stdout, &["Only the first rows", "--date-order", "training will stop", "only one item"]);
}

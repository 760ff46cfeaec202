//! Bad, blank and oddly spelled cells in event logs.

use serde_json::json;

use crate::harness::{Workspace, assert_mentions};
use crate::logs::{BASE, QUICK};

#[test]
fn a_header_alone_leaves_the_version_in_service() {
    let workspace = Workspace::trained(BASE, &[]);
    let version = workspace.current();
    workspace.train("user,item,value\n", &[]).fails(&["events.csv", "no rows"]);
    assert_eq!(workspace.current(), version);
}

#[test]
fn a_bad_value_is_named_with_its_file_line_and_column() {
    for value in ["NaN", "inf", "1e39", "many", "-3-"] {
        Workspace::new().train(format!("{BASE}d,x,{value}\n"), &[]).fails(&["events.csv, line 8, column value", value]);
    }
}

#[test]
fn line_numbers_hold_for_any_line_end_and_far_into_a_file() {
    for (end, pairs) in [("\n", 2), ("\r\n", 2), ("\r", 2), ("\n", 90_000), ("\r\n", 90_000)] {
        let rows = "a,x,1,\"two\nlines\"\n\nb,y,1,\n".repeat(pairs);
        let text = format!("Sales export\n\nuser,item,value,note\n{rows}c,z,oops,\n").replace('\n', end);
        Workspace::new().train(text, &[]).fails(&[&format!("line {},", 4 + 4 * pairs), "oops"]);
    }
    let lines = "{\"user\": 1, \"item\": 2, \"value\": 1}\n".repeat(40_000);
    Workspace::new().train(lines + "{\"user\": 1,\n", &[]).fails(&["line 40001:"]);
}

#[test]
fn rows_with_a_blank_id_are_skipped_and_counted() {
    let workspace = Workspace::new();
    assert_mentions(&workspace.train(format!("{BASE},x,1\na,,1\n"), &[]).succeeds().stderr, &["6 kept, 2 skipped"]);
    assert_eq!(workspace.factor_files(), Workspace::trained(BASE, &[]).factor_files());
}

#[test]
fn times_come_as_text_seconds_or_milliseconds() {
    let events = "user,item,time\na,x,2026-03-04 10:00:00+02\nb,x,1772611200\nc,x,1772611200000\n";
    let data = &Workspace::trained(events, &[]).manifest()["data"];
    assert_eq!([&data["first_time"], &data["last_time"]], ["2026-03-04T08:00:00Z"; 2]);
    assert_eq!(data["undated"], 0);
}

#[test]
fn dates_with_two_readings_ask_for_the_order() {
    let (workspace, events) = (Workspace::new(), "user,item,date\na,x,04-03-2026\nb,y,04-03-2026\n");
    workspace.train(events, &[]).fails(&["line 2", "--date-order"]);
    workspace.train(events, &["--date-order", "mdy"]).succeeds();
    assert_eq!(workspace.manifest()["data"]["first_time"], "2026-04-03T00:00:00Z");
}

#[test]
fn a_minus_may_be_brackets_or_come_last() {
    let server = Workspace::trained("user,item,value\na,x,1\nb,x,(2.5)\nc,x,2.5-\n", QUICK).serve();
    for user in ["b", "c"] {
        assert_eq!(server.get(&format!("/users/{user}")).ok()["history"][0]["value"], json!(-2.5));
    }
}

#[test]
fn an_unusual_column_name_gets_the_flag_to_pass() {
    let (workspace, events) = (Workspace::new(), BASE.replace("item", "article"));
    workspace.train(&events, &[]).fails(&["--item-column article"]);
    workspace.run_with(&["train", "events.csv"], &[("ALSIKE_ITEM_COLUMN", "article")], b"").succeeds();
}

#[test]
fn where_is_like_removing_the_rows() {
    let kept = "user,item,value,country\na,x,1,France\na,y,2,Spain\nb,y,1,France\n";
    let all = format!("{kept}b,z,-1,France\nc,x,1,Italy\nd,x,1,\n");
    let workspace = Workspace::trained(&all, &["--where", "value > 0 AND country IN ('France', 'Spain')"]);
    assert_eq!(workspace.manifest()["data"]["filtered"], 3);
    assert_eq!(workspace.factor_files(), Workspace::trained(kept, &[]).factor_files());
    workspace.train(&all, &["--where", "region = 'EU'"]).fails(&["--where", "region"]);
    workspace.train(&all, &["--where", "value > 9"]).fails(&["left out 6 rows"]);
}

#[test]
fn json_lines_under_a_comment_are_not_taken_for_csv() {
    let events = "# export\n{\"user\": 1, \"item\": 2}\n{\"user\": 2, \"item\": 2}\n";
    Workspace::new().train(events, &[]).fails(&["line 1", "not a JSON object"]);
}

#[test]
fn a_bad_condition_is_explained_once() {
    let workspace = Workspace::trained(BASE, QUICK);
    let commands = [["train", "events.csv", "--where", "size > 1"], ["recommend", "--all", "--filter", "size > 1"]];
    let errors = commands.map(|args| workspace.run(&args).stderr);
    assert!(errors.iter().all(|error| error.matches("`size`").count() == 1), "{errors:#?}");
}

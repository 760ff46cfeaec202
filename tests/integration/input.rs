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
    let workspace = Workspace::new();
    let events = "user,item,date\na,x,04-03-2026\nb,y,04-03-2026\n";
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
    let workspace = Workspace::new();
    let events = BASE.replace("item", "article");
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
    Workspace::new().train("# export\n[\n{\"user\": 1,\n\"item\": 2}\n]", &[]).fails(&["JSON array"]);
}

#[test]
fn a_bad_condition_is_explained_once() {
    let workspace = Workspace::trained(BASE, QUICK);
    let commands = [["train", "events.csv", "--where", "size > 1"], ["recommend", "--all", "--filter", "size > 1"]];
    let errors = commands.map(|args| workspace.run(&args).stderr);
    assert!(errors.iter().all(|error| error.matches("`size`").count() == 1), "{errors:#?}");
}

#[test]
fn what_database_shells_print_reads_like_a_clean_file() {
    let clean = Workspace::trained("user_id,item_id\nann,x1\nbo,x1\nbo,y22\n", QUICK).factor_files();
    for events in [
        "user_id item_id\n------- -------\nann     x1\nbo      x1\nbo      y22\n\n(3 rows affected)\n",
        "user_id item_id \n------- ------- \nann  x1\nbo  x1\nbo  y22\n",
        " user_id | item_id\n---------+---------\n ann     | x1\n bo      | x1\n bo      | y22\n(3 rows)\n",
        "| user_id | item_id |\n|---|---|\n| ann | x1 |\n| bo | x1 |\n| bo | y22 |\n",
        "user_id\titem_id\tnote\nann\tx1\t\"big\nbo\tx1\tok\nbo\ty22\t12\"\n",
        "user_id,item_id\nann,x1\nNULL,x1\nbo,x1\nbo,\"=\"\"y22\"\"\"\n",
    ] {
        assert_eq!(Workspace::trained(events, QUICK).factor_files(), clean, "{events}");
    }
}

#[test]
fn an_empty_cell_between_spaces_and_an_indent_between_quotes_stay_what_they_are() {
    let workspace = Workspace::new();
    let outcome = workspace.train("user item count time\na x 1 1700000000\nb x  1700000000\n", QUICK).succeeds();
    assert_mentions(&outcome.stderr, &["2 kept, 0 skipped", "to 2023-11-14"]);
    let outcome = workspace.train("user\titem\tnote\na\tx\t\"It is:\n\t\tsoft\"\nb\tx\tok\n", QUICK).succeeds();
    assert_mentions(&outcome.stderr, &["2 kept, 0 skipped"]);
}

#[test]
fn a_late_stray_quote_among_tabs_loses_no_rows() {
    let events = format!("user\titem\tnote\n{}b\tx\t\"big\nc\tx\t12\"\n", "a\tx\tok\n".repeat(5000));
    Workspace::new().train(events, QUICK).fails(&["line 5002", "quote"]);
}

#[test]
fn bytes_that_are_not_text_matter_only_in_a_column_that_is_used() {
    let workspace = Workspace::new();
    workspace.train(b"user,item,note\na,x,caf\xe9\nb,\xc3\xa9,\n", QUICK).succeeds();
    assert_eq!(workspace.serve().totals("b"), "é=1");
    workspace.train(b"user,item,note\na,x,\nb,caf\xe9,\n", QUICK).fails(&["line 3, column item", "UTF-8"]);
}

#[test]
fn one_odd_number_does_not_move_dates_to_1970() {
    let workspace = Workspace::new();
    let events = "user,item,date\na,x,20260304\nb,x,20260401\nc,x,20260402\n";
    workspace.train(format!("{events}d,x,0\n"), QUICK).succeeds();
    let data = &workspace.manifest()["data"];
    assert_eq!((&data["first_time"], &data["undated"]), (&json!("2026-03-04T00:00:00Z"), &json!(1)));
    workspace.train(format!("{events}d,x,20260231\n"), QUICK).fails(&["20260231"]);
}

#[test]
fn stray_ratings_do_not_stretch_the_scale() {
    let ratings: String = (0..1000).map(|row| format!("{},{},{}\n", row / 10, row % 37, 1 + row % 5)).collect();
    for stray in ["10", "45", "999", "-1"] {
        let workspace = Workspace::new();
        let events = format!("user,item,rating\n{ratings}7,7,{stray}\n");
        workspace.train(&events, &[]).fails(&[&format!("such as {stray}"), "--rating-scale"]);
        workspace.train(&events, &["--rating-scale", "1..5"]).fails(&["line 1002"]);
    }
    let counts: String = (1..200).map(|row| format!("{row},1,{}\n", 1 + 90 / row)).collect();
    Workspace::new().train(format!("user,item,rating\n{counts}"), &[]).fails(&["dislikes", "--values counts"]);
}

#[test]
fn a_folders_date_gives_way_to_the_files_own_time() {
    let workspace = Workspace::new();
    workspace.write("log/date=2026-03-04/part.csv", "user,item,time\na,x,2026-03-04 10:00\n");
    workspace.run(&["train", "log"]).succeeds();
    assert_eq!(workspace.manifest()["data"]["first_time"], "2026-03-04T10:00:00Z");
    workspace.write("log/_delta_log/0.json", "{}");
    workspace.run(&["train", "log"]).fails(&["Delta"]);
}

#[test]
fn variables_that_were_not_meant_as_flags_are_passed_over() {
    let workspace = Workspace::trained(BASE, &[]);
    let nightly = ["train", "events.csv", "--params", "current"];
    workspace.run_with(&nightly, &[("ALSIKE_PLAIN", "false")], b"").succeeds();
    let variables = [("ALSIKE_PORT", "tcp://127.0.0.1:8000")];
    workspace.run_with(&["serve", "--models", "none"], &variables, b"").fails(&["no model"]);
}

#[test]
fn a_list_of_users_may_have_the_index_of_pandas() {
    let workspace = Workspace::trained("user,item\n11,x\n12,x\n12,y\n", QUICK);
    workspace.write("users.csv", ",user_id\n0,11\n1,13\n");
    let outcome = workspace.run(&["recommend", "--users", "users.csv", "-n", "1"]).succeeds();
    assert_mentions(&outcome.stdout, &["\n11,y,1,", "\n13,x,1,"]);
    assert_mentions(&outcome.stderr, &["1 of the 2 users"]);
}

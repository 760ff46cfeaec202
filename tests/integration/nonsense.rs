//! A log that looks misread is refused, with the flags that then read it rightly.

use crate::exported::{Learned, Row, pairs, refused_then_trained, spelled};
use crate::harness::Workspace;
use crate::logs::QUICK;

#[track_caller]
fn assert_settled(events: &str, words: &[&str], flags: &str) {
    assert_eq!(Learned::of(&refused_then_trained(events, words, flags, QUICK)), Learned::from(pairs(), &[]));
}

#[test]
fn items_are_not_dates_or_event_types_or_all_one() {
    let with_items =
        |item: fn(Row) -> String| spelled("user,item,thing", move |it| format!("{},{},{}", it.user, item(it), it.item));
    let dated = refused_then_trained(&with_items(Row::date), &["dates as its items"], "--item-column thing", QUICK);
    assert_eq!(dated.manifest()["data"]["columns"]["time"], "item");
    let events = with_items(|it| it.event.into());
    let typed = refused_then_trained(&events, &["event types as its items", "`cart`"], "--item-column thing", QUICK);
    assert_eq!(typed.manifest()["data"]["columns"]["event"], "item");
    assert_settled(&with_items(|_| "track".into()), &["only one item"], "--item-column thing");
}

#[test]
fn a_shop_may_sell_watches_and_bags() {
    let items = ["Gold watch", "Steel watch", "Tote bag", "Bread basket"];
    let workspace =
        Workspace::trained(&spelled("user,item", |it| format!("{},{}", it.user, items[it.item % 4])), QUICK);
    assert_eq!(workspace.manifest()["items"], 4);
}

#[test]
fn row_numbers_are_no_users() {
    let line = |it: Row| format!("{},{},{}", it.number, it.user, it.item);
    assert_settled(&spelled("", line), &["all occur once"], "--user-column 2 --item-column 3");
    assert_settled(&spelled("uid,customer,item", line), &["all occur once"], "--user-column customer");
}

#[test]
fn a_list_of_ids_is_no_item() {
    let events = spelled("user,item", |it| format!("{},{} {}", it.number, it.item, it.item + 1));
    Workspace::new().train(events, QUICK).fails(&["lists such as", "--row-per user"]);
}

#[test]
fn small_numbers_are_no_times() {
    let events = spelled("user,item,time", |it| format!("{},{},{}", it.user, it.item, it.number % 5));
    let workspace = refused_then_trained(&events, &["1970"], "--time-column none --order-column time", QUICK);
    assert_eq!(workspace.manifest()["data"]["columns"]["order"], "time");
    let events = spelled("user,item,time,when", |it| format!("{},{},{},{}", it.user, it.item, it.count, it.date()));
    refused_then_trained(&events, &["1970"], "--time-column when", QUICK);
}

#[test]
fn most_rows_are_not_dropped_without_asking() {
    let line = |it: Row| format!("{},{},{}", if it.user.is_multiple_of(4) { "c1" } else { "" }, it.user, it.item);
    for visitor in ["user_pseudo_id", "anonymousId"] {
        let events = spelled(&format!("user_id,{visitor},item_id"), line);
        assert_settled(&events, &["115 of its 150 rows", "blank user_id"], &format!("--user-column {visitor}"));
        assert_eq!(Workspace::trained(&events, &["--user-column", "user_id"]).manifest()["data"]["events"], 35);
    }
    refused_then_trained(&spelled("user_id,session_id,item_id", line), &[], "--user-column session_id", QUICK);
    let rarely_rated =
        spelled("user,item,rating", |it| format!("{},{},{}", it.user, it.item, ["5", "", ""][it.number % 3]));
    assert_settled(&rarely_rated, &["blank rating"], "--value-column none");
}

#[test]
fn guests_orders_and_events_about_no_item_are_no_loss() {
    let line = |it: Row| format!("{0},{1},{0}\n,{1},g{0}\n,{1},h{0}", it.user, it.item);
    assert_eq!(Workspace::trained(&spelled("user,item,order_id", line), QUICK).manifest()["data"]["anonymous"], 300);
    let line = |it: Row| format!("{0},{1},view\n{0},,login\n{0},,search", it.user, it.item);
    assert_eq!(Workspace::trained(&spelled("user,item,event", line), QUICK).manifest()["data"]["events"], 150);
}

#[test]
fn values_are_not_nearly_all_dislikes_on_any_scale() {
    for [usual, rare] in [[1, 4], [1, 9], [2, 80], [0, 1]] {
        let events = spelled("user,item,rating", |it| {
            format!("{},{},{}", it.user, it.item, if it.number % 15 == 0 { rare } else { usual })
        });
        refused_then_trained(&events, &["all but 10 of 150 are dislikes"], "--values counts", &[]);
    }
    let stock_moves = spelled("user,item,quantity", |it| format!("{},{},-{}", it.user, it.item, it.count));
    assert_settled(&stock_moves, &["negative"], "--value-column none");
}

#[test]
fn a_value_for_unrated_is_asked_about_and_becomes_a_weak_like() {
    let with_unrated = |unrated: &'static str| {
        spelled("user,item,rating", move |it| {
            format!(
                "{},{},{}",
                it.user,
                it.item,
                if it.number % 2 == 0 { unrated.into() } else { it.rating.to_string() }
            )
        })
    };
    let of_middle = Learned::of(&Workspace::trained(&with_unrated("3"), &[]));
    for unrated in ["0", "-1", "99"] {
        let flags = format!("--unrated {unrated} --rating-scale 1..5");
        let events = with_unrated(unrated);
        let workspace = refused_then_trained(&events, &["75 of 150", "not rated"], &flags, &[]);
        assert_eq!(Learned::of(&workspace), of_middle);
        workspace.train(&events, &["--params", "current"]).succeeds();
        let explicit = refused_then_trained(&events, &[], &flags, &["--explicit", "--plain"]);
        assert_eq!(explicit.manifest()["data"]["events"], 75);
    }
    let from_zero = spelled("user,item,rating", |it| format!("{},{},{}", it.user, it.item, it.number % 6));
    assert_eq!(Workspace::trained(&from_zero, &[]).manifest()["calibration"]["rating_scale"]["lowest"], 0.0);
}

#[test]
fn the_checks_can_be_skipped_and_hold_for_evaluation() {
    let events = spelled("user,item", |it| format!("{},{}", it.user, &it.date()[..10]));
    let workspace = refused_then_trained(&events, &["dates"], "--skip-checks", QUICK);
    workspace.run(&["evaluate", "events.csv"]).fails(&["dates as its items"]);
}

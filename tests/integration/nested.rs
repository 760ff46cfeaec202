//! Objects and arrays inside events.

use serde_json::{Value, json};

use crate::exported::{Learned, Row, pairs, rows, spelled, typed_counts};
use crate::harness::{Workspace, assert_mentions};
use crate::logs::QUICK;

fn lines(line: impl Fn(Row) -> Value) -> String {
    spelled("", |it| line(it).to_string())
}

/// A line for each user, of their rows.
fn lines_of_users(line: impl Fn(&[Row]) -> Value) -> String {
    Vec::from_iter(rows()).chunks(5).map(|rows| format!("{}\n", line(rows))).collect()
}

#[test]
fn paths_are_found_by_their_names() {
    let expected = Learned::from(typed_counts(), &[]);
    for events in [
        lines(|it| {
            let properties = json!({"product_id": it.item, "sku": "x", "quantity": it.count, "value": 9.5});
            json!({"type": "track", "event": it.event, "userId": it.user, "properties": properties, "timestamp": it.date()})
        }),
        lines(|it| {
            let items = json!([{"item_id": it.item.to_string(), "quantity": it.count}]);
            json!({"event_name": it.event, "event_timestamp": it.seconds, "user_pseudo_id": it.user, "items": items})
        }),
        lines(|it| {
            let product = json!({"id": it.item, "name": "Mug", "qty": it.count});
            json!({"user": {"id": it.user, "age": 3}, "product": product, "time": {"$date": it.date()}, "meta": {"action": it.event}})
        }),
    ] {
        assert_eq!(Learned::from(&events, &[]), expected, "{}", &events[..200]);
    }
}

#[test]
fn an_array_gives_an_event_for_each_member() {
    let counts = spelled("user,item,count", |it| format!("{},{},{}", it.user, it.item, it.count));
    let members =
        |rows: &[Row]| Value::from_iter(rows.iter().map(|it| json!({"product_id": it.item, "quantity": it.count})));
    let orders = lines_of_users(|rows| json!({"customer": {"id": rows[0].user}, "line_items": members(rows)}));
    assert_eq!(
        Learned::from(orders + "{\"customer\": {\"id\": 1}, \"line_items\": []}\n", &[]),
        Learned::from(&counts, &[])
    );

    let indented = Value::from_iter(rows().map(|it| json!({"customer": {"id": it.user}, "item": it.item})));
    assert_eq!(Learned::from(format!("{indented:#}"), &[]), Learned::from(pairs(), &[]));

    // Segment puts one product beside where several would be.
    let views = lines_of_users(|rows| json!({"userId": rows[0].user, "properties": members(&rows[..1])[0]}));
    let orders =
        lines_of_users(|rows| json!({"userId": rows[0].user, "properties": {"products": members(&rows[1..])}}));
    assert_eq!(Learned::from(views + &orders, &[]), Learned::from(&counts, &[]));

    let lists =
        lines_of_users(|rows| json!({"user": rows[0].user, "items": Vec::from_iter(rows.iter().map(|it| it.item))}));
    assert_eq!(Learned::from(lists, &[]), Learned::from(pairs(), &[]));
}

#[test]
fn flags_and_conditions_take_paths_and_errors_list_them() {
    let events = lines(
        |it| json!({"user": it.user, "data": {"a": {"b": it.item}, "c": it.number, "list": [{"d": 1}], "more": [2]}}),
    );
    let workspace = Workspace::new();
    workspace.train(&events, &[]).fails(&["nested: data.a.b, data.c, data.list.d, data.more[]", "name it with"]);
    workspace.train(&events, &["--item-column", "data.x"]).fails(&["no column data.x", "data.a.b"]);
    workspace.train(&events, &["--item-column", "data.list.d", "--value-column", "data.more[]"]).fails(&["two arrays"]);
    assert_eq!(Learned::from(&events, &["--item-column", "data.a.b"]), Learned::from(pairs(), &[]));
    let outcome =
        workspace.train(&events, &[QUICK, &["--item-column", "data.a.b", "--where", "\"data.c\" < 100"]].concat());
    assert_mentions(&outcome.succeeds().stderr, &["100 kept"]);
}

#[test]
fn a_bad_member_is_named_by_its_own_line() {
    let good = json!({"user": 1, "items": [{"id": 1, "qty": 1}, {"id": 2, "qty": 1}]});
    let bad = json!({"user": 2, "items": [{"id": 1, "qty": 1}, {"id": 2, "qty": "some"}]});
    Workspace::new().train(format!("{good}\n{bad}\n{good}\n"), &[]).fails(&["line 2, column items.qty", "`some`"]);
}

#[test]
fn very_deep_nesting_is_passed_over() {
    let deep = format!("{}1{}", "{\"a\":".repeat(50_000), "}".repeat(50_000));
    let events = format!("{{\"user\": 101, \"item\": 501, \"deep\": {deep}}}\n");
    assert_eq!(Workspace::trained(&events, QUICK).manifest()["data"]["events"], 1);
}

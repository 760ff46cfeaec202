//! Item fields: their types, their pictures and their way into CSV.

use serde_json::{Value, json};

use crate::harness::{Workspace, array, assert_mentions, items, scored, sorted};
use crate::logs::BASE;

fn with_catalog(catalog: &str) -> Workspace {
    let workspace = Workspace::new();
    workspace.write("shop/items.csv", catalog);
    workspace.train(BASE, &["--catalog", "shop/items.csv"]).succeeds();
    workspace
}

fn fields_of_x(catalog: &str) -> Value {
    let mut item = with_catalog(catalog).serve().get("/items/x").ok();
    item.as_object_mut().unwrap().retain(|name, _| name != "item_id" && name != "available");
    item
}

#[test]
fn fields_get_their_types() {
    assert_eq!(
        fields_of_x("item,price,code,added,sale,tags\nx,\"$1,250.50\",007,2024-02-11,TRUE,a|b\ny,3,12,,false,a\n"),
        json!({"price": 1250.5, "code": "007", "added": "2024-02-11T00:00:00Z", "sale": true, "tags": ["a", "b"]})
    );
}

#[test]
fn units_replaced_rows_and_formula_errors_leave_numbers_numbers() {
    for rows in [",$\nx,1.5\n", "x,unknown\nx,1.5\n", "x,1.5\ny,#DIV/0!\n"] {
        assert_eq!(fields_of_x(&format!("item,price\n{rows}")), json!({"price": 1.5}), "{rows}");
    }
}

#[test]
fn a_stray_word_among_numbers_is_named_unless_the_column_may_hold_both() {
    let workspace = Workspace::new();
    let train = |catalog: &str| {
        workspace.write("items", catalog);
        workspace.train(BASE, &["--catalog", "items", "--plain", "--force"])
    };
    for name in ["price", "Unit Price (EUR)"] {
        let outcome = train(&format!("item,{name}\nx,1.5\ny,about 3\nz,2\nw,4\n")).succeeds();
        assert_mentions(&outcome.stderr, &["items, line 3", "(a number)", "`about 3`", "left blank"]);
    }
    let outcome = train("item,depth\nx,1.5\ny,about 3\nz,2\nw,4\n").succeeds();
    assert_mentions(&outcome.stderr, &["warning", "items, line 3", "`about 3`"]);
    assert_eq!(fields_of_x("item,v,guid\nx,1.2.10,{A-1}\ny,2.14.21,{B-2}\n"), json!({"v": "1.2.10", "guid": "{A-1}"}));
    let lines = [json!({"item": "x", "price": "$1.50"}), json!({"item": "y", "price": "about 3"})];
    let outcome = train(&format!("{}\n{}\n", lines[0], lines[1])).succeeds();
    assert_mentions(&outcome.stderr, &["line 2", "price (a number)", "`about 3`"]);
    assert_eq!(
        fields_of_x("item,size,depth_text,shelf,floor\nx,38,1,007,1\ny,XL,about 3,A,G\nz,40,2,12,B\nw,42,4,13,2\n"),
        json!({"size": "38", "depth_text": "1", "shelf": "007", "floor": "1"})
    );
}

#[test]
fn a_spreadsheets_day_numbers_are_dates_where_the_name_says_so() {
    assert_eq!(
        fields_of_x("item,Release Date,mileage\nx,45333,45333\ny,,45334\n"),
        json!({"Release Date": "2024-02-11T00:00:00Z", "mileage": 45333})
    );
}

#[test]
fn an_item_with_no_events_is_in_no_list() {
    let server = with_catalog("item,title\nx,Hat\nnew,Scarf\n").serve();
    assert_eq!(server.get("/items/new").ok()["title"], "Scarf");
    assert_eq!(sorted(items(&server.list_for("a"))), ["w", "z"]);
    assert_eq!(sorted(items(&server.list_for("stranger"))), ["w", "x", "y", "z"]);
    let reply = server.predict(json!({"history": ["new"]}));
    assert!(scored(array(&reply["recommendations"])).iter().all(|(item, score)| item != "new" && score.is_finite()));
}

#[test]
fn text_in_csv_output_cannot_act_as_a_formula() {
    let workspace = with_catalog("item,title,margin\nx,=1+1,-2\ny,@SUM(A1),1\nz,+cmd,1\nw,-2+3,1\n");
    let csv = workspace.run(&["recommend", "--user", "=A1", "--fields", "*"]).succeeds().stdout;
    assert_mentions(&csv, &["'=A1", "'=1+1", "'@SUM(A1)", "'+cmd", "'-2+3", ",-2"]);
    assert_eq!(workspace.recommend(&["--user", "c", "--candidates", "x", "--fields", "title"])[0]["title"], "=1+1");
}

#[cfg(unix)]
#[test]
fn only_pictures_inside_the_catalogues_folder_are_served() {
    let workspace = Workspace::new();
    let outside = workspace.path("private.png");
    let rows = format!("x,in.png\ny,../private.png\nz,{}\nw,link.png\nv,items.csv\n", outside.display());
    workspace.write("shop/items.csv", format!("item,image\n{rows}"));
    workspace.write("shop/in.png", "inside");
    workspace.write("private.png", "outside");
    std::os::unix::fs::symlink(outside, workspace.path("shop/link.png")).unwrap();
    workspace.train(BASE, &["--catalog", "shop/items.csv"]).succeeds();
    let server = workspace.serve();
    let picture = server.get("/items/x/image");
    assert_eq!((picture.status, &picture.body[..]), (200, &b"inside"[..]));
    assert_eq!(picture.headers["content-type"], "image/png");
    for item in ["y", "z", "w", "v"] {
        server.get(&format!("/items/{item}/image")).fails(404, &["picture"]);
    }
}

#[test]
fn a_catalogue_that_would_hide_nothing_or_lose_a_key_is_refused() {
    let workspace = Workspace::new();
    let late_key = format!(
        "{}{{\"item\": \"y\", \"available\": false}}\n",
        format!("{{\"item\": \"x\", \"note\": \"{}\"}}\n", "n".repeat(1 << 20)).repeat(33)
    );
    for (catalog, word) in
        [("item,available\nx,WAHR\ny,FALSCH\n", "WAHR"), (&late_key, "available"), ("item,price\n", "no items")]
    {
        workspace.write("items", catalog);
        workspace.train(BASE, &["--catalog", "items"]).fails(&[word]);
    }
}

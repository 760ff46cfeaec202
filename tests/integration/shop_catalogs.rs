//! Catalogues as shops export them.

use serde_json::{Value, json};

use crate::harness::{Workspace, assert_mentions};
use crate::logs::QUICK;

fn trained(items: [&str; 2], catalog: &str, flags: &[&str]) -> Workspace {
    let workspace = Workspace::new();
    workspace.write("items", catalog);
    let [first, second] = items;
    let events = format!("user,item\na,{first}\nb,{first}\nb,{second}\n");
    workspace.train(events, &[QUICK, &["--catalog", "items"], flags].concat()).succeeds();
    workspace
}

/// The `names` of the item, in their order.
fn fields(workspace: &Workspace, item: &str, names: &str) -> Value {
    let list = workspace.recommend(&["--user", "stranger", "--candidates", item, "--fields", names]);
    names.split(',').map(|name| list[0][name].clone()).collect()
}

const SHOPIFY: &str = "\
Handle,Title,Body (HTML),Tags,Option1 Value,Variant SKU,Variant Price,Variant Compare At Price,Image Src
ring,Ring,\"<p>Thin,\nplain</p>\",\"Gold, gift\",Small,R-S,20.00,25.00,ring-1.jpg
ring,,,,Large,R-L,30.00,,ring-2.jpg
ring,,,,,,,,ring-3.jpg
pin,Pin,,Silver,Default Title,P-1,5.00,,
pin,,,,,,,,pin-1.jpg
";

#[test]
fn shopifys_further_rows_erase_nothing() {
    let names = "Title,Tags,Variant Price,Variant Compare At Price,Image Src";
    let by_handle = trained(["ring", "pin"], SHOPIFY, &[]);
    assert_eq!(fields(&by_handle, "ring", names), json!(["Ring", ["Gold", "gift"], 20, 25, "ring-1.jpg"]));
    assert_eq!(fields(&by_handle, "pin", names), json!(["Pin", ["Silver"], 5, null, "pin-1.jpg"]));
    let by_sku = trained(["R-L", "P-1"], SHOPIFY, &[]);
    assert_eq!(fields(&by_sku, "R-L", names), json!(["Ring", ["Gold", "gift"], 30, null, "ring-2.jpg"]));
    assert_eq!(by_sku.recommend(&["--user", "stranger", "--filter", "'gift' IN Tags"]).len(), 1);
}

#[test]
fn woocommerces_variations_take_what_they_lack_from_their_parent() {
    let catalog = "\
ID,Type,SKU,Name,Regular price,Categories,Parent
44,variable,tee,Tee,,\"Clothing > Tops, Odds\\, ends\",
45,variation,tee-red,Tee - Red,12,,tee
46,variation,tee-blue,Tee - Blue,14,,id:44
";
    for items in [["45", "46"], ["tee-red", "tee-blue"]] {
        let workspace = trained(items, catalog, &["--catalog-ignore", "Type"]);
        let categories = json!(["Clothing > Tops", "Odds, ends"]);
        assert_eq!(fields(&workspace, items[0], "Regular price,Categories"), json!([12, categories]));
        assert_eq!(fields(&workspace, items[1], "Name,Categories"), json!(["Tee - Blue", categories]));
    }
}

#[test]
fn a_whole_later_row_still_replaces_the_earlier() {
    let workspace = trained(["x", "y"], "item,title,price,offer\nx,Hat,5,half off\nx,Cap,6,\n", &[]);
    assert_eq!(fields(&workspace, "x", "title,price,offer"), json!(["Cap", 6, null]));
}

#[test]
fn the_id_is_the_column_that_matches_the_events_and_not_by_chance() {
    for catalog in [
        "id,title,ref\n1,Hat,x\n2,Cap,y\n",
        "7,Hat,x\n8,Cap,y\n",
        "{\"product\": {\"code\": \"x\", \"title\": \"Hat\"}}\n",
    ] {
        let row = trained(["x", "y"], catalog, &[]).recommend(&["--user", "stranger", "-n", "1", "--fields", "*"]);
        assert!(row[0].as_object().unwrap().values().any(|value| value == "Hat"), "{catalog}");
    }
    let workspace = Workspace::new();
    workspace.write("items", ",sku,stock\n1,x,1\n2,y,2\n");
    workspace.train("user,item\na,1\na,2\n", &["--catalog", "items"]).fails(&["no item of the events"]);
}

#[test]
fn events_that_also_have_the_catalogues_id_are_asked_about() {
    let workspace = Workspace::new();
    workspace.write("items", "style_code,title\nx,Hat\ny,Cap\n");
    let events = "user,sku,style_code\na,x,x\na,y-2,y\nb,y-3,y\n";
    workspace.train(events, &["--catalog", "items"]).fails(&["1 of the 3", "pass --item-column style_code"]);
    for (column, cover) in [("style_code", "2 of the 2"), ("sku", "1 of the 3")] {
        let outcome = workspace.train(events, &["--catalog", "items", "--force", "--item-column", column]).succeeds();
        assert_mentions(&outcome.stderr, &[cover]);
    }
}

#[test]
fn a_row_for_each_property_gives_a_field_for_each() {
    let catalog = "\
timestamp,itemid,property,value
1772000002,x,colour,red
1772000001,x,colour,blue
1772000001,x,price,5
1772000001,y,available,0
1772000001,x,available,1
";
    let workspace = trained(["x", "y"], catalog, &[]);
    assert_eq!(fields(&workspace, "x", "colour,price"), json!(["red", 5]));
    assert_eq!(workspace.recommend(&["--user", "stranger"]).len(), 1);
}

#[test]
fn a_typed_header_gives_plain_names_and_lists_of_words() {
    let workspace =
        trained(["x", "y"], "item_id:token\ttitle:token_seq\tclass:token_seq\nx\tOld Film\tDrama War\n", &[]);
    assert_eq!(fields(&workspace, "x", "title,class"), json!(["Old Film", ["Drama", "War"]]));
}

#[test]
fn whole_numbers_are_written_with_no_point() {
    let workspace = trained(["x", "y"], "item,year,ean,price\nx,1996,4710000000016,2.5\n", &[]);
    let written =
        |format| workspace.run(&["recommend", "--user", "c", "--fields", "*", "--format", format]).succeeds().stdout;
    assert_mentions(&written("csv"), &[",1996,4710000000016,2.5\n"]);
    assert_mentions(&written("jsonl"), &["\"year\":1996,"]);
}

//! Ids are text, whatever they look like.

use serde_json::json;

use crate::harness::{Workspace, items, sorted};
use crate::logs::QUICK;

#[test]
fn lookalike_and_huge_user_ids_stay_apart() {
    let users = ["7", "007", "4294967303", "9007199254740993"];
    let rows: String = users.iter().map(|user| format!("{user},of{user},1\n{user},shared,1\n")).collect();
    let workspace = Workspace::trained(&format!("user,item,value\n{rows}"), &[]);
    assert_eq!(workspace.manifest()["users"], 4);
    let server = workspace.serve();
    for user in users {
        let others = users.iter().filter(|&&other| other != user).map(|other| format!("of{other}"));
        assert_eq!(sorted(items(&server.list_for(user))), sorted(others.collect()));
    }
    let reply = server.predict(json!({"user_id": 9_007_199_254_740_993_u64}));
    assert_eq!((&reply["user_id"], &reply["source"]), (&json!(9_007_199_254_740_993_u64), &json!("personal")));
    assert_eq!(server.predict(json!({"user_id": 9_007_199_254_740_992_u64}))["source"], "popular");
}

#[test]
fn whole_numbers_lose_their_point() {
    let workspace = Workspace::trained("user,item\n17850.0,1\n17851.0,1\n17851.0,2\n", QUICK);
    assert_eq!(workspace.recommend(&["--user", "17850"])[0]["source"], "personal");
}

#[test]
fn later_versions_inherit_the_type_of_item_ids() {
    let numbers = "user,item\na,1\nb,1\nb,2\n";
    let mixed = format!("{numbers}a,007\n");
    let workspace = Workspace::trained(numbers, QUICK);
    let first_item = || workspace.serve().list_for("a")["recommendations"][0]["item_id"].clone();
    assert_eq!(first_item(), json!(2));
    workspace.train(&mixed, QUICK).fails(&["007", "--id-type string"]);
    workspace.train(&mixed, &["--id-type", "string"]).succeeds();
    workspace.train(numbers, QUICK).succeeds();
    assert_eq!(first_item(), json!("2"));
}

#[test]
fn item_ids_beyond_what_json_holds_are_strings() {
    let workspace = Workspace::trained("user,item\na,1\nb,1\nb,9007199254740993\n", QUICK);
    assert_eq!(workspace.serve().list_for("a")["recommendations"][0]["item_id"], "9007199254740993");
}

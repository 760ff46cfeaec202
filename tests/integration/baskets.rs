//! What is bought together.

use rand::RngExt;
use serde_json::json;

use crate::harness::{Server, Workspace, items};
use crate::logs::{QUICK, seeded};

/// Bananas are in half of all baskets. Pasta comes with sauce, and those who buy it get soap on other days and look at
/// wine. Only people with no account buy gin with tonic, and one household once bought caviar with pasta.
fn grocer() -> String {
    let mut random = seeded(1);
    let mut log = String::from("user_id,item_id,event,timestamp,order_id\n");
    for basket in 0..1500 {
        let user = basket % 100;
        let mut line = |item: &str, event: &str| {
            let user = if basket % 10 == 9 { String::new() } else { user.to_string() };
            log += &format!("{user},{item},{event},{},o{basket}\n", 1_760_000_000 + basket * 600);
        };
        (0..3).for_each(|_| line(&format!("thing{}", random.random_range(0..60)), "purchase"));
        let planted: &[&str] = match basket {
            0 => &["pasta", "sauce", "caviar"],
            _ if basket % 10 == 9 => &["gin", "tonic"],
            _ if user == 50 => [&["gin"], &["tonic"]][basket / 100 % 2],
            _ if user < 20 && basket / 100 % 2 == 0 => &["pasta", "sauce"],
            _ if user < 20 => &["soap"],
            _ => &[],
        };
        planted.iter().chain(random.random_bool(0.5).then_some(&"bananas")).for_each(|item| line(item, "purchase"));
        if planted.contains(&"pasta") {
            line("wine", "view");
        }
    }
    log
}

fn together(server: &Server, item: &str) -> Vec<String> {
    items(&server.post("/similar", &json!({"item_ids": [item], "kind": "together", "num_recommendations": 100})).ok())
}

#[test]
fn together_needs_one_basket_purchases_support_and_more_than_chance() {
    for flags in [&["--force"][..], QUICK] {
        let workspace = Workspace::trained(&grocer(), flags);
        let server = workspace.serve();
        let with_pasta = together(&server, "pasta");
        assert_eq!(with_pasta[0], "sauce");
        assert!(!with_pasta.iter().any(|item| ["soap", "wine", "caviar"].contains(&item.as_str())), "{with_pasta:?}");
        assert!(!with_pasta.iter().take(5).any(|item| item == "bananas"), "{with_pasta:?}");
        assert_eq!(together(&server, "gin")[0], "tonic");
        assert_eq!(workspace.manifest()["users"], 90);
    }
}

#[test]
fn with_no_basket_column_one_time_is_one_basket() {
    let workspace = Workspace::trained(&grocer(), &[QUICK, &["--basket-column", "none"]].concat());
    let with_pasta = together(&workspace.serve(), "pasta");
    assert!(with_pasta[0] == "sauce" && !with_pasta.contains(&"soap".into()), "{with_pasta:?}");
}

#[test]
fn live_events_keep_their_basket_revenue_and_list() {
    let workspace = Workspace::trained(&grocer(), QUICK);
    let server = workspace.serve();
    for order in 0..5 {
        for (item, minute) in [("tea", 10), ("milk", 20)] {
            let timestamp = format!("2026-01-0{}T10:{minute}:00Z", order + 1);
            server.record(json!([{"user_id": order, "item_id": item, "event": "purchase", "timestamp": timestamp,
                "basket_id": order, "revenue": "2.50", "list_id": "l1"}]));
        }
    }
    let exported = &workspace.live_events()[0];
    assert_eq!(
        [&exported["basket_id"], &exported["revenue"], &exported["list_id"]],
        [&json!("0"), &json!(2.5), &json!("l1")]
    );
    workspace.write("live.jsonl", workspace.run(&["state", "export"]).succeeds().stdout);
    for files in [&[][..], &["live.jsonl"]] {
        workspace.train(grocer(), &[QUICK, files].concat()).succeeds();
        server.follow(&workspace);
        assert_eq!(together(&server, "tea"), ["milk"]);
        workspace.run(&["state", "prune", "--events-before", "2100-01-01"]).succeeds();
    }
}

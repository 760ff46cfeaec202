//! A small shop with a catalogue, for the tests of rules, scenarios, tokens and experiments.

use std::fmt::Write;

use serde_json::{Value, json};

use crate::harness::{Server, Workspace, array};

pub const ITEMS: usize = 40;
pub const ADMIN: &str = "admin-key";
pub const API: &str = "api-key";
pub const KEYS: [(&str, &str); 2] = [("ALSIKE_ADMIN_KEY", ADMIN), ("ALSIKE_API_KEY", API)];
const TRAIN: [&str; 9] =
    ["train", "events.csv", "--catalog", "items.csv", "--factors", "8", "--iterations", "4", "--plain"];

pub fn brand(item: usize) -> &'static str {
    ["Acme", "Bolt", "Private", "O'Neil"][item % 4]
}

/// Each item is in two of the stores 1 to 5, and costs its id.
pub fn stores(item: usize) -> [usize; 2] {
    [1 + item % 5, 1 + (item + 1) % 5]
}

pub fn catalog() -> String {
    let mut text = "item_id,brand,price,stores\n".to_owned();
    for item in 1..=ITEMS {
        let [first, second] = stores(item);
        writeln!(text, "{item},{},{item},{first}|{second}", brand(item)).unwrap();
    }
    text
}

/// The users 1 to 200 have each bought a few neighbouring items over a hundred days, the low ones more often.
fn events() -> String {
    let mut text = "user_id,item_id,timestamp\n".to_owned();
    for user in 1..=200 {
        for step in 0..5 {
            let item = 1 + ((user * user) % 37).min(user % 31) + 2 * step;
            writeln!(text, "{user},{item},{}", 1_750_000_000 + (user * 7 + step * 13) % 100 * 86_400).unwrap();
        }
    }
    text
}

impl Workspace {
    pub fn shop() -> Self {
        let workspace = Self::new();
        workspace.write("events.csv", events());
        workspace.write("items.csv", catalog());
        workspace.train_shop(&[]).succeeds();
        workspace
    }

    pub fn train_shop(&self, flags: &[&str]) -> crate::harness::Outcome {
        self.run(&[&TRAIN, flags].concat())
    }
}

impl Server {
    #[track_caller]
    pub fn save(&self, path: &str, body: Value) -> Value {
        self.send("PUT", path, &body).ok()
    }

    #[track_caller]
    pub fn rows(&self, request: Value) -> Vec<Value> {
        array(&self.post("/page", &request).ok()["rows"]).into()
    }

    /// The one row of a scenario for a user.
    #[track_caller]
    pub fn row(&self, scenario: &str, user: &str) -> Value {
        self.rows(json!({"scenarios": [scenario], "user_id": user})).remove(0)
    }

    /// With a key or a token, if `bearer` is not empty, and perhaps from a page of `origin`.
    pub fn call(&self, bearer: &str, origin: Option<&str>, route: &str, body: Value) -> crate::harness::Reply {
        let (method, path) = route.split_once(' ').unwrap();
        let authorization = format!("Bearer {bearer}");
        let authorization = (!bearer.is_empty()).then_some(("Authorization", &*authorization));
        let headers = Vec::from_iter(authorization.into_iter().chain(origin.map(|origin| ("Origin", origin))));
        self.request(method, path, &headers, if body.is_null() { String::new() } else { body.to_string() }.as_bytes())
    }
}

pub fn numbers(reply: &Value) -> Vec<usize> {
    crate::harness::items(reply).iter().map(|id| id.parse().unwrap()).collect()
}

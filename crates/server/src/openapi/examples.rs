//! An example for each operation. None of them changes a real user, item, scenario or report.

use serde_json::{Value, json};

use super::names::Names;

/// Of the examples' own scenario and experiment.
const SPARE_NAME: &str = "swagger-example";

/// Swagger UI shows each tag's operations in this order, in which every example finds what it needs.
const ORDER: [&str; 37] = [
    "post /predict",
    "post /similar",
    "post /popular",
    "post /search",
    "post /predict/batch",
    "post /audience",
    "post /events",
    "get /users",
    "get /users/{id}",
    "post /users/{id}/merge",
    "delete /users/{id}",
    "post /lookup",
    "get /items/{id}",
    "get /items/{id}/image",
    "put /items/{id}",
    "patch /items/{id}",
    "patch /items",
    "delete /items/{id}",
    "post /preview",
    "put /scenarios/{name}",
    "get /scenarios",
    "get /scenarios/{name}",
    "post /page",
    "post /tokens",
    "get /scenarios/{name}/report",
    "put /experiments/{name}",
    "get /experiments",
    "get /experiments/{name}",
    "get /experiments/{name}/report",
    "post /experiments/{name}/stop",
    "post /experiments/{name}/promote",
    "delete /experiments/{name}",
    "delete /scenarios/{name}",
    "get /health",
    "get /ready",
    "get /model",
    "get /metrics",
];

fn bodies(route: &str, names: &Names) -> Vec<(&'static str, Value)> {
    let Names { items: [first, second], spare, .. } = names;
    let user = names.user.clone().unwrap_or(json!(spare));
    let user_label = if names.user.is_some() { "A known user" } else { "A new user" };
    let for_user = json!({"user_id": user, "num_recommendations": 3});
    let for_visitor = json!({"history": [first, {"item_id": second}], "explain": true, "fields": ["*"]});
    let scenario = json!({"list": "predict", "num_recommendations": 4});
    let mut new_item = json!({"available": false});
    if let Some(field) = &names.text_field {
        new_item[field] = json!("Red wool hat");
    }
    match route {
        "post /predict" => vec![(user_label, for_user), ("A visitor", for_visitor)],
        "post /predict/batch" => vec![("Two lists", json!({"requests": [for_user, for_visitor]}))],
        "post /similar" => vec![
            ("By taste", json!({"item_ids": [first]})),
            ("Together", json!({"item_ids": [first, second], "kind": "together"})),
        ],
        "post /search" => names.search.iter().map(|search| ("A search", search.clone())).collect(),
        "post /popular" => vec![("Best sellers", json!({})), ("Trending", json!({"kind": "trending"}))],
        "post /audience" => vec![("Ten users", json!({"item_ids": [first], "num_users": 10}))],
        "post /lookup" => vec![("By id", json!({"text": as_text(first), "title_field": names.text_field, "limit": 3}))],
        "post /preview" => vec![("For you", json!({"scenario": scenario, "user_id": user}))],
        "post /page" => vec![("One row", json!({"scenarios": [SPARE_NAME], "user_id": spare}))],
        "post /tokens" => vec![("For a user", json!({"user_id": spare})), ("For a visitor", json!({}))],
        "put /scenarios/{name}" => vec![("For you", scenario)],
        "put /experiments/{name}" => {
            let variants = json!([{"name": "bestsellers", "list": "popular"}, {"name": "personal"}]);
            vec![("Against best sellers", json!({"scenario": SPARE_NAME, "variants": variants}))]
        }
        "post /experiments/{name}/promote" => vec![("A variant", json!({"variant": "personal"}))],
        "post /events" => {
            let event = json!({"user_id": spare, "item_id": first, "event": "impression", "id": SPARE_NAME});
            vec![("An impression, which counts for nothing", json!({"events": [event]}))]
        }
        "post /users/{id}/merge" => vec![("A login", json!({"from": format!("{SPARE_NAME}-{spare}")}))],
        "put /items/{id}" => vec![("A new item, not yet in stock", new_item)],
        "patch /items/{id}" => vec![("The new item, out of stock", json!({"available": false}))],
        "patch /items" => vec![("Out of stock", json!({"items": [{"item_id": spare, "available": false}]}))],
        _ => Vec::new(),
    }
}

fn as_text(id: &Value) -> String {
    id.as_str().map_or_else(|| id.to_string(), String::from)
}

fn parameter(route: &str, names: &Names) -> Option<String> {
    match route {
        _ if route.contains("{name}") => Some(SPARE_NAME.into()),
        "get /users/{id}" => names.user.as_ref().map(as_text),
        "get /items/{id}" => Some(as_text(&names.items[0])),
        "get /items/{id}/image" => names.pictured_item.as_ref().map(as_text),
        _ => Some(names.spare.clone()),
    }
}

/// What has to be said before the example is tried.
fn caveat(route: &str, names: &Names) -> Option<&'static str> {
    match route {
        "post /search" if names.search.is_none() => Some("This model has no embeddings, so there is no example."),
        "get /items/{id}/image" if names.pictured_item.is_none() => {
            Some("No popular item of this model has a picture to fetch, so there is no example.")
        }
        "patch /items/{id}" => Some("Run the example of `PUT /items/{id}` first."),
        "post /page" | "get /scenarios/{name}" | "get /scenarios/{name}/report" | "put /experiments/{name}" => {
            Some("Run the example of `PUT /scenarios/{name}` first.")
        }
        _ if route.contains("/experiments/") && !route.starts_with("delete") => {
            Some("Run the example of `PUT /experiments/{name}` first.")
        }
        _ => None,
    }
}

pub(super) fn add(method: &str, path: &str, operation: &mut Value, names: &Names) {
    let route = format!("{method} {path}");
    operation["x-order"] = json!(ORDER.iter().position(|known| *known == route).unwrap_or(ORDER.len()));
    let bodies = bodies(&route, names);
    if let Some(body) = operation.pointer_mut("/requestBody/content/application~1json").filter(|_| !bodies.is_empty()) {
        body["examples"] = bodies.into_iter().map(|(name, value)| (name, json!({"value": value}))).collect();
    }
    if let Some((id, example)) = operation.pointer_mut("/parameters/0").zip(parameter(&route, names)) {
        id["example"] = json!(example);
    }
    if let Some(caveat) = caveat(&route, names) {
        let description = operation["description"].as_str().unwrap_or_default();
        operation["description"] = json!(format!("{description}\n\n{caveat}").trim_start());
    }
}

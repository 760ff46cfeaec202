//! The OpenAPI document.

use alsike_api::live::Served;
use alsike_api::requests::ItemId;
use alsike_engine::ids::{User, json_integer};
use serde_json::{Value, json};
use utoipa::OpenApi;

use crate::access::Level;
use crate::error::ApiError;
use crate::routes::{events, experiments, items, lists, page, scenarios, search, status, tokens, users};

#[derive(OpenApi)]
#[openapi(
    info(title = "alsike", description = "Top-N recommendations from a trained model."),
    paths(
        lists::predict,
        lists::predict_batch,
        lists::similar,
        search::search,
        lists::popular,
        lists::audience,
        page::page,
        tokens::post_token,
        scenarios::list_scenarios,
        scenarios::get_scenario,
        scenarios::put_scenario,
        scenarios::delete_scenario,
        scenarios::scenario_report,
        experiments::list_experiments,
        experiments::get_experiment,
        experiments::put_experiment,
        experiments::delete_experiment,
        experiments::experiment_report,
        experiments::stop_experiment,
        experiments::promote_experiment,
        events::post_events,
        items::patch_items,
        items::get_item,
        items::put_item,
        items::patch_item,
        items::delete_item,
        items::get_image,
        users::sample_users,
        users::get_user,
        users::delete_user,
        users::merge_user,
        status::health,
        status::ready,
        status::metrics,
        status::model,
    ),
    components(schemas(ApiError))
)]
struct Api;

const EXAMPLE_USER: i64 = 1001;
/// The examples that replace or delete name these, so that trying them harms nothing real.
const SPARE_ID: &str = "987654321";
const SPARE_NAME: &str = "example";

/// The document as it is committed.
pub fn openapi_json() -> String {
    format!("{:#}\n", document(None, false))
}

/// With `served`, the examples name its most popular items, and if `may_see_users` one of its users.
pub(crate) fn document(served: Option<&Served>, may_see_users: bool) -> Value {
    let real_user = served.filter(|_| may_see_users).and_then(|served| {
        let mut users = served.recommender.model().users.iter().zip(0..);
        users.find(|&(_, row)| !served.is_forgotten(User(row))).map(|(id, _)| id)
    });
    let user = real_user.map_or(json!(EXAMPLE_USER), |id| json_integer(id).map_or(json!(id), |number| json!(number)));
    let item = |place: usize| {
        let real = served.map(|served| {
            let listed = served
                .recommender
                .most_popular()
                .iter()
                .filter(|item| !served.recommender.hidden().contains(item.row()));
            listed.take(place + 1).last().map(|&item| ItemId::of(served, item))
        });
        json!(real.flatten().unwrap_or(ItemId::Number(2002 + place as i64)))
    };
    // Text needs an encoder, which a catalogue that brought its own embeddings lacks.
    let brought = served
        .filter(|served| served.manifest.record.encoders.is_empty())
        .and_then(|served| served.recommender.embeddings().ok());
    let search = match brought.map(|embeddings| &embeddings.spaces[0]) {
        Some(space) => json!({"vector": vec![1; space.width], "column": space.name}),
        None => json!({"text": "red wool hat", "fields": ["*"]}),
    };
    let mut document = json!(Api::openapi());
    // The package names no licence, so that entry is empty.
    document["info"].as_object_mut().map(|info| info.remove("license"));
    document["components"]["securitySchemes"] = json!({"key": {"type": "http", "scheme": "bearer"}});
    for (_, schema) in document["components"]["schemas"].as_object_mut().into_iter().flatten() {
        merge_options(schema);
    }
    for (path, methods) in document["paths"].as_object_mut().into_iter().flatten() {
        for (method, operation) in methods.as_object_mut().into_iter().flatten() {
            add_examples(method, path, operation, [user.clone(), item(0), item(1), search.clone()]);
            add_errors(method, path, operation);
        }
    }
    document
}

/// Shows a request and its options as one object, of which client generators make one class.
fn merge_options(schema: &mut Value) {
    let Some(Value::Array(parts)) = schema.as_object_mut().and_then(|schema| schema.remove("allOf")) else { return };
    schema["type"] = json!("object");
    for part in parts {
        for (key, property) in part["properties"].as_object().into_iter().flatten() {
            schema["properties"][key] = property.clone();
        }
        if let Some(required) = part.get("required") {
            let earlier = schema.get("required").and_then(Value::as_array).into_iter().flatten();
            schema["required"] = earlier.chain(required.as_array().into_iter().flatten()).cloned().collect();
        }
    }
}

fn add_examples(method: &str, path: &str, operation: &mut Value, [user, first, second, search]: [Value; 4]) {
    let for_user = json!({"user_id": user, "num_recommendations": 3});
    let for_visitor = json!({"history": [first, {"item_id": second}], "explain": true, "fields": ["*"]});
    let bodies = match (method, path) {
        (_, "/predict") => vec![("A known user", for_user), ("A visitor", for_visitor)],
        (_, "/predict/batch") => vec![("Two lists", json!({"requests": [for_user, for_visitor]}))],
        (_, "/similar") => vec![
            ("By taste", json!({"item_ids": [first]})),
            ("Together", json!({"item_ids": [first, second], "kind": "together"})),
        ],
        (_, "/search") => vec![("A search", search)],
        (_, "/popular") => vec![("Best sellers", json!({})), ("Trending", json!({"kind": "trending"}))],
        (_, "/audience") => vec![("Ten users", json!({"item_ids": [first], "num_users": 10}))],
        (_, "/page") => vec![("One row", json!({"scenarios": [SPARE_NAME], "user_id": SPARE_ID}))],
        (_, "/tokens") => vec![("For a user", json!({"user_id": SPARE_ID})), ("For a visitor", json!({}))],
        (_, "/scenarios/{name}") => vec![("For you", json!({"list": "predict", "num_recommendations": 4}))],
        (_, "/experiments/{name}") => {
            let variants = json!([{"name": "bestsellers", "list": "popular"}, {"name": "personal"}]);
            vec![("Against best sellers", json!({"scenario": SPARE_NAME, "variants": variants}))]
        }
        (_, "/experiments/{name}/promote") => vec![("A variant", json!({"variant": "personal"}))],
        (_, "/items") => vec![("Out of stock", json!({"items": [{"item_id": SPARE_ID, "available": false}]}))],
        (_, "/events") => {
            vec![("One event", json!({"events": [{"user_id": SPARE_ID, "item_id": first, "id": "example-1"}]}))]
        }
        (_, "/users/{id}/merge") => vec![("A login", json!({"from": "visitor-987654321"}))],
        ("put", _) => vec![("A new item", json!({"title": "Red wool hat", "available": true}))],
        _ => vec![("In stock", json!({"available": true}))],
    };
    if let Some(body) = operation.pointer_mut("/requestBody/content/application~1json") {
        body["examples"] = bodies.into_iter().map(|(name, value)| (name, json!({"value": value}))).collect();
    }
    if let Some(id) = operation.pointer_mut("/parameters/0") {
        let text = |id: &Value| id.as_str().map_or_else(|| id.to_string(), String::from);
        id["example"] = json!(match method {
            _ if path.contains("{name}") => SPARE_NAME.into(),
            "put" | "delete" | "post" => SPARE_ID.into(),
            _ if path.starts_with("/users") => text(&user),
            _ => text(&first),
        });
    }
}

fn add_errors(method: &str, path: &str, operation: &mut Value) {
    let mut errors = Vec::new();
    if Level::needed(&method.to_uppercase().parse().unwrap_or_default(), path) > Level::Public {
        // The empty requirement says that a server on loopback may run with no key.
        operation["security"] = json!([{"key": []}, {}]);
        errors.extend([
            ("401", "The key is missing or wrong"),
            ("403", "The key is not enough, or the request comes from another site"),
            ("503", "The queue is full, or the live state or the encoder is down; see Retry-After"),
        ]);
    }
    if operation.get("requestBody").is_some() {
        errors.extend([
            ("408", "The body came too slowly"),
            ("413", "The body is too large"),
            ("415", "The body has a Content-Encoding"),
            ("422", "The request is invalid"),
        ]);
    }
    if ["/page", "/events", "/tokens"].contains(&path) {
        errors.push(("429", "Too much has come with this token, or with no key; see Retry-After"));
    }
    if operation.get("parameters").is_some() {
        errors.extend([("404", "There is nothing under this id"), ("422", "The request is invalid")]);
    }
    for (status, description) in errors {
        let content = json!({"application/json": {"schema": {"$ref": "#/components/schemas/Error"}}});
        operation["responses"][status] = json!({"description": description, "content": content});
    }
}

//! The OpenAPI document.

mod examples;
mod names;

use serde_json::{Value, json};
use utoipa::OpenApi;

use crate::access::Level;
use crate::error::ApiError;
use crate::routes::{
    events, experiments, items, lists, lookup, page, preview, scenarios, search, status, tokens, users,
};
pub(crate) use names::Names;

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
        preview::preview,
        lookup::lookup,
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

const INTRODUCTION: &str = "Top-N recommendations from a trained model.\n\n\
    If the server has keys, press **Authorize** first: the examples then name your own items, and with the admin key \
    one of your users. No example changes them. Those that write name a spare user, a spare item that is out of stock, \
    and a scenario and an experiment of their own, which the examples of `DELETE` remove again.";

/// In the order in which they are shown.
const TAGS: [(&str, &str); 5] = [
    ("Lists", "Recommendations, similar items and search"),
    ("Live", "Events as they happen, and users"),
    ("Items", "The catalogue, and what is in stock"),
    ("Storefront", "Scenarios, the pages made of them, and experiments. Run the examples from the top down"),
    ("Service", "Health, metrics and the model"),
];

/// The document as it is committed.
pub fn openapi_json() -> String {
    format!("{:#}\n", document(&Names::made_up()))
}

pub(crate) fn document(names: &Names) -> Value {
    let mut document = json!(Api::openapi());
    // The package names no licence, so that entry is empty.
    document["info"].as_object_mut().map(|info| info.remove("license"));
    document["info"]["description"] = json!(INTRODUCTION);
    document["tags"] =
        TAGS.iter().map(|(name, description)| json!({"name": name, "description": description})).collect();
    document["components"]["securitySchemes"] = json!({"key": {"type": "http", "scheme": "bearer"}});
    for (_, schema) in document["components"]["schemas"].as_object_mut().into_iter().flatten() {
        merge_options(schema);
    }
    for (path, methods) in document["paths"].as_object_mut().into_iter().flatten() {
        for (method, operation) in methods.as_object_mut().into_iter().flatten() {
            examples::add(method, path, operation, names);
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

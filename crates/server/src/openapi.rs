//! The OpenAPI document.

use serde_json::{Value, json};
use utoipa::OpenApi;

use crate::Served;
use crate::error::ApiError;
use crate::routes::{items, lists, status, users};

#[derive(OpenApi)]
#[openapi(
    info(title = "alsike", description = "Top-N recommendations from a trained model."),
    paths(
        lists::predict,
        lists::predict_batch,
        lists::similar,
        items::get_item,
        items::get_image,
        users::sample_users,
        users::get_user,
        status::health,
        status::model,
    ),
    components(schemas(ApiError))
)]
struct Api;

/// The ids that the examples use.
struct Examples {
    user: String,
    items: [Value; 2],
}

/// The document as it is committed, with made-up ids in its examples.
pub fn openapi_json() -> String {
    format!("{:#}\n", document(&Examples { user: "1001".into(), items: [json!(2002), json!(2003)] }))
}

/// The document with examples that work on this model. They name no user, since it needs no key.
pub(crate) fn for_model(served: &Served) -> Value {
    let items = served.recommender.most_popular();
    let item = |place: usize| json!(items.get(place).or(items.first()).map(|&item| served.item_id(item)));
    document(&Examples { user: "1001".into(), items: [item(0), item(1)] })
}

fn document(Examples { user, items: [first, second] }: &Examples) -> Value {
    let user_id = user.parse::<i64>().map_or(json!(user), |number| json!(number));
    let for_user = json!({"user_id": user_id, "num_recommendations": 3});
    let for_visitor = json!({"history": [first, {"item_id": second}], "explain": true, "fields": ["*"]});
    let example = |value: &Value| json!({"value": value});
    let item_text = first.as_str().map_or_else(|| first.to_string(), String::from);

    let mut document = json!(Api::openapi());
    let paths = document["paths"].as_object_mut().into_iter().flatten();
    for (path, operation) in
        paths.flat_map(|(path, item)| item.as_object_mut().into_iter().flatten().map(move |(_, it)| (path, it)))
    {
        let examples = match path.as_str() {
            "/predict" => json!({"1 A user": example(&for_user), "2 A visitor": example(&for_visitor)}),
            "/predict/batch" => json!({"Two lists": example(&json!({"requests": [for_user, for_visitor]}))}),
            "/similar" => json!({
                "1 By taste": example(&json!({"item_ids": [first]})),
                "2 Bought together": example(&json!({"item_ids": [first, second], "kind": "together"})),
            }),
            _ => Value::Null,
        };
        let mut errors = vec![("503", "The queue is full; see Retry-After")];
        if let Some(body) = operation.pointer_mut("/requestBody/content/application~1json") {
            body["examples"] = examples;
            errors.extend([("413", "The body is larger than 8 MiB"), ("422", "The request is invalid")]);
        }
        if let Some(id) = operation.pointer_mut("/parameters/0") {
            id["example"] = json!(if path.starts_with("/users") { user } else { &item_text });
            errors.extend([("404", "There is nothing under this id"), ("422", "The request is invalid")]);
        }
        for (status, description) in errors {
            let content = json!({"application/json": {"schema": {"$ref": "#/components/schemas/Error"}}});
            operation["responses"][status] = json!({"description": description, "content": content});
        }
    }
    document
}

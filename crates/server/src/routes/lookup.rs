//! Items by their title or id.

use alsike_api::live::ItemView;
use alsike_api::requests::{Count, Id, Invalid, ItemId};
use axum::extract::State;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use utoipa::ToSchema;

use super::handler::{Reply, Shared};
use crate::body::Body;

const DEFAULT_LIMIT: usize = 20;
const MAX_LIMIT: usize = 100;
const MAX_OFFSET: usize = 10_000;
const MAX_TEXT_BYTES: usize = 1000;

#[derive(Deserialize, ToSchema)]
struct LookupRequest {
    /// An id, or words that must all be in the title. Case and accents do not count. With none, every item matches.
    #[schema(max_length = 1000)]
    text: Option<String>,
    /// The field that holds titles. With none, the words are looked for in ids.
    title_field: Option<String>,
    #[schema(value_type = Option<u32>, default = 20, maximum = 100)]
    limit: Option<Count>,
    #[schema(value_type = Option<u32>, default = 0, maximum = 10000)]
    offset: Option<Count>,
}

#[derive(Serialize, ToSchema)]
struct FoundItem<'a> {
    #[schema(value_type = Id)]
    item_id: ItemId<'a>,
    available: bool,
    /// False for an item that no list can hold until a training has events for it.
    in_model: bool,
    #[schema(value_type = Object)]
    fields: Map<String, Value>,
}

#[derive(Serialize, ToSchema)]
struct FoundItems<'a> {
    /// An item with that id first, and then the most popular.
    items: Vec<FoundItem<'a>>,
}

fn at_most(place: &str, number: usize, most: usize) -> Result<usize, Invalid> {
    if number <= most { Ok(number) } else { Err(Invalid::at(place, format!("may be at most {most}"))) }
}

/// Look items up by title or id
///
/// Unlike a list, it also finds the items that are out of stock or have no events.
#[utoipa::path(post, path = "/lookup", tag = "Items", request_body = LookupRequest, responses((status = 200, description = "The items", body = FoundItems)))]
pub(crate) async fn lookup(State(app): Shared, mut body: Body) -> Reply {
    app.chore(move |app| {
        let request: LookupRequest = body.parse()?;
        let text = request.text.unwrap_or_default();
        at_most("the length of text", text.len(), MAX_TEXT_BYTES)?;
        let limit = at_most("limit", request.limit.map_or(DEFAULT_LIMIT, |limit| limit.0), MAX_LIMIT)?;
        let offset = at_most("offset", request.offset.map_or(0, |offset| offset.0), MAX_OFFSET)?;
        let served = app.served();
        let model = served.recommender.model();
        let title = served.recommender.fields(request.title_field.as_slice());
        let title = title.map_err(|error| Invalid::at("title_field", error))?.first().copied();
        let ids = served.look_up(&text, title, offset + limit);
        let mut items = Vec::new();
        for id in ids.iter().skip(offset) {
            let Some(ItemView { available, fields }) = served.item(id) else { continue };
            body.share.grow(fields.values().map(|value| value.to_string().len()).sum())?;
            let in_model = model.find_item(id).is_some();
            items.push(FoundItem { item_id: ItemId::shown(&served, id), available, in_model, fields });
        }
        body.share.into_json_reply(&FoundItems { items })
    })
    .await
}

//! What the examples name.

use alsike_api::live::Served;
use alsike_api::requests::ItemId;
use alsike_engine::catalog::FieldType;
use alsike_engine::ids::{User, json_integer};
use serde_json::{Value, json};

use crate::access::Level;
use crate::app::App;
use crate::routes::items::picture_of;

/// A number, because a single id of another kind would turn all of a model's ids into text.
const FIRST_SPARE_ID: u64 = 987_654_321;
const EXAMPLE_TEXT: &str = "red wool hat";
/// This many of the most popular items are tried for a picture.
const TRIED_ITEMS: usize = 20;

pub(crate) struct Names {
    /// `None` for a caller who may not read users.
    pub user: Option<Value>,
    pub items: [Value; 2],
    /// `None` if the server has no picture to send.
    pub pictured_item: Option<Value>,
    pub text_field: Option<String>,
    /// The body of a search. `None` for a model with no embeddings.
    pub search: Option<Value>,
    /// The id of no user and no item that training has seen. The examples that write name it.
    pub spare: String,
}

impl Names {
    /// For the committed document, and for a caller who may see nothing of the model.
    pub fn made_up() -> Self {
        Self {
            user: Some(json!(1001)),
            items: [json!(2002), json!(2003)],
            pictured_item: Some(json!(2002)),
            text_field: Some("title".into()),
            search: Some(json!({"text": EXAMPLE_TEXT, "fields": ["*"]})),
            spare: FIRST_SPARE_ID.to_string(),
        }
    }

    pub fn of(app: &App, level: Level) -> Self {
        let served = app.served();
        let model = served.recommender.model();
        let mut users = model.users.iter().zip(0..).filter(|_| level >= Level::Admin);
        let user = users.find(|&(_, row)| !served.is_forgotten(User(row))).map(|(id, _)| id);
        let popular = served.recommender.most_popular().iter();
        let in_stock = popular.filter(|item| !served.recommender.hidden().contains(item.row()));
        let items = Vec::from_iter(in_stock.take(TRIED_ITEMS).map(|item| model.items.get(item.0)));
        let shown = |id: &&str| json!(ItemId::shown(&served, id));
        let has_picture = |id: &&&str| served.item(id).is_some_and(|item| picture_of(app, &served, &item).is_some());
        let mut fields = model.catalog.iter().flat_map(|catalog| &catalog.fields);
        let spare = spare_id(&served);
        Self {
            user: user.map(|id| json_integer(id).map_or(json!(id), |number| json!(number))),
            items: [0, 1].map(|at| items.get(at).or(items.first()).map_or(json!(spare), shown)),
            pictured_item: items.iter().find(has_picture).map(shown),
            text_field: fields.find(|field| field.column.kind() == FieldType::Text).map(|field| field.name.clone()),
            search: search(&served),
            spare,
        }
    }
}

/// An item that is out of stock and has no events is taken for the spare one of an earlier example.
fn spare_id(served: &Served) -> String {
    let model = served.recommender.model();
    let is_taken = |id: &String| {
        let has_events = |item| served.recommender.most_popular().contains(&item);
        model.find_user(id).is_some()
            || model.find_item(id).is_some_and(has_events)
            || served.item(id).is_some_and(|item| item.available)
    };
    (FIRST_SPARE_ID..).map(|id| id.to_string()).find(|id| !is_taken(id)).unwrap_or_default()
}

/// Text needs an encoder that reads it, which a catalogue that brought its own embeddings lacks.
fn search(served: &Served) -> Option<Value> {
    let space = served.recommender.embeddings().ok()?.spaces.first()?;
    Some(match served.manifest.record.encoders.values().any(|encoder| !encoder["image"].is_string()) {
        true => json!({"text": EXAMPLE_TEXT, "fields": ["*"]}),
        false => json!({"vector": vec![1; space.width], "column": space.name}),
    })
}

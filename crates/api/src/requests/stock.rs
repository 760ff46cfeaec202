//! Changes to many items at once.

use std::collections::BTreeMap;

use alsike_state::{ItemChange, ItemEdit};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json};
use utoipa::ToSchema;

use super::invalid::Invalid;
use super::limits::Bounded;
use super::scalars::Id;
use crate::live::{MAX_FIELDS, Served, item_edit};

const MAX_ITEMS: usize = 20_000;

#[derive(Deserialize, ToSchema)]
pub struct ItemsRequest {
    /// Each has `item_id` and the fields to change. A list field also takes `{"add": [...], "remove": [...]}`.
    #[schema(value_type = Vec<Object>, max_items = 20000)]
    #[serde(deserialize_with = "Bounded::<_, MAX_ITEMS>::required")]
    pub items: Vec<Map<String, Json>>,
}

#[derive(Serialize, ToSchema)]
pub struct ItemsReply {
    pub changed: usize,
    /// Items that are neither in the catalogue nor were put, or that were removed. They are skipped.
    pub unknown_items: Vec<Id>,
}

impl ItemsRequest {
    /// The changes as [`State::edit_items`](alsike_state::State::edit_items) takes them, if every one is valid.
    pub fn checked(self, served: &Served) -> Result<(Vec<(String, ItemEdit)>, ItemsReply), Invalid> {
        let spaces = served.recommender.embeddings().map_or(&[][..], |embeddings| &embeddings.spaces);
        let mut edits = Vec::new();
        let mut unknown_items = Vec::new();
        let mut first_types = BTreeMap::new();
        for (at, mut fields) in self.items.into_iter().enumerate() {
            let invalid = |name: &str, problem: String| Invalid::at(format!("items[{at}].{name}"), problem);
            let id = fields.remove("item_id").ok_or_else(|| invalid("item_id", "is required".into()))?;
            let id = Id::deserialize(id).map_err(|error| invalid("item_id", error.to_string()))?;
            if let Some(space) =
                spaces.iter().find(|space| fields.keys().any(|it| it.eq_ignore_ascii_case(&space.name)))
            {
                return Err(invalid(&space.name, "is an embedding; send it to the item's own route".into()));
            }
            let edit =
                item_edit(&served.recommender, fields, false).map_err(|(name, problem)| invalid(&name, problem))?;
            if let ItemEdit::Set(ItemChange { types, .. }) = &edit {
                for (name, &kind) in types {
                    let first = *first_types.entry(name.to_lowercase()).or_insert(kind);
                    if first != kind {
                        return Err(invalid(name, format!("must be {first}, as it is for an earlier item")));
                    }
                }
            }
            match served.known_item(&id.text()) {
                Some(known) => edits.push((known.to_owned(), edit)),
                None => unknown_items.push(id),
            }
        }
        let fields = served.recommender.model().catalog.as_ref().map_or(&[][..], |catalog| &catalog.fields);
        first_types.retain(|name, _| fields.iter().all(|field| field.name.to_lowercase() != *name));
        if !first_types.is_empty() && fields.len() + first_types.len() > MAX_FIELDS {
            return Err(Invalid::at("items", format!("would make more than {MAX_FIELDS} fields")));
        }
        let reply = ItemsReply { changed: edits.len(), unknown_items };
        Ok((edits, reply))
    }
}

//! Items and their fields.

use std::path::Path;

use alsike_engine::catalog::Value;
use axum::extract::State;
use axum::http::header;
use axum::response::IntoResponse;
use serde::Serialize;
use utoipa::ToSchema;

use super::{PathId, Reply, Shared, json};
use crate::Served;
use crate::error::ApiError;
use crate::wire::{Fields, Id, ItemId};

const MAX_IMAGE_BYTES: u64 = 20 << 20;
const IMAGE_TYPES: [(&str, &str); 6] = [
    ("jpg", "image/jpeg"),
    ("jpeg", "image/jpeg"),
    ("png", "image/png"),
    ("gif", "image/gif"),
    ("webp", "image/webp"),
    ("avif", "image/avif"),
];

#[derive(Serialize, ToSchema)]
struct ItemReply<'a> {
    #[schema(value_type = Id)]
    item_id: ItemId<'a>,
    #[schema(value_type = Object)]
    fields: Fields<'a>,
}

fn row_of(served: &Served, id: &str) -> Result<usize, ApiError> {
    let model = served.recommender.model();
    let ids = model.catalog.as_ref().map_or(&model.items, |catalog| &catalog.ids);
    ids.find(id).map(|row| row as usize).ok_or_else(|| ApiError::not_found("there is no such item"))
}

/// Read an item's fields
#[utoipa::path(get, path = "/items/{id}", tag = "Items", params(("id" = String, Path)), responses((status = 200, description = "The item", body = ItemReply)))]
pub(crate) async fn get_item(State(app): Shared, PathId(id): PathId) -> Reply {
    let served = app.served();
    let fields: Vec<_> = served.recommender.model().catalog.iter().flat_map(|catalog| &catalog.fields).collect();
    Ok(json(&ItemReply {
        item_id: served.shown_id(&id),
        fields: Fields { fields: &fields, row: row_of(&served, &id)? },
    }))
}

/// Fetch an item's picture
///
/// The first field that names a picture file inside the catalogue's folder, or the one given by `--images`.
#[utoipa::path(get, path = "/items/{id}/image", tag = "Items", params(("id" = String, Path)), responses((status = 200, description = "The picture", content_type = "image/*")))]
pub(crate) async fn get_image(State(app): Shared, PathId(id): PathId) -> Reply {
    let served = app.served();
    let folder = app.config.images.clone().or_else(|| served.manifest.record.catalog_folder.clone());
    let work = move |_: &dyn Fn() -> bool| {
        let row = row_of(&served, &id)?;
        let mut fields = served.recommender.model().catalog.iter().flat_map(|catalog| &catalog.fields);
        let found = fields.find_map(|field| match field.column.get(row) {
            Value::Text(name) => picture(folder.as_deref()?, name),
            _ => None,
        });
        let (media_type, bytes) = found.ok_or_else(|| ApiError::not_found("the item has no picture file"))?;
        Ok(([(header::CONTENT_TYPE, media_type), (header::X_CONTENT_TYPE_OPTIONS, "nosniff")], bytes).into_response())
    };
    app.pool.run(work).await
}

/// A cell cannot reach outside `folder`, by `..` or by a link, nor anything but a picture.
fn picture(folder: &Path, name: &str) -> Option<(&'static str, Vec<u8>)> {
    let media_type = |path: &Path| {
        let extension = path.extension()?;
        IMAGE_TYPES.iter().find(|(known, _)| extension.eq_ignore_ascii_case(known)).map(|&(_, media_type)| media_type)
    };
    media_type(Path::new(name))?;
    let folder = folder.canonicalize().ok()?;
    let path = folder.join(name).canonicalize().ok().filter(|path| path.starts_with(&folder))?;
    path.metadata().ok().filter(|file| file.is_file() && file.len() <= MAX_IMAGE_BYTES)?;
    Some((media_type(&path)?, std::fs::read(path).ok()?))
}

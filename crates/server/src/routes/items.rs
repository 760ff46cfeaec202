//! Items and their fields.

use std::fs::File;
use std::path::{Path, PathBuf};

use alsike_api::live::{ItemEdit, ItemView, Served};
use alsike_api::requests::{Id, Invalid, ItemId, ItemsReply, ItemsRequest, storable_item_id};
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use utoipa::ToSchema;

use super::handler::{PathId, Reply, Shared, json};
use crate::app::App;
use crate::body::{Body, Buffer};
use crate::error::ApiError;
use crate::item_vectors;

const MAX_IMAGE_BYTES: u64 = 20 << 20;
const IMAGE_TYPES: [(&str, &str); 6] = [
    ("jpg", "image/jpeg"),
    ("jpeg", "image/jpeg"),
    ("png", "image/png"),
    ("gif", "image/gif"),
    ("webp", "image/webp"),
    ("avif", "image/avif"),
];

const MAX_ITEM_BYTES: usize = 256 << 10;
/// The most that a JSON value takes as a tree, where a map with one key allocates room for eleven.
const VALUE_BYTES: usize = 768;
/// How many copies of an item's fields there are while they are checked, embedded and stored.
const COPIES: usize = 6;

/// An item's fields by name. `available: false` keeps it out of every list.
#[derive(Deserialize, ToSchema)]
#[schema(value_type = Object)]
struct ItemFields(Map<String, Value>);

/// An item, with its fields beside these two.
#[derive(Serialize, ToSchema)]
struct ItemReply<'a> {
    #[schema(value_type = Id)]
    item_id: ItemId<'a>,
    available: bool,
    #[serde(flatten)]
    #[schema(ignore)]
    fields: Map<String, Value>,
}

#[derive(Serialize, ToSchema)]
struct DeletedItem<'a> {
    #[schema(value_type = Id)]
    item_id: ItemId<'a>,
    deleted: bool,
}

fn find(served: &Served, id: &str) -> Result<ItemView, ApiError> {
    served.item(id).ok_or_else(|| ApiError::not_found("there is no such item"))
}

fn reply(app: &App, id: &str) -> Reply {
    let served = app.served();
    let ItemView { available, fields } = find(&served, id)?;
    app.memory.share().into_json_reply(&ItemReply { item_id: ItemId::shown(&served, id), available, fields })
}

async fn store(app: &App, id: &str, edit: ItemEdit) -> Result<(), ApiError> {
    let id = storable_item_id(&app.served(), id)?;
    app.writer.change(move |state| state.edit_items(vec![(id, edit)])).await
}

async fn set(app: &App, id: &str, mut body: Body, replace: bool) -> Reply {
    if body.len() > MAX_ITEM_BYTES {
        return Err(ApiError::new(StatusCode::PAYLOAD_TOO_LARGE, "an item's fields may take at most 256 KiB"));
    }
    let values = body.iter().filter(|byte| b",[{".contains(byte)).count();
    body.share.grow(COPIES * body.len() + values * VALUE_BYTES)?;
    let ItemFields(mut fields) = body.parse()?;
    let served = app.served();
    let id = &storable_item_id(&served, id)?;
    let given = item_vectors::take_given(&served, &mut fields)?;
    let edit = alsike_api::live::item_edit(&served.recommender, fields, replace)
        .map_err(|(name, problem)| Invalid::at(name, problem))?;
    let edit = item_vectors::complete(app, &served, id, edit, given).await?;
    // Otherwise each waiting write would keep another edition of the catalogue alive.
    drop(served);
    store(app, id, edit).await?;
    reply(app, id)
}

/// Read an item's fields
#[utoipa::path(get, path = "/items/{id}", tag = "Items", params(("id" = String, Path)), responses((status = 200, description = "The item", body = ItemReply)))]
pub(crate) async fn get_item(State(app): Shared, PathId(id): PathId) -> Reply {
    reply(&app, &id)
}

/// Add an item, or replace all its fields
///
/// In a model with embeddings, the item is embedded and enters the lists at once. Send the embedding under its column's
/// name if `alsike enrich` did not make that column. In any other model, a new item waits for a training with its events.
#[utoipa::path(put, path = "/items/{id}", tag = "Items", params(("id" = String, Path)), request_body = ItemFields, responses((status = 200, description = "The item as it is now", body = ItemReply)))]
pub(crate) async fn put_item(State(app): Shared, PathId(id): PathId, body: Body) -> Reply {
    set(&app, &id, body, true).await
}

/// Change some of an item's fields
///
/// A list field also takes `{"add": [...], "remove": [...]}`.
#[utoipa::path(patch, path = "/items/{id}", tag = "Items", params(("id" = String, Path)), request_body = ItemFields, responses((status = 200, description = "The item as it is now", body = ItemReply)))]
pub(crate) async fn patch_item(State(app): Shared, PathId(id): PathId, body: Body) -> Reply {
    find(&app.served(), &id)?;
    set(&app, &id, body, false).await
}

/// Change many items at once
///
/// All the changes are stored, or none. Items whose embedded fields change are embedded again within a minute.
#[utoipa::path(patch, path = "/items", tag = "Items", request_body = ItemsRequest, responses((status = 200, description = "They are changed", body = ItemsReply)))]
pub(crate) async fn patch_items(State(app): Shared, mut body: Body) -> Reply {
    let served = app.served();
    let check = move |_: &dyn Fn() -> bool| {
        let objects = body.iter().filter(|&&byte| byte == b'{').count();
        let values = body.iter().filter(|byte| b",[".contains(byte)).count();
        body.share.grow(COPIES * body.len() + 3 * objects * VALUE_BYTES + values * VALUE_BYTES / 4)?;
        Ok((body.parse::<ItemsRequest>()?.checked(&served)?, body))
    };
    let ((edits, reply), body) = app.pool.run(check).await?;
    if !edits.is_empty() {
        app.writer.change(move |state| state.edit_items(edits)).await?;
    }
    body.share.into_json_reply(&reply)
}

/// Remove an item from every list, until it is put again
#[utoipa::path(delete, path = "/items/{id}", tag = "Items", params(("id" = String, Path)), responses((status = 200, description = "It is removed", body = DeletedItem)))]
pub(crate) async fn delete_item(State(app): Shared, PathId(id): PathId) -> Reply {
    // Also an item that this version lacks: the next one may have it.
    store(&app, &id, ItemEdit::Remove).await?;
    Ok(json(&DeletedItem { item_id: ItemId::shown(&app.served(), &id), deleted: true }))
}

/// Fetch an item's picture
///
/// From a field that holds a `data:` URL, or that names a picture file inside the catalogue's folder, or the one given by `--images`.
#[utoipa::path(get, path = "/items/{id}/image", tag = "Items", params(("id" = String, Path)), responses((status = 200, description = "The picture", content_type = "image/*")))]
pub(crate) async fn get_image(State(app): Shared, PathId(id): PathId) -> Reply {
    let worker = app.clone();
    let work = move |_: &dyn Fn() -> bool| {
        let served = worker.served();
        let missing = || ApiError::not_found("the item has no picture file");
        let (media_type, picture) = picture_of(&worker, &served, &find(&served, &id)?).ok_or_else(missing)?;
        let mut reply = Buffer::new(worker.memory.share());
        match picture {
            Picture::Inline(bytes) => reply.push(&bytes)?,
            Picture::File(path) => reply.push_file(File::open(path).map_err(|_| missing())?)?,
        }
        // An SVG may hold a script, which must not run as this site.
        let inert = [
            (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
            (header::CONTENT_SECURITY_POLICY, "default-src 'none'; sandbox"),
        ];
        Ok((inert, reply.into_reply(media_type)).into_response())
    };
    app.pool.run(work).await
}

pub(crate) fn picture_of(app: &App, served: &Served, item: &ItemView) -> Option<(&'static str, Picture)> {
    let folder = app.config.images.as_deref().or(served.manifest.record.catalog_folder.as_deref());
    let mut texts = item.fields.values().filter_map(Value::as_str);
    texts.find_map(|text| inline_picture(text).or_else(|| picture_file(folder?, text)))
}

pub(crate) enum Picture {
    Inline(Vec<u8>),
    File(PathBuf),
}

fn inline_picture(text: &str) -> Option<(&'static str, Picture)> {
    let url = data_url::DataUrl::process(text).ok()?;
    let declared = format!("{}/{}", url.mime_type().type_, url.mime_type().subtype);
    let mut known = IMAGE_TYPES.iter().map(|&(_, media_type)| media_type).chain(["image/svg+xml"]);
    Some((known.find(|known| *known == declared)?, Picture::Inline(url.decode_to_vec().ok()?.0)))
}

/// A cell cannot reach outside `folder`, by `..` or by a link, nor anything but a picture.
fn picture_file(folder: &Path, name: &str) -> Option<(&'static str, Picture)> {
    let media_type = |path: &Path| {
        let extension = path.extension()?;
        IMAGE_TYPES.iter().find(|(known, _)| extension.eq_ignore_ascii_case(known)).map(|&(_, media_type)| media_type)
    };
    media_type(Path::new(name))?;
    let folder = folder.canonicalize().ok()?;
    let path = folder.join(name).canonicalize().ok().filter(|path| path.starts_with(&folder))?;
    path.metadata().ok().filter(|file| file.is_file() && file.len() <= MAX_IMAGE_BYTES)?;
    Some((media_type(&path)?, Picture::File(path)))
}

//! Items like a text, a picture or a vector.

use alsike_api::live::Served;
use alsike_api::requests::{Invalid, ListReply, SearchRequest, search};
use axum::extract::State;

use super::handler::{Reply, Shared};
use super::lists::reply;
use crate::app::App;
use crate::body::Body;
use crate::encoders::{EncodeError, Input};
use crate::error::ApiError;

/// What decoding and resizing a picture take for each pixel, and at most: encoders refuse larger pictures unread.
const PIXEL_BYTES: usize = 8;
const MAX_PICTURE_BYTES: usize = 256 << 20;

enum Query {
    Text(String),
    Image(Vec<u8>),
    Vector(Vec<f32>),
}

/// A small file may hold a huge picture.
fn decoded_bytes(picture: &[u8]) -> usize {
    let pixels = imagesize::blob_size(picture).map_or(0, |size| size.width.saturating_mul(size.height));
    pixels.saturating_mul(PIXEL_BYTES).min(MAX_PICTURE_BYTES)
}

fn take_query(request: &mut SearchRequest) -> Result<Query, Invalid> {
    match (request.text.take(), request.image.take(), request.vector.take()) {
        (Some(text), None, None) => search::check_text(&text).map(|()| Query::Text(text)),
        (None, Some(image), None) => {
            let base64 = image.split_once(";base64,").map_or(&*image, |(_, data)| data);
            let bytes = data_url::forgiving_base64::decode_to_vec(base64.as_bytes());
            bytes.map(Query::Image).map_err(|_| Invalid::at("image", "must be base64"))
        }
        (None, None, Some(vector)) => Ok(Query::Vector(vector)),
        _ => Err(Invalid::at("", "send exactly one of text, image and vector")),
    }
}

/// Gives a space's place and the input's vector there. It uses the first encoder that takes such input, and tries those
/// first whose embeddings were made from such input.
pub(super) fn embed(
    app: &App,
    served: &Served,
    column: Option<&str>,
    input: Input,
) -> Result<(usize, Vec<f32>), ApiError> {
    let place = if matches!(input, Input::Image(_)) { "image" } else { "text" };
    let spaces = search::spaces_to_try(served, column, place == "image")?;
    let mut refusal = EncodeError::Unsupported(search::NO_ENCODER.into());
    for (at, space) in spaces {
        let Some(encoder) = app.encoders.of(served, &space.name).map_err(|error| error.at(place))? else { continue };
        match encoder.embed(input) {
            Err(error @ EncodeError::Unsupported(_)) => refusal = error,
            other => return Ok((at, other.map_err(|error| error.at(place))?)),
        }
    }
    Err(refusal.at(place))
}

/// Find items by a text, a picture or a vector
///
/// The score is the cosine of the embeddings. With `user_id`, the user's taste moves it a little.
#[utoipa::path(post, path = "/search", tag = "Lists", request_body = SearchRequest, responses((status = 200, description = "The list", body = ListReply)))]
pub(crate) async fn search(State(app): Shared, mut body: Body) -> Reply {
    let worker = app.clone();
    let check = move |_: &dyn Fn() -> bool| {
        let mut request: SearchRequest = body.parse()?;
        let query = take_query(&mut request)?;
        let served = worker.served();
        let question = request.question(&served)?;
        // The options are checked before an encoder is paid for.
        body.share.during(question.memory_bytes(), || question.check())??;
        Ok((request, query, body.share))
    };
    let (request, query, mut share) = app.pool.run(check).await?;
    let worker = app.clone();
    let column = request.column.clone();
    let is_vector = matches!(query, Query::Vector(_));
    // The share goes with the work, which outlasts a request that times out.
    let locate = move || {
        let served = worker.served();
        let column = column.as_deref();
        let (space, vector) = match query {
            Query::Vector(vector) => {
                let spaces = &served.recommender.embeddings().map_err(Invalid::from)?.spaces;
                (search::space_of_vector(spaces, column, &vector)?, vector)
            }
            Query::Text(text) => embed(&worker, &served, column, Input::Text(&text))?,
            Query::Image(bytes) => {
                share.during(decoded_bytes(&bytes), || embed(&worker, &served, column, Input::Image(&bytes)))??
            }
        };
        Ok::<_, ApiError>((served, space, vector, share))
    };
    let (served, space, vector, share) = if is_vector { locate()? } else { app.encoders.run(locate).await?? };
    let worker = app.clone();
    app.pool.run(move |_| reply(&worker, request.question(&served)?.near(space, vector), share)).await
}

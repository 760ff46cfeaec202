//! The web page.

use axum::Router;
use axum::response::Redirect;
use axum::routing::get;

pub(super) fn router<S: Clone + Send + Sync + 'static>() -> Router<S> {
    Router::new().route("/", get(async || Redirect::temporary("/docs")))
}

//! The web page, Swagger UI and the module for shops' pages, whose files are built into the binary.

use axum::Router;
use axum::http::{HeaderName, header};
use axum::routing::{MethodRouter, get};

/// Nothing but pictures may come from elsewhere, and no text can become markup or script.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; \
    img-src 'self' http: https: data: blob:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'";

const HEADERS: [(HeaderName, &str); 4] = [
    (header::CONTENT_SECURITY_POLICY, POLICY),
    (header::REFERRER_POLICY, "no-referrer"),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    // Otherwise a browser may mix the modules of two releases.
    (header::CACHE_CONTROL, "no-cache"),
];

/// The path, media type and text of each file.
macro_rules! assets {
    ($($media_type:literal: [$($name:literal),*]),*) => {
        &[$($((concat!("/web/", $name), $media_type, include_str!(concat!("../../web/", $name)))),*),*]
    };
}

const ASSETS: &[(&str, &str, &str)] = assets! {
    "image/svg+xml": ["logo.svg"],
    "text/css; charset=utf-8": ["base.css", "items.css", "panels.css", "storefront/style.css"],
    "text/javascript; charset=utf-8": [
        "api.js", "basket.js", "boxes.js", "browse.js", "catalog.js", "changes.js", "charts.js", "curl.js", "dom.js",
        "focus.js", "history.js", "items.js", "keys.js", "links.js", "list.js", "live.js", "main.js", "model.js",
        "notices.js", "options.js", "pictures.js", "problems.js", "quality.js", "search.js", "sql.js", "state.js",
        "storefront/experiment-form.js", "storefront/experiment-report.js", "storefront/main.js",
        "storefront/preview.js", "storefront/saved.js", "storefront/scenario-form.js",
        "storefront/scenario-results.js", "tabs.js", "users.js"
    ]
};

pub(super) fn router<S: Clone + Send + Sync + 'static>() -> Router<S> {
    let page = Router::new().route("/", file("text/html; charset=utf-8", include_str!("../../web/index.html")));
    let page = page.route("/alsike.js", file("text/javascript; charset=utf-8", include_str!("../../client/alsike.js")));
    #[cfg(feature = "swagger")]
    let page = page.merge(utoipa_swagger_ui::SwaggerUi::new("/docs")).route(
        "/docs/swagger-initializer.js",
        file("text/javascript; charset=utf-8", include_str!("../../web/swagger.js")),
    );
    ASSETS.iter().fold(page, |router, &(path, media_type, text)| router.route(path, file(media_type, text)))
}

fn file<S: Clone + Send + Sync + 'static>(media_type: &'static str, text: &'static str) -> MethodRouter<S> {
    get(move || async move { (HEADERS, [(header::CONTENT_TYPE, media_type)], text) })
}

//! What happens around every request: its id, the check of its key, metrics and the log.

use std::hash::BuildHasher;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use axum::Router;
use axum::http::{HeaderName, HeaderValue, Request, StatusCode};
use axum::response::{IntoResponse, Response};
use hyper::body::Incoming;
use prometheus::IntGauge;
use tower::ServiceExt;

use crate::access::Access;
use crate::app::App;
use crate::body::MemoryBudget;
use crate::connections::Service;
use crate::metrics::Route;
use crate::routes;

const REQUEST_ID: HeaderName = HeaderName::from_static("x-request-id");

pub(crate) struct Middleware {
    app: Arc<App>,
    access: Access,
    router: Router,
    next_id: AtomicU64,
}

impl Middleware {
    pub fn new(app: Arc<App>, access: Access) -> Self {
        // A random start keeps the ids of replicas apart.
        Self {
            router: routes::router(app.clone()),
            app,
            access,
            next_id: std::hash::RandomState::new().hash_one(0).into(),
        }
    }

    /// The caller's own id, if it is safe to put in a log.
    fn request_id(&self, request: &Request<Incoming>) -> HeaderValue {
        let is_plain = |id: &&HeaderValue| {
            (1..=128).contains(&id.len())
                && id.as_bytes().iter().all(|byte| byte.is_ascii_alphanumeric() || b"-_.:=/+".contains(byte))
        };
        request
            .headers()
            .get(REQUEST_ID)
            .filter(is_plain)
            // Copied, since the header would keep the connection's whole read buffer alive.
            .and_then(|id| HeaderValue::from_bytes(id.as_bytes()).ok())
            .unwrap_or_else(|| self.next_id.fetch_add(1, Ordering::Relaxed).into())
    }
}

impl Service for Middleware {
    fn budget(&self) -> &MemoryBudget {
        &self.app.memory
    }

    fn open_connections(&self) -> &IntGauge {
        &self.app.metrics.connections
    }

    async fn answer(&self, mut request: Request<Incoming>) -> Response {
        let start = Instant::now();
        let id = self.request_id(&request);
        let method = request.method().clone();
        let route = Route::of(request.uri().path());
        let mut response = match self.access.admit(&method, request.uri().path(), request.headers()) {
            Ok(level) => {
                request.extensions_mut().insert(level);
                self.router.clone().oneshot(request).await.into_response()
            }
            Err(refusal) => refusal.into_response(),
        };
        let status = response.status();
        let seconds = start.elapsed().as_secs_f64();
        self.app.metrics.observe(route, status, seconds);
        // Refusals come in floods, so they are only counted. The route's pattern is logged, as a path may name a user.
        if self.app.config.access_log || status.is_server_error() && status != StatusCode::SERVICE_UNAVAILABLE {
            let request_id = id.to_str().unwrap_or_default();
            tracing::info!(request_id, %method, route = route.pattern(), status = status.as_u16(), seconds, "request");
        }
        response.headers_mut().insert(REQUEST_ID, id);
        response
    }
}

//! What happens around every request: its id, the check of its key, metrics and the log.

use std::hash::BuildHasher;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use axum::Router;
use axum::http::{HeaderName, HeaderValue, Method, Request, StatusCode, header};
use axum::response::{IntoResponse, Response};
use hyper::body::Incoming;
use prometheus::IntGauge;
use tower::ServiceExt;

use crate::access::{Access, Level, TokenUser, bearer};
use crate::app::App;
use crate::body::MemoryBudget;
use crate::browser;
use crate::connections::Service;
use crate::error::ApiError;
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

    /// Notes in the request what its caller may do.
    async fn admit(&self, request: &mut Request<Incoming>, is_from_allowed_origin: bool) -> Result<(), ApiError> {
        let route @ (method, path) = (request.method(), request.uri().path());
        let headers = request.headers();
        // Anyone on an allowed page may ask to be a visitor.
        let may_visit = is_from_allowed_origin && path == "/tokens";
        let level = match self.access.token(headers) {
            Some(_) if may_visit || Level::needed(method, path) == Level::Public => Level::Public,
            Some(token) => {
                let user = browser::admit_token(&self.app, token, route, headers).await?;
                request.extensions_mut().insert(TokenUser(Some(user)));
                Level::Token
            }
            None if may_visit => self.access.admit(method, path, headers).unwrap_or(Level::Public),
            // Asking for a key would invite putting one into the page.
            None if path == "/tokens" && headers.contains_key(header::ORIGIN) && bearer(headers).is_none() => {
                self.access.admit(method, path, headers).map_err(|_| browser::foreign_origin())?
            }
            None => self.access.admit(method, path, headers)?,
        };
        request.extensions_mut().insert(level);
        Ok(())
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
        let is_for_browsers = browser::is_for_browsers(&self.app, request.uri().path());
        let origin = browser::allowed_origin(&self.app, request.uri().path(), request.headers());
        let mut response = match self.admit(&mut request, origin.is_some()).await {
            _ if method == Method::OPTIONS && origin.is_some() => browser::preflight(),
            Ok(()) => self.router.clone().oneshot(request).await.into_response(),
            Err(refusal) => refusal.into_response(),
        };
        if is_for_browsers {
            browser::share_with(origin, response.headers_mut());
        }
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

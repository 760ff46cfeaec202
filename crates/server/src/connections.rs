//! Accepts connections, and lets their requests finish when told to stop.
//!
//! hyper's buffers are too large to keep for every connection. So a connection is active, with buffers, only while its
//! client sends requests, and is set aside as a bare socket once hyper has waited a moment for the next head.

mod socket;

use std::convert::Infallible;
use std::net::SocketAddr;
use std::pin::Pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::http::Request;
use axum::response::Response;
use hyper::body::Incoming;
use hyper::rt::{Sleep, Timer};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use prometheus::IntGauge;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Semaphore, watch};

use crate::body::{MemoryBudget, SLOW_CLIENT};
use socket::Socket;

/// Longer than the 60 s of load balancers, which answer 502 if the server closes first.
const IDLE_TIMEOUT: Duration = Duration::from_secs(75);
/// How long a connection stays active while it waits for a request's head.
const LINGER: Duration = Duration::from_secs(1);
const DRAIN_TIMEOUT: Duration = Duration::from_secs(20);
const MAX_CONNECTIONS: u64 = 20_000;
/// File descriptors that are kept for models and the live state.
const SPARE_FILES: u64 = 128;
const MAX_HEAD_BYTES: usize = 32 << 10;

/// What connections are served by.
pub(crate) trait Service: Send + Sync + 'static {
    fn answer(&self, request: Request<Incoming>) -> impl Future<Output = Response> + Send;
    fn budget(&self) -> &MemoryBudget;
    fn open_connections(&self) -> &IntGauge;
}

/// With a longer backlog than the standard library's, so that a burst of clients is not made to wait for a resend.
pub(crate) fn bind(addresses: &[SocketAddr]) -> std::io::Result<std::net::TcpListener> {
    let listener = std::net::TcpListener::bind(addresses)?;
    socket2::SockRef::from(&listener).listen(4096)?;
    Ok(listener)
}

pub(crate) async fn serve(
    listener: std::net::TcpListener,
    service: Arc<impl Service>,
    on_ready: impl FnOnce(SocketAddr),
) -> std::io::Result<()> {
    listener.set_nonblocking(true)?;
    let listener = TcpListener::from_std(listener)?;
    let files = rlimit::increase_nofile_limit(MAX_CONNECTIONS + SPARE_FILES)?;
    let places = Arc::new(Semaphore::new(files.saturating_sub(SPARE_FILES).clamp(16, MAX_CONNECTIONS) as usize));
    let mut stop = std::pin::pin!(stop_signal()?);
    on_ready(listener.local_addr()?);

    let mut http = http1::Builder::new();
    let timer = LingerTimer { budget: service.budget().clone(), past: Instant::now() };
    http.timer(timer).header_read_timeout(LINGER).max_buf_size(MAX_HEAD_BYTES);
    let server = Arc::new(Server { service, http });
    let stopping = watch::Sender::new(());
    loop {
        let (place, accepted) = tokio::select! {
            next = async { (places.clone().acquire_owned().await, listener.accept().await) } => next,
            () = &mut stop => break,
        };
        let Ok((stream, _)) = accepted.inspect_err(|error| tracing::warn!(%error, "cannot accept a connection")) else {
            tokio::time::sleep(Duration::from_millis(100)).await;
            continue;
        };
        stream.set_nodelay(true).ok();
        let server = server.clone();
        let stopping = stopping.subscribe();
        tokio::spawn(async move {
            server.service.open_connections().inc();
            server.converse(stream, stopping).await;
            server.service.open_connections().dec();
            drop(place);
        });
    }
    drop(listener);
    tracing::info!("stopping once open requests are answered");
    stopping.send_replace(());
    tokio::time::timeout(DRAIN_TIMEOUT, stopping.closed()).await.ok();
    Ok(())
}

struct Server<S> {
    service: Arc<S>,
    http: http1::Builder,
}

impl<S: Service> Server<S> {
    /// Returns when the connection is to be closed.
    async fn converse(&self, stream: TcpStream, mut stopping: watch::Receiver<()>) -> Option<()> {
        let budget = self.service.budget();
        let mut socket = Socket::new(stream, budget.clone());
        let mut idle_since = Instant::now();
        let mut head_since = None;
        loop {
            let head = budget.hold_head(socket.unread.len())?;
            let deadline = head_since.map_or(idle_since + IDLE_TIMEOUT, |since| since + SLOW_CLIENT);
            tokio::select! {
                biased;
                () = tokio::time::sleep_until(deadline.into()) => return None,
                readable = socket.stream.readable() => readable.ok()?,
                _ = stopping.changed() => return None,
            }
            let _place = budget.activate().await?;
            drop(head);
            // Boxed, so that a connection that is set aside has no room for it.
            socket = Box::pin(self.answer_requests(socket, &mut stopping)).await?;
            if std::mem::take(&mut socket.has_written) {
                idle_since = Instant::now();
                head_since = None;
            }
            if !socket.unread.trim_ascii().is_empty() {
                head_since.get_or_insert_with(Instant::now);
            }
        }
    }

    /// Gives the socket back if the client pauses before or within a request's head.
    async fn answer_requests(&self, socket: Socket, stopping: &mut watch::Receiver<()>) -> Option<Socket> {
        let service = self.service.clone();
        let answer = service_fn(move |request| {
            let service = service.clone();
            async move { Ok::<_, Infallible>(service.answer(request).await) }
        });
        let mut connection = self.http.serve_connection(TokioIo::new(socket), answer);
        let outcome = tokio::select! {
            biased;
            outcome = &mut connection => outcome,
            _ = stopping.changed() => {
                Pin::new(&mut connection).graceful_shutdown();
                connection.await.ok();
                return None;
            }
        };
        // hyper's only timeout is that of waiting for a head.
        outcome.err().filter(hyper::Error::is_timeout)?;
        let parts = connection.into_parts();
        let mut socket = parts.io.into_inner();
        socket.unread = [&parts.read_buf[..], &socket.unread].concat();
        (!socket.is_write_blocked()).then_some(socket)
    }
}

/// Times hyper's wait for a head, which ends at once when other connections need the place.
struct LingerTimer {
    budget: MemoryBudget,
    past: Instant,
}

impl LingerTimer {
    fn end(&self, deadline: Instant) -> Instant {
        if self.budget.is_crowded() { self.past } else { deadline }
    }
}

impl Timer for LingerTimer {
    fn sleep(&self, duration: Duration) -> Pin<Box<dyn Sleep>> {
        self.sleep_until(Instant::now() + duration)
    }

    fn sleep_until(&self, deadline: Instant) -> Pin<Box<dyn Sleep>> {
        TokioTimer::new().sleep_until(self.end(deadline))
    }

    fn reset(&self, sleep: &mut Pin<Box<dyn Sleep>>, deadline: Instant) {
        TokioTimer::new().reset(sleep, self.end(deadline));
    }
}

/// Listens from this call on, so that no signal falls between start and first poll.
#[cfg(unix)]
fn stop_signal() -> std::io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}

#[cfg(not(unix))]
fn stop_signal() -> std::io::Result<impl Future<Output = ()>> {
    Ok(async { tokio::signal::ctrl_c().await.unwrap_or_default() })
}

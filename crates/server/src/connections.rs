//! Accepts connections, and lets their requests finish when told to stop.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::GracefulShutdown;
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tokio_io_timeout::TimeoutWriter;

use crate::front::Front;

/// A connection is closed when it has gone this long without a whole request head, or without reading its reply.
const IDLE_TIMEOUT: Duration = Duration::from_secs(15);
const DRAIN_TIMEOUT: Duration = Duration::from_secs(20);
const MAX_CONNECTIONS: u64 = 20_000;
/// File descriptors that are kept for models and the live state.
const SPARE_FILES: u64 = 128;
const MAX_HEAD_BYTES: usize = 32 << 10;

/// With a longer backlog than the standard library's, so that a burst of clients is not made to wait for a resend.
pub(crate) fn bind(addresses: &[SocketAddr]) -> std::io::Result<std::net::TcpListener> {
    let listener = std::net::TcpListener::bind(addresses)?;
    socket2::SockRef::from(&listener).listen(4096)?;
    Ok(listener)
}

pub(crate) async fn serve(
    listener: std::net::TcpListener,
    front: Arc<Front>,
    on_ready: impl FnOnce(SocketAddr),
) -> std::io::Result<()> {
    listener.set_nonblocking(true)?;
    let listener = TcpListener::from_std(listener)?;
    let files = rlimit::increase_nofile_limit(MAX_CONNECTIONS + SPARE_FILES)?;
    let places = Arc::new(Semaphore::new(files.saturating_sub(SPARE_FILES).clamp(16, MAX_CONNECTIONS) as usize));
    let mut stop = std::pin::pin!(stop_signal()?);
    on_ready(listener.local_addr()?);

    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(IDLE_TIMEOUT).max_buf_size(MAX_HEAD_BYTES).writev(false);
    let connections = GracefulShutdown::new();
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
        let mut stream = TimeoutWriter::new(stream);
        stream.set_timeout(Some(IDLE_TIMEOUT));
        let (open, front) = (front.app.metrics.connections.clone(), front.clone());
        let service = service_fn(move |request| {
            let front = front.clone();
            async move { Ok::<_, Infallible>(front.answer(request).await) }
        });
        let connection = connections.watch(http.serve_connection(TokioIo::new(Box::pin(stream)), service));
        open.inc();
        tokio::spawn(async move {
            connection.await.ok();
            open.dec();
            drop(place);
        });
    }
    drop(listener);
    tracing::info!("stopping once open requests are answered");
    tokio::time::timeout(DRAIN_TIMEOUT, connections.shutdown()).await.ok();
    Ok(())
}

/// Listens from this call on, so that no signal falls between start and first poll.
#[cfg(unix)]
fn stop_signal() -> std::io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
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

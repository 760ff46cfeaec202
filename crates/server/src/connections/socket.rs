//! A connection's stream, as hyper reads and writes it.

use std::io::{ErrorKind, IoSlice, Result};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;

use crate::body::MemoryBudget;

/// A head and a body up to this size are joined, since one plain write is quicker than a vectored one.
const JOINED_BYTES: usize = 2048;

pub(super) struct Socket {
    pub stream: TcpStream,
    /// The start of a request's head, which was received before the connection was set aside.
    pub unread: Vec<u8>,
    pub has_written: bool,
    budget: MemoryBudget,
    /// Runs while the client is not reading.
    patience: Option<Pin<Box<dyn Future<Output = ()> + Send>>>,
}

impl Socket {
    pub fn new(stream: TcpStream, budget: MemoryBudget) -> Self {
        Self { stream, unread: Vec::new(), has_written: false, budget, patience: None }
    }

    pub fn is_write_blocked(&self) -> bool {
        self.patience.is_some()
    }
}

impl AsyncRead for Socket {
    fn poll_read(mut self: Pin<&mut Self>, context: &mut Context, out: &mut ReadBuf) -> Poll<Result<()>> {
        if self.unread.is_empty() {
            return Pin::new(&mut self.stream).poll_read(context, out);
        }
        let count = self.unread.len().min(out.remaining());
        out.put_slice(&self.unread[..count]);
        self.unread = self.unread[count..].to_vec();
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Socket {
    fn poll_write(self: Pin<&mut Self>, context: &mut Context, bytes: &[u8]) -> Poll<Result<usize>> {
        self.poll_write_vectored(context, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(self: Pin<&mut Self>, context: &mut Context, parts: &[IoSlice]) -> Poll<Result<usize>> {
        let Self { stream, has_written, budget, patience, .. } = self.get_mut();
        *has_written = true;
        let written = match parts {
            [head, body] if head.len() + body.len() <= JOINED_BYTES => {
                Pin::new(stream).poll_write(context, &[&head[..], &body[..]].concat())
            }
            _ => Pin::new(stream).poll_write_vectored(context, parts),
        };
        if written.is_ready() {
            *patience = None;
            return written;
        }
        ready!(patience.get_or_insert_with(|| Box::pin(budget.clone().patience())).as_mut().poll(context));
        *patience = None;
        Poll::Ready(Err(ErrorKind::TimedOut.into()))
    }

    /// Otherwise hyper would copy each reply into a buffer of the connection's own, outside the budget.
    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}

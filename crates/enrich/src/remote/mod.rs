//! Models behind a provider's HTTP API.

mod chat;
mod client;
mod embeddings;
mod endpoints;
mod limits;
mod pictures;
mod retry;

pub(crate) use chat::Chat;
pub(crate) use client::Remote;
pub(crate) use embeddings::Embedder;
pub(crate) use pictures::Pictures;

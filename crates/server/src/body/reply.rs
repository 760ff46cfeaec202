//! Replies that count towards the budget while they are built, and until their last byte is sent.

use std::fs::File;
use std::io::{ErrorKind, Read, Write};

use axum::body::Bytes;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::Response;
use serde::Serialize;

use super::budget::Share;
use crate::error::ApiError;

const MAX_REPLY_BYTES: usize = 256 << 20;
const FIRST_BYTES: usize = 1024;

/// Bytes that have room in a share.
pub(crate) struct Buffer {
    pub(super) bytes: Vec<u8>,
    pub share: Share,
}

impl Buffer {
    pub fn new(share: Share) -> Self {
        Self { bytes: Vec::new(), share }
    }

    #[inline]
    pub fn push(&mut self, more: &[u8]) -> Result<(), ApiError> {
        if more.len() > self.bytes.capacity() - self.bytes.len() {
            self.make_room(self.bytes.len() + more.len())?;
        }
        self.bytes.extend_from_slice(more);
        Ok(())
    }

    #[cold]
    fn make_room(&mut self, needed: usize) -> Result<(), ApiError> {
        if needed > MAX_REPLY_BYTES {
            let detail = "the reply would be over 256 MiB; ask for fewer lists, items or fields at a time";
            return Err(ApiError::new(StatusCode::UNPROCESSABLE_ENTITY, detail));
        }
        let capacity = (needed + needed / 4 + FIRST_BYTES).min(MAX_REPLY_BYTES);
        self.share.grow(capacity - self.bytes.capacity())?;
        self.bytes.reserve_exact(capacity - self.bytes.len());
        Ok(())
    }

    pub fn push_json(&mut self, value: &impl Serialize) -> Result<(), ApiError> {
        let mut writer = JsonWriter { buffer: self, refusal: None };
        let written = serde_json::to_writer(&mut writer, value);
        written.map_err(|_| writer.refusal.expect("replies have only text keys, so only a write can fail"))
    }

    pub fn push_file(&mut self, file: File) -> Result<(), ApiError> {
        let unreadable = |_| ApiError::not_found("the file cannot be read");
        let length = file.metadata().map_err(unreadable)?.len();
        self.make_room(self.bytes.len() + length as usize)?;
        file.take(length).read_to_end(&mut self.bytes).map(drop).map_err(unreadable)
    }

    /// From here on the share holds these bytes alone.
    pub fn into_reply(mut self, media_type: &'static str) -> Response {
        self.share.shrink_to(self.bytes.capacity());
        let mut response = Response::new(Bytes::from_owner(self).into());
        response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(media_type));
        response
    }
}

impl AsRef<[u8]> for Buffer {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

struct JsonWriter<'a> {
    buffer: &'a mut Buffer,
    refusal: Option<ApiError>,
}

impl Write for JsonWriter<'_> {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.write_all(bytes).map(|()| bytes.len())
    }

    #[inline]
    fn write_all(&mut self, bytes: &[u8]) -> std::io::Result<()> {
        self.buffer.push(bytes).map_err(|refusal| {
            self.refusal = Some(refusal);
            ErrorKind::OutOfMemory.into()
        })
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

impl Share {
    pub fn into_json_reply(self, value: &impl Serialize) -> Result<Response, ApiError> {
        let mut buffer = Buffer::new(self);
        buffer.push_json(value)?;
        Ok(buffer.into_reply("application/json"))
    }
}

//! Cuts text into blocks of whole rows, so that they can be parsed side by side.

use std::io::{BufRead, BufReader, Cursor, Read};
use std::sync::Arc;

use memchr::memchr_iter;

use super::origin::Origin;
use super::quotes::Quotes;
use crate::error::{Context, Result};

const BLOCK_BYTES: usize = 256 << 10;
const MAX_ROW_BYTES: usize = 16 << 20;
const UNCLOSED: &str = "a quote opens here and never closes";

pub(super) type Stream = Box<dyn BufRead + Send>;

pub(super) struct TextBlock {
    pub bytes: Vec<u8>,
    pub backslashes: bool,
    /// Whether the file ends with it.
    pub is_last: bool,
    first_line: u64,
}

/// The first `count` bytes, and a stream that still starts with them.
pub(super) fn peek(mut stream: impl Read + Send + 'static, count: u64) -> std::io::Result<(Vec<u8>, Stream)> {
    let mut start = Vec::new();
    stream.by_ref().take(count).read_to_end(&mut start)?;
    Ok((start.clone(), Box::new(BufReader::new(Cursor::new(start).chain(stream)))))
}

/// Line feeds; or carriage returns, in the text of an old Mac.
pub(super) fn count_lines(bytes: &[u8]) -> u64 {
    match memchr_iter(b'\n', bytes).count() {
        0 => memchr_iter(b'\r', bytes).count() as u64,
        lines => lines as u64,
    }
}

impl TextBlock {
    pub fn whole(bytes: &[u8]) -> Self {
        Self { bytes: bytes.into(), backslashes: false, is_last: true, first_line: 1 }
    }

    /// The line of the first thing at or after `offset`.
    pub fn line_at(&self, offset: usize) -> u64 {
        let breaks = self.bytes[offset..].iter().take_while(|byte| b"\r\n".contains(byte)).count();
        self.first_line + count_lines(&self.bytes[..offset + breaks])
    }
}

pub(super) struct TextBlocks {
    pub stream: Stream,
    pub origin: Arc<Origin>,
    /// The separator, if cells may be quoted and so hold line breaks.
    pub quoted_after: Option<u8>,
    /// Whether they have escaped quotes so far.
    pub backslashes: bool,
    pub line: u64,
    /// The start of a row that the last block left over.
    pub rest: Vec<u8>,
}

impl TextBlocks {
    fn read(&mut self) -> Result<Option<TextBlock>> {
        let bytes = std::mem::take(&mut self.rest);
        let mut block = TextBlock { bytes, backslashes: false, is_last: false, first_line: self.line };
        let end = loop {
            block.bytes.reserve(BLOCK_BYTES);
            let read = self.stream.by_ref().take(BLOCK_BYTES as u64).read_to_end(&mut block.bytes);
            let is_last = read.doing("read", &self.origin.file)? < BLOCK_BYTES;
            let find = |separator| Quotes::find(&block.bytes, separator, self.backslashes, is_last);
            let quotes = self.quoted_after.map(find).unwrap_or_default();
            let end = quotes.end_of_rows(&block.bytes);
            self.backslashes = quotes.backslashes;
            (block.backslashes, block.is_last) = (quotes.backslashes, is_last);
            let is_too_long = end == 0 && block.bytes.len() > MAX_ROW_BYTES;
            match quotes.open {
                Some(at) if is_last || is_too_long => return Err(self.origin.error_at(block.line_at(at), UNCLOSED)),
                _ if is_too_long => return Err(self.origin.error_at(self.line, "the row is longer than 16 MiB")),
                _ if is_last => break block.bytes.len(),
                _ if end > 0 => break end,
                _ => {}
            }
        };
        self.rest = block.bytes.split_off(end);
        self.line += count_lines(&block.bytes);
        Ok(Some(block).filter(|block| !block.bytes.is_empty()))
    }
}

impl Iterator for TextBlocks {
    type Item = Result<TextBlock>;

    fn next(&mut self) -> Option<Self::Item> {
        self.read().transpose()
    }
}

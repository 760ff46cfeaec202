//! One JSON object a line. Numbers are kept as their text, so that long ids stay whole.

use std::borrow::Cow;
use std::sync::Arc;

use alsike_engine::ids::Ids;
use serde::Deserializer;
use serde::de::{MapAccess, Visitor};
use serde_json::value::RawValue;

use super::SAMPLE_ROWS;
use super::blocks::{Stream, TextBlock, TextBlocks, peek};
use super::chunk::{Chunk, NOT_UTF_8, Part, Parts};
use super::missing::{Among, is_missing};
use super::numbers::Marks;
use super::origin::Origin;
use super::text::{Span, TextCells, TextColumn};
use super::written::{Spelling, WrittenBuilder};
use crate::error::Result;

/// The columns are the keys that occur this early in the file.
const KEY_SAMPLE_BYTES: u64 = 32 << 20;
const MAX_KEYS: usize = 1000;
/// A sample is runs of this many lines, so that it shows both a user's repeats and what comes late.
const RUN_LINES: usize = 50;
const SAMPLE_BYTES: usize = 2 << 20;

/// A comment or a code fence above the objects must not get them read as CSV.
pub(super) fn is_lines(text: &[u8]) -> bool {
    let is_whole_object = |line: &[u8]| is_object(line) && each_member(line, |_, _| ()).is_ok();
    is_object(text) || text.split(|&byte| byte == b'\n').take(5).any(is_whole_object)
}

pub(super) fn is_object(text: &[u8]) -> bool {
    text.strip_prefix(b"{").is_some_and(|rest| rest.trim_ascii_start().starts_with(b"\""))
}

/// With their ends, which may be those of an old Mac.
fn lines_of(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let end = if memchr::memchr(b'\n', text).is_some() { b'\n' } else { b'\r' };
    text.split_inclusive(move |&byte| byte == end)
}

#[derive(serde::Deserialize)]
pub(super) struct Text<'a>(#[serde(borrow)] pub Cow<'a, str>);

struct Members<F>(F);

impl<'a, F: FnMut(&str, &'a RawValue)> Visitor<'a> for Members<F> {
    type Value = ();

    fn expecting(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(mut self, mut map: A) -> std::result::Result<(), A::Error> {
        while let Some((Text(key), value)) = map.next_entry()? {
            self.0(&key, value);
        }
        Ok(())
    }
}

pub(super) fn each_member<'a>(line: &'a [u8], member: impl FnMut(&str, &'a RawValue)) -> serde_json::Result<()> {
    let mut parser = serde_json::Deserializer::from_slice(line);
    parser.deserialize_map(Members(member))?;
    parser.end()
}

/// The keys, a sample of the lines, and a stream that still has them all.
pub(super) fn survey(stream: Stream) -> std::io::Result<(Vec<String>, Vec<u8>, Stream)> {
    let (start, stream) = peek(stream, KEY_SAMPLE_BYTES)?;
    let mut names = Ids::default();
    let mut note = |key: &str, _| {
        if names.len() < MAX_KEYS {
            names.intern(key);
        }
    };
    // A bad line or byte is reported when it is read.
    let start = String::from_utf8_lossy(&start);
    let lines: Vec<_> = lines_of(start.as_bytes()).filter(|line| each_member(line, &mut note).is_ok()).collect();
    if names.is_empty() {
        return Err(std::io::Error::other(
            "JSON must be one array of objects, or have a whole object on each line, as `jq -c` writes it",
        ));
    }
    let step = lines.len().div_ceil(SAMPLE_ROWS).max(start.len().div_ceil(SAMPLE_BYTES));
    let sample = lines.chunks(RUN_LINES).step_by(step).flatten().flat_map(|line| line.iter().copied()).collect();
    Ok((names.iter().map(String::from).collect(), sample, stream))
}

/// The lines of a sample, as one chunk.
pub(super) fn sample(lines: &[u8], origin: Arc<Origin>) -> Result<Chunk> {
    parse(TextBlock::whole(lines), origin)
}

pub(super) fn parts(stream: Stream, origin: Arc<Origin>) -> Parts {
    let blocks = TextBlocks {
        stream,
        origin: origin.clone(),
        quoted_after: None,
        backslashes: false,
        line: 1,
        rest: Vec::new(),
    };
    Box::new(blocks.map(move |block| {
        let block = block?;
        let origin = origin.clone();
        Ok(Box::new(move || parse(block, origin)) as Part)
    }))
}

fn parse(block: TextBlock, origin: Arc<Origin>) -> Result<Chunk> {
    let column = |_| TextColumn { spans: Vec::new(), marks: Marks::POINT, typed: false };
    let mut columns: Vec<TextColumn> = origin.wanted.iter().map(column).collect();
    let mut text = Vec::new();
    let mut starts = Vec::new();
    let mut end = 0;
    let mut values = vec![""; columns.len()];
    let mut written = WrittenBuilder::new(&origin);
    let keys: Ids = origin.wanted.iter().map(|&column| origin.names[column].as_str()).collect();
    for line in lines_of(&block.bytes) {
        let start = end;
        end += line.len();
        if line.trim_ascii().is_empty() {
            continue;
        }
        let invalid = |error: serde_json::Error| {
            if str::from_utf8(line).is_err() {
                return origin.error_at(block.line_at(start), format!("it {NOT_UTF_8}"));
            }
            let reason = error.to_string();
            origin.error_at(
                block.line_at(start),
                format!("not a JSON object: {}", reason.split(" at line").next().unwrap_or("")),
            )
        };
        values.fill("null");
        let mut late_key = None;
        each_member(line, |key, value| match keys.find(key) {
            Some(at) => values[at as usize] = value.get(),
            None if origin.needs_all && !origin.names.iter().any(|name| name == key) => late_key = Some(key.to_owned()),
            None => {}
        })
        .map_err(invalid)?;
        if let Some(key) = late_key {
            let problem = format!(
                "the key {key} would be lost, since the columns are the first 1,000 keys of the first 32 MiB; put it in the first line, as null"
            );
            return Err(origin.error_at(block.line_at(start), problem));
        }
        written.push(values.iter().map(|&value| if value == "null" { b"" } else { value.as_bytes() }));
        starts.push(start as u32);
        for (column, &value) in columns.iter_mut().zip(&values) {
            let is_string = value.starts_with('"');
            let cell = match value {
                "null" => "".into(),
                _ if is_string => serde_json::from_str::<Text>(value).map_err(invalid)?.0,
                _ => value.into(),
            };
            column.spans.push(Span::pushed(cell.trim_ascii().as_bytes(), &mut text));
            // An `""` or `"n/a"` among numbers does not make them text.
            column.typed = column.typed || (is_string && !is_missing(cell.trim_ascii(), Among::Values));
        }
    }
    let mut chunk = Chunk::from_text(origin, (block, starts), TextCells::new(&text, columns))?;
    chunk.written = written.finish(|_| Spelling::Json);
    Ok(chunk)
}

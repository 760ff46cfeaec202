//! Finds a file's format from its content.

use std::fs::File;
use std::io::{Read, Seek};
use std::str::FromStr;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use serde::{Deserialize, Serialize};

use super::blocks::{Stream, peek};
use super::foreign::{UNKNOWN, Unreadable};
use super::item_lists::{self, RowPer};
use super::layout::{Hints, Layout};
use super::packing::{Archive, Compression};
use super::records::Separator;
use super::sources::Source;
use super::{Body, columnar, json_array, json_lines, workbook};
use crate::error::{Context, Error, Result};
use crate::shell::quoted;

/// Enough for a title, a header and a fair number of rows.
const SAMPLE_BYTES: u64 = 256 << 10;
/// A tar archive says what it is at byte 257.
const MAGIC_BYTES: u64 = 512;
/// A zip archive of a gzipped workbook has three.
const MOST_LAYERS: usize = 4;

/// A text encoding, by any of its labels in the WHATWG Encoding Standard.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "&'static str")]
pub struct Encoding(&'static encoding_rs::Encoding);

impl FromStr for Encoding {
    type Err = &'static str;

    fn from_str(label: &str) -> std::result::Result<Self, Self::Err> {
        // Python spells some as `latin-1` and `utf_8`.
        let spellings = [label.into(), label.replace('_', "-"), label.replace(['-', '_'], "")];
        let found = spellings.iter().find_map(|it| encoding_rs::Encoding::for_label_no_replacement(it.as_bytes()));
        found.map(Self).ok_or("expected an encoding such as windows-1252, latin1, shift_jis, gbk or utf-16le")
    }
}

impl TryFrom<String> for Encoding {
    type Error = &'static str;

    fn try_from(label: String) -> std::result::Result<Self, Self::Error> {
        label.parse()
    }
}

impl From<Encoding> for &'static str {
    fn from(encoding: Encoding) -> Self {
        encoding.0.name()
    }
}

/// What a user says about text files, where their content cannot.
#[derive(Clone, Copy, Default)]
pub struct TextOptions {
    /// For text with no byte-order mark. The default is UTF-8.
    pub encoding: Option<Encoding>,
    pub row_per: Option<RowPer>,
}

pub(super) struct Opener<'a> {
    pub file: &'a str,
    pub hints: &'a Hints,
    pub options: TextOptions,
}

impl Opener<'_> {
    /// `None` for a file with nothing in it.
    pub fn open(&self, source: &Source, progress: &Arc<AtomicU64>) -> Result<Option<Body>> {
        let file = self.file;
        let mut content: Box<dyn Read + Send> = Box::new(source.open(progress)?);
        for layer in 0..MOST_LAYERS {
            let (start, stream) = peek(content, MAGIC_BYTES).doing("read", file)?;
            let unreadable = Unreadable { file, has_events: self.hints.several_columns, was_packed: layer > 0 };
            let seekable = |stream| match source.regular_file().filter(|_| layer == 0) {
                Some(path) => File::open(path).doing("read", file),
                None => spool(stream).doing("read", file),
            };
            content = if let Some(compression) = Compression::of(&start) {
                Box::new(compression.decode(stream).doing("read", file)?)
            } else if start.starts_with(b"PK\x03\x04") {
                let archive = Archive::open(seekable(stream)?).doing("read", file)?;
                if workbook::is_workbook(&archive) {
                    return self.csv(workbook::as_csv(archive, self.hints).doing("read", file)?);
                }
                let member = only_member(&archive, unreadable).map_err(|problem| Error::table(file, problem))?;
                Box::new(archive.member(member))
            } else if start.starts_with(b"PAR1") {
                let reader = columnar::Reader::open(seekable(stream)?, progress.clone()).doing("read", file)?;
                return match reader.needs_brotli() {
                    true => Err(Error::table(file, unreadable.brotli())),
                    false => Ok(Some(Body::Parquet(Box::new(reader)))),
                };
            } else if let Some(problem) = unreadable.binary(&start) {
                return Err(Error::table(file, problem));
            } else {
                return self.text(stream, unreadable);
            };
        }
        Err(Error::table(file, "is packed over three layers deep; unpack it first"))
    }

    fn text(&self, stream: Stream, unreadable: Unreadable) -> Result<Option<Body>> {
        let file = self.file;
        // Bytes that are not UTF-8 are to be reported where they are, and not replaced.
        let encoding = self.options.encoding.map(|it| it.0).filter(|&it| it != encoding_rs::UTF_8);
        let mut decoder = encoding_rs_io::DecodeReaderBytesBuilder::new();
        decoder.encoding(encoding).bom_override(true).utf8_passthru(true).strip_bom(true);
        let (start, stream) = peek(decoder.build(stream), SAMPLE_BYTES).doing("read", file)?;
        let json = |stream, line_name| {
            let (names, sample, stream) = json_lines::survey(stream).doing("read", file)?;
            Ok(Some(Body::JsonLines { stream, names, sample, line_name }))
        };
        match start.trim_ascii() {
            [] | b"[]" => Ok(None),
            text if text[..text.len().min(1024)].contains(&0) => Err(Error::table(file, UNKNOWN)),
            text if json_array::is_array(text) => {
                json(Box::new(std::io::BufReader::new(json_array::as_lines(stream))), "object")
            }
            text if json_lines::is_lines(text) => json(stream, "line"),
            text if let Some(problem) = unreadable.text(text) => Err(Error::table(file, problem)),
            _ => match (self.delimited(start, stream, &Separator::ALL), self.options.row_per) {
                (Some(Body::Delimited { stream, layout, .. }), Some(row_per)) => {
                    let words = item_lists::HEADER.map(String::from).into();
                    let hints = &Hints { header_words: words, several_columns: true };
                    Opener { hints, ..*self }.csv(row_per.as_csv(stream, layout.separator, file.into()))
                }
                (body, _) => Ok(body),
            },
        }
    }

    /// For text that was made of another format.
    pub fn csv(&self, text: impl Read + Send + 'static) -> Result<Option<Body>> {
        let (start, stream) = peek(text, SAMPLE_BYTES).doing("read", self.file)?;
        Ok(self.delimited(start, stream, &[Separator::COMMA]))
    }

    fn delimited(&self, start: Vec<u8>, stream: Stream, separators: &[Separator]) -> Option<Body> {
        let is_cut = start.len() as u64 == SAMPLE_BYTES;
        let layout = Layout::find(&start, is_cut, self.hints, separators)?;
        Some(Body::Delimited { stream, layout, start, is_cut })
    }
}

fn only_member(archive: &Archive, unreadable: Unreadable) -> std::result::Result<usize, String> {
    if archive.has("xl/workbook.bin") || archive.has("content.xml") && archive.has("mimetype") {
        return Err("is an .xlsb or .ods workbook, which is not read; save it as .xlsx or CSV".into());
    }
    match &archive.data_members()[..] {
        [] => Err("is a zip archive with no data file".into()),
        [only] => Ok(*only),
        several => {
            let names: Vec<String> = several.iter().take(20).map(|&at| quoted(&archive.names[at])).collect();
            let pipe = unreadable.pipe("unzip -p", " MEMBER");
            Err(format!("is a zip archive of several files ({}); unpack it, or use {pipe}", names.join(", ")))
        }
    }
}

/// Parquet and zip are read from their end, which a pipe does not allow.
fn spool(mut stream: Stream) -> std::io::Result<File> {
    let mut file = tempfile::tempfile()?;
    std::io::copy(&mut stream, &mut file)?;
    file.rewind()?;
    Ok(file)
}

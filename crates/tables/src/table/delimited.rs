//! The rows of CSV and its kin.

use std::io::{Cursor, Read};
use std::sync::Arc;

use super::blocks::{Stream, TextBlock, TextBlocks, count_lines};
use super::chunk::{Chunk, Part, Parts};
use super::layout::Layout;
use super::origin::Origin;
use super::quotes::Quotes;
use super::records::{Separator, SplitRows, starts_like_total};
use super::spreadsheet::restored;
use super::text::{Span, TextCells, TextColumn};
use super::written::{Spelling, WrittenBuilder};
use crate::error::{Context, Result};

pub(super) fn parts(mut stream: Stream, layout: Layout, origin: Arc<Origin>) -> Result<Parts> {
    let mut above = vec![0; layout.data_start];
    stream.read_exact(&mut above).doing("read", &origin.file)?;
    // A row that ends in CR LF is reported to end between the two.
    let half_line = above.ends_with(b"\r") && stream.fill_buf().doing("read", &origin.file)?.starts_with(b"\n");
    let line = 1 + count_lines(&above[..above.len() - usize::from(half_line)]);
    let separator = layout.separator.byte();
    let quoting = layout.separator.quoting;
    let blocks = TextBlocks {
        stream,
        origin: origin.clone(),
        quoted_after: quoting.then_some(separator),
        backslashes: layout.separator.backslashes,
        line,
        rest: Vec::new(),
    };
    let layout = Arc::new(layout);
    Ok(Box::new(blocks.map(move |block| {
        let block = block?;
        let layout = layout.clone();
        let origin = origin.clone();
        Ok(Box::new(move || parse(block, &layout, origin)) as Part)
    })))
}

/// The whole rows of `start`, which is the start of the file if it `is_cut`, and else all of it.
pub(super) fn sample(start: &[u8], is_cut: bool, layout: &Layout, origin: Arc<Origin>) -> Result<Parts> {
    let Separator { quoting, backslashes, .. } = layout.separator;
    let rows = &start[layout.data_start..];
    let quotes =
        if quoting { Quotes::find(rows, layout.separator.byte(), backslashes, !is_cut) } else { Quotes::default() };
    let end = if is_cut || quotes.open.is_some() { quotes.end_of_rows(rows) } else { rows.len() };
    parts(Box::new(Cursor::new(start[..layout.data_start + end].to_vec())), layout.clone(), origin)
}

fn parse(block: TextBlock, layout: &Layout, origin: Arc<Origin>) -> Result<Chunk> {
    let separator = Separator { backslashes: block.backslashes, ..layout.separator };
    let records = SplitRows::split(&block.bytes, separator).doing("read", &origin.file)?;
    let text = &records.text[..];
    let is_blank = |cells: &[Span]| cells.iter().all(|cell| cell.of(text).trim_ascii_start().is_empty());
    // Most rows are known by their first bytes to be no filler, total or header.
    let header_start = layout.header.as_ref().and_then(|header| header[0].bytes().next());
    let starts_data: [bool; 256] =
        std::array::from_fn(|byte| (byte as u8).is_ascii_alphanumeric() && Some(byte as u8) != header_start);
    let last = records.rows.iter().rfind(|record| !records.is_filler(records.cells(record)));
    let last_start = last.filter(|_| block.is_last).map(|record| record.start);
    let may_take_in_rows = layout.separator.text == "\t" && memchr::memchr(b'"', &block.bytes).is_some();
    let mut starts = Vec::with_capacity(records.rows.len());
    let mut rows = Vec::with_capacity(records.rows.len());
    for record in &records.rows {
        let cells = records.cells(record);
        let first = cells.first().map(|cell| cell.of(text)).unwrap_or_default();
        let is_data = first.first().is_some_and(|&byte| starts_data[usize::from(byte)]) && !starts_like_total(first);
        let is_header = |header: &Vec<String>| repeats(header, cells, text);
        if !is_data
            && (records.is_filler(cells)
                || records.is_total(cells, last_start == Some(record.start))
                || layout.header.as_ref().is_some_and(is_header))
        {
            continue;
        }
        if !is_blank(cells.get(layout.width..).unwrap_or_default()) && !origin.is_lenient {
            let problem = format!(
                "the row has {} cells, but the table has {} columns; put quotes around a cell that holds the separator",
                cells.len(),
                layout.width
            );
            return Err(origin.error_at(block.line_at(record.start as usize), problem));
        }
        if may_take_in_rows
            && cells.iter().any(|cell| layout.separator.takes_in_rows(cell.of(text), cells.len(), layout.width))
        {
            return Err(
                origin.error_at(block.line_at(record.start as usize), "a quote opens here and takes in later rows")
            );
        }
        starts.push(record.start);
        rows.push(cells);
    }

    let cell = |row: &[Span], column: usize| row.get(column).copied().unwrap_or_default();
    let mut written = WrittenBuilder::new(&origin);
    if origin.keeps_written {
        rows.iter().for_each(|row| written.push(origin.wanted.iter().map(|&column| cell(row, column).of(text))));
    }
    let column = |&column: &usize| TextColumn {
        spans: rows.iter().map(|row| cleaned(cell(row, column), text)).collect(),
        marks: layout.marks[column],
        typed: false,
    };
    let cells = TextCells::new(text, origin.wanted.iter().map(column).collect());
    let mut chunk = Chunk::from_text(origin.clone(), (block, starts), cells)?;
    chunk.written = written.finish(|at| Spelling::Delimited(layout.marks[origin.wanted[at]]));
    Ok(chunk)
}

#[inline(always)]
fn cleaned(cell: Span, text: &[u8]) -> Span {
    let bytes = cell.of(text);
    match (bytes.first(), bytes.last()) {
        (Some(b'('..=b'<' | b'>'..), Some(b'!'..)) => cell,
        _ => cell.narrowed(text, |bytes| restored(bytes).trim_ascii()),
    }
}

/// Files that were joined end to end hold their header again, perhaps after a byte-order mark.
#[inline]
fn repeats(header: &[String], cells: &[Span], text: &[u8]) -> bool {
    let same = |(name, cell): (&String, &[u8])| {
        name.as_bytes() == cell.strip_prefix("\u{feff}".as_bytes()).unwrap_or(cell).trim_ascii()
    };
    cells.len() == header.len() && header.iter().zip(cells.iter().map(|cell| cell.of(text))).all(same)
}

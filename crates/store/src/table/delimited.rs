//! The rows of CSV and its kin.

use std::io::Read;
use std::sync::Arc;

use super::blocks::{Block, Blocks, count_lines};
use super::chunk::{Chunk, Origin, TextBuilder};
use super::layout::Layout;
use super::spreadsheet::restored;
use super::written::{Keeper, Spelling};
use super::{Part, Parts, Stream};
use crate::error::{Context, Result};

pub(super) fn parts(mut stream: Stream, layout: Layout, origin: Arc<Origin>) -> Result<Parts> {
    let mut above = vec![0; layout.data_start];
    stream.read_exact(&mut above).doing("read", &origin.file)?;
    // A row that ends in CR LF is reported to end between the two.
    let half_line = above.ends_with(b"\r") && stream.fill_buf().doing("read", &origin.file)?.starts_with(b"\n");
    let line = 1 + count_lines(&above[..above.len() - usize::from(half_line)]);
    let (separator, quoting) = layout.separator.byte();
    let blocks =
        Blocks { stream, origin: origin.clone(), quoted_after: quoting.then_some(separator), line, rest: Vec::new() };
    let layout = Arc::new(layout);
    Ok(Box::new(blocks.map(move |block| {
        let (block, layout, origin) = (block?, layout.clone(), origin.clone());
        Ok(Box::new(move || parse(block, &layout, origin)) as Part)
    })))
}

fn parse(block: Block, layout: &Layout, origin: Arc<Origin>) -> Result<Chunk> {
    let mut builders: Vec<TextBuilder> = origin.wanted.iter().map(|_| TextBuilder::default()).collect();
    let (mut starts, mut keeper) = (Vec::new(), Keeper::new(&origin));
    let mut take = |start: usize, record: &[&[u8]]| {
        if record.iter().all(|cell| cell.trim_ascii_start().is_empty())
            || layout.header.as_ref().is_some_and(|header| repeats(header, record))
        {
            return Ok(());
        }
        if record.len() > layout.width && record.iter().skip(layout.width).any(|cell| !cell.trim_ascii().is_empty()) {
            let problem = format!(
                "the row has {} cells, but the table has {} columns; put quotes around a cell that holds the separator",
                record.len(),
                layout.width
            );
            return Err(origin.error_at(block.line_at(start), problem));
        }
        starts.push(start as u32);
        for (builder, &column) in builders.iter_mut().zip(&origin.wanted) {
            builder.push(restored(record.get(column).copied().unwrap_or_default()));
        }
        keeper.push(origin.wanted.iter().map(|&column| record.get(column).copied().unwrap_or_default()));
        Ok(())
    };
    let prepared = layout.separator.prepare(&block.bytes);
    match memchr::memchr(b'"', &prepared) {
        None => each_plain_record(&prepared, layout.separator.byte().0, &mut take)?,
        Some(_) => each_record(layout.separator.reader(&prepared), &origin.file, &mut take)?,
    }
    drop(prepared);
    let chunk = Chunk::from_text(origin.clone(), (block, starts), builders, |column| layout.marks[column])?;
    Ok(keeper.hand_to(chunk, |at| Spelling::Delimited(layout.marks[origin.wanted[at]])))
}

/// Hands over each record with the offset of its start.
fn each_record(
    mut reader: csv::Reader<&[u8]>,
    file: &str,
    take: &mut impl FnMut(usize, &[&[u8]]) -> Result<()>,
) -> Result<()> {
    let (mut record, mut start, mut spare) = (csv::ByteRecord::new(), 0, Vec::new());
    while reader.read_byte_record(&mut record).doing("read", file)? {
        let mut cells: Vec<&[u8]> = spare;
        cells.extend(&record);
        take(start, &cells)?;
        // Collecting in place ends the borrow and keeps the memory.
        cells.clear();
        spare = cells.into_iter().map(|_| &[][..]).collect();
        start = reader.position().byte() as usize;
    }
    Ok(())
}

/// The same for text with no quotes, several times as fast.
fn each_plain_record(text: &[u8], separator: u8, take: &mut impl FnMut(usize, &[&[u8]]) -> Result<()>) -> Result<()> {
    let (mut record, mut start, mut from) = (Vec::new(), 0, 0);
    for end in memchr::memchr3_iter(separator, b'\n', b'\r', text).chain([text.len()]) {
        record.push(&text[from..end]);
        from = end + 1;
        if text.get(end) != Some(&separator) {
            take(start, &record)?;
            record.clear();
            start = from;
        }
    }
    Ok(())
}

/// Files that were joined end to end hold their header again, perhaps after a byte-order mark.
#[inline]
fn repeats(header: &[String], record: &[&[u8]]) -> bool {
    let same = |(name, cell): (&String, &&[u8])| {
        name.as_bytes() == cell.strip_prefix("\u{feff}".as_bytes()).unwrap_or(cell).trim_ascii()
    };
    record.len() == header.len() && header.iter().zip(record).all(same)
}

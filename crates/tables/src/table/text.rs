//! Cells as pieces of one shared text.

use std::ops::Range;
use std::sync::Arc;

use super::numbers::Marks;

/// More columns than this are copied apart, or a pass down one would miss the cache at every cell.
const MOST_INTERLEAVED: usize = 6;

/// Where a cell lies in its text.
#[derive(Clone, Copy, Default)]
pub(super) struct Span {
    start: u32,
    end: u32,
}

impl Span {
    #[inline]
    pub fn new(range: Range<usize>) -> Self {
        Self { start: range.start as u32, end: range.end as u32 }
    }

    /// Appends `cell` to `text`, with a byte after it so that no character can run on into the next cell.
    #[inline]
    pub fn pushed(cell: &[u8], text: &mut Vec<u8>) -> Self {
        let span = Self::new(text.len()..text.len() + cell.len());
        text.extend_from_slice(cell);
        text.push(b'\n');
        span
    }

    #[inline]
    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    #[inline]
    pub fn of(self, text: &[u8]) -> &[u8] {
        &text[self.range()]
    }

    /// The span of the part of the cell that `part` picks.
    #[inline(never)]
    pub fn narrowed(self, text: &[u8], part: impl Fn(&[u8]) -> &[u8]) -> Self {
        let part = part(self.of(text));
        let start = part.as_ptr().addr() - text.as_ptr().addr();
        Self::new(start..start + part.len())
    }
}

pub(super) struct TextColumn {
    pub spans: Vec<Span>,
    pub marks: Marks,
    /// Whether the format says that some of these are strings, whatever they look like.
    pub typed: bool,
}

/// The wanted columns of some rows.
pub(super) struct TextCells {
    pub text: Arc<str>,
    pub columns: Vec<TextColumn>,
    /// The row and the place in `columns` of a cell that is not UTF-8.
    pub invalid: Option<(usize, usize)>,
}

impl TextCells {
    /// Bytes that are not UTF-8 do no harm outside the wanted cells.
    pub fn new(bytes: &[u8], mut columns: Vec<TextColumn>) -> Self {
        let mut by_column = Vec::new();
        if columns.len() > MOST_INTERLEAVED {
            let spans = columns.iter_mut().flat_map(|column| &mut column.spans);
            spans.for_each(|span| *span = Span::pushed(span.of(bytes), &mut by_column));
        }
        let bytes = if by_column.is_empty() { bytes } else { &by_column };
        if let Ok(text) = str::from_utf8(bytes) {
            return Self { text: text.into(), columns, invalid: None };
        }
        let first_invalid = |(at, column): (usize, &TextColumn)| {
            Some((column.spans.iter().position(|span| str::from_utf8(span.of(bytes)).is_err())?, at))
        };
        let invalid = columns.iter().enumerate().filter_map(first_invalid).min();
        let pieces = bytes.utf8_chunks().flat_map(|piece| [piece.valid(), &"???"[..piece.invalid().len()]]);
        Self { text: pieces.collect::<String>().into(), columns, invalid }
    }
}

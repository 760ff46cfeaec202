//! The cells of one field, across the files of a catalogue.

use alsike_tables::error::Error;
use alsike_tables::table::{Cell, Chunk, is_null_word};

/// What a spreadsheet shows for a formula that has no value, and what people type for none.
const NO_VALUE: [&str; 9] = ["-", "–", "—", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"];

/// A chunk, with the column that holds each field.
pub(super) struct Piece {
    /// How many rows the pieces before it have.
    pub start: usize,
    pub chunk: Chunk,
    pub columns: Vec<Option<usize>>,
}

#[derive(Clone, Copy)]
pub(super) struct Located<'a> {
    pub chunk: &'a Chunk,
    pub row: usize,
    pub column: usize,
    pub cell: Cell<'a>,
}

impl Located<'_> {
    #[inline]
    pub(super) fn is_missing(&self) -> bool {
        match self.cell {
            Cell::Text(text) if text.starts_with(|letter: char| letter.is_ascii_digit()) => false,
            Cell::Text(text) => is_null_word(text) || text.eq_ignore_ascii_case("nan") || NO_VALUE.contains(&text),
            Cell::Single(number) => number.is_nan(),
            Cell::Double(number) => number.is_nan(),
            cell => cell == Cell::Blank,
        }
    }

    pub(super) fn error(&self, problem: &str) -> Error {
        self.chunk.error(self.row, self.column, problem)
    }

    /// A code such as `007`, or one too long to be exact, is text.
    pub(super) fn number(&self) -> Option<std::result::Result<f64, &'static str>> {
        let is_code = |text: &str| matches!(text.as_bytes(), [b'0', b'0'..=b'9', ..] | [b'+', ..]);
        match self.cell {
            Cell::Text(text) if is_code(text) || self.chunk.is_typed_text(self.column) => None,
            cell => match self.chunk.decimal(self.column, cell) {
                Ok(number) if number.abs() > 2f64.powi(53) && !matches!(cell, Cell::Single(_) | Cell::Double(_)) => {
                    None
                }
                Err(problem) if problem == alsike_tables::table::NOT_A_NUMBER => None,
                result => Some(result),
            },
        }
    }
}

/// One field's cells, in the order of the files.
pub(super) struct FieldCells<'a> {
    pub pieces: &'a [Piece],
    pub field: usize,
    /// Rows that no item takes, such as one of units under the header, have no say in the type.
    pub is_used: &'a [bool],
}

impl<'a> FieldCells<'a> {
    pub(super) fn all(&self) -> impl Iterator<Item = Option<Located<'a>>> {
        let cells = self.pieces.iter().flat_map(|Piece { chunk, columns, .. }| {
            let column = columns.get(self.field).copied().flatten();
            (0..chunk.rows)
                .map(move |row| column.map(|column| Located { chunk, row, column, cell: chunk.cell(row, column) }))
        });
        cells.zip(self.is_used).map(|(cell, &is_used)| cell.filter(|_| is_used))
    }

    pub(super) fn get(&self, source_row: usize) -> Option<Located<'a>> {
        let Piece { start, chunk, columns } =
            &self.pieces[self.pieces.partition_point(|piece| piece.start <= source_row) - 1];
        let (row, column) = (source_row - start, columns.get(self.field).copied().flatten()?);
        Some(Located { chunk, row, column, cell: chunk.cell(row, column) })
    }

    pub(super) fn present(&self) -> impl Iterator<Item = Located<'a>> {
        self.all().flatten().filter(|it| !it.is_missing())
    }
}

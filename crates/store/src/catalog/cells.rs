//! The cells of one field, across the files of a catalogue.

use alsike_tables::error::Error;
use alsike_tables::table::{Among, Cell, Chunk};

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
        self.cell.is_missing(Among::Values)
    }

    pub(super) fn error(&self, problem: &str) -> Error {
        self.chunk.error(self.row, self.column, problem)
    }

    pub(super) fn number(&self) -> Option<Result<f64, &'static str>> {
        self.chunk.quantity(self.column, self.cell)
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
        let row = source_row - start;
        let column = columns.get(self.field).copied().flatten()?;
        Some(Located { chunk, row, column, cell: chunk.cell(row, column) })
    }

    pub(super) fn present(&self) -> impl Iterator<Item = Located<'a>> {
        self.all().flatten().filter(|it| !it.is_missing())
    }
}

//! Cells as their file has them, for copying a table into another file and format.

mod column_type;
mod convert;

use std::sync::Arc;

use arrow_array::builder::StringBuilder;
use arrow_array::{ArrayRef, StringArray};
use arrow_schema::FieldRef;

use super::numbers::Marks;
use super::origin::Origin;
pub use column_type::ColumnType;

/// In a Parquet field's metadata: its strings came from CSV, so those that look like numbers are numbers.
pub(super) const UNTYPED: &str = "alsike.untyped";

#[derive(Clone, PartialEq)]
pub enum Spelling {
    Native(FieldRef),
    /// Strings that hold one JSON value each.
    Json,
    Delimited(Marks),
}

/// Some cells of a column. An empty one is null.
pub struct Written {
    pub spelling: Spelling,
    pub array: ArrayRef,
}

impl Written {
    pub(super) fn constant(text: &str, rows: usize) -> Self {
        let cells = std::iter::repeat_n(Some(text).filter(|text| !text.is_empty()), rows);
        Self { spelling: Spelling::Delimited(Marks::POINT), array: Arc::new(StringArray::from_iter(cells)) }
    }
}

/// Collects rows of text, if the table keeps them.
pub(super) struct WrittenBuilder(Vec<StringBuilder>);

impl WrittenBuilder {
    pub fn new(origin: &Origin) -> Self {
        Self(origin.wanted.iter().filter(|_| origin.keeps_written).map(|_| StringBuilder::new()).collect())
    }

    /// A cell that is not UTF-8 fails the chunk anyway.
    #[inline]
    pub fn push<'a>(&mut self, cells: impl Iterator<Item = &'a [u8]>) {
        for (builder, cell) in self.0.iter_mut().zip(cells) {
            builder.append_option(str::from_utf8(cell).ok().filter(|text| !text.is_empty()));
        }
    }

    pub fn finish(mut self, spelling: impl Fn(usize) -> Spelling) -> Vec<Written> {
        let written = |(at, builder): (usize, &mut StringBuilder)| Written {
            spelling: spelling(at),
            array: Arc::new(builder.finish()),
        };
        self.0.iter_mut().enumerate().map(written).collect()
    }
}

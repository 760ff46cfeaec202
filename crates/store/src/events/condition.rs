//! Shows a chunk of events to `--where`.

use std::sync::Arc;

use alsike_engine::catalog::{Column, FieldType, Value};
use alsike_engine::filter::{ColumnSource, FilterError};
use alsike_tables::time::DateOrder;

use super::roles::condition_column;
use alsike_tables::Error;
use alsike_tables::table::{Among, Chunk, TimeReader};

pub(super) struct EventRows<'a> {
    pub chunk: &'a Chunk,
    pub date_order: Option<DateOrder>,
}

/// A fault of the condition, or of a cell that it reads.
pub(super) struct WhereError(pub Error);

impl From<FilterError> for WhereError {
    fn from(error: FilterError) -> Self {
        Self(Error::table("--where:", error))
    }
}

impl From<Error> for WhereError {
    fn from(error: Error) -> Self {
        Self(error)
    }
}

impl ColumnSource for EventRows<'_> {
    type Error = WhereError;

    fn count(&self) -> usize {
        self.chunk.rows
    }

    /// A stream has no types of its own, so a column is read as what it is compared with.
    fn column(&self, name: &str, expected: FieldType) -> Result<Arc<Column>, WhereError> {
        let chunk = self.chunk;
        let at = condition_column(self.chunk.names(), name)?;
        let mut column = Column::new(expected);
        let mut times = TimeReader::new(self.date_order);
        for row in 0..chunk.rows {
            let cell = chunk.cell(row, at);
            let unfit = |problem: &str| chunk.error(row, at, &format!("{problem}, as --where needs it to be"));
            match expected {
                _ if cell.is_missing(Among::Text) => column.push(&Value::Null),
                FieldType::Text | FieldType::List => column.push(&Value::Text(&cell.text())),
                _ if cell.is_missing(Among::Values) => column.push(&Value::Null),
                FieldType::Date => column.push(&Value::Date(times.read_at_once(chunk, row, at)?)),
                FieldType::Boolean => {
                    let flag = cell.boolean().or_else(|| chunk.number(at, cell).ok().map(|number| number != 0.0));
                    column.push(&Value::Boolean(flag.ok_or_else(|| unfit("is not true or false"))?));
                }
                _ => column.push(&Value::Number(chunk.decimal(at, cell).map_err(unfit)?)),
            }
        }
        Ok(Arc::new(column))
    }
}

//! SQL conditions on the fields of items, or on the columns of events.

mod condition;
mod error;
mod evaluate;
mod parse;

use fixedbitset::FixedBitSet;

use condition::{Condition, Test};
pub use condition::{DateLiteral, DateReader};
pub use error::{FilterError, MAX_FILTER_BYTES, MAX_FILTER_DEPTH, MAX_FILTER_WORDS};
pub use evaluate::ColumnSource;

/// A filter that has yet to be parsed. Its text is the key under which its result is cached.
#[derive(Clone, Debug)]
pub struct FilterText {
    pub sql: String,
    pub read_date: DateReader,
}

#[derive(Debug)]
pub struct Filter(Condition);

impl Filter {
    pub fn parse(sql: &str, read_date: DateReader) -> Result<Self, FilterError> {
        let mut condition = parse::condition(sql)?;
        condition.read_dates(read_date);
        Ok(Self(condition))
    }

    /// The rows for which the condition is true. As in SQL, a comparison with a missing value never is.
    pub fn select<R: ColumnSource>(&self, rows: &R) -> Result<FixedBitSet, R::Error> {
        evaluate::rows_where(&self.0, true, rows)
    }

    /// The names that the condition mentions.
    pub fn fields(&self) -> Vec<&str> {
        let mut names = Vec::new();
        let mut pending = vec![&self.0];
        while let Some(condition) = pending.pop() {
            match condition {
                Condition::All(parts) | Condition::Any(parts) => pending.extend(parts),
                Condition::Not(inner) => pending.push(inner),
                Condition::Field(name, Test::Field(_, other)) => names.extend([name, other].map(String::as_str)),
                Condition::Field(name, _) => names.push(name),
            }
        }
        names
    }
}

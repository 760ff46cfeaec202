//! SQL conditions on the fields of items, or on the columns of events.

mod evaluate;
mod parse;

use std::sync::Arc;

use fixedbitset::FixedBitSet;
use regex::Regex;

use crate::catalog::{Column, FieldType, UnknownField};
use crate::time::Millis;

pub const MAX_FILTER_BYTES: usize = 64 << 10;
/// Names and operators. Values in an `IN` list do not count.
pub const MAX_FILTER_WORDS: usize = 600;
pub const MAX_FILTER_DEPTH: usize = 32;

#[derive(Debug, thiserror::Error)]
pub enum FilterError {
    #[error("the condition is longer than {MAX_FILTER_BYTES} bytes or {MAX_FILTER_WORDS} names and operators")]
    TooLong,
    #[error("the condition is nested more than {MAX_FILTER_DEPTH} deep")]
    TooDeep,
    #[error("the condition is not valid SQL: {reason}")]
    Syntax { reason: String },
    #[error(
        "{what} is not supported; compare a field with a value, or use IN, BETWEEN, LIKE, IS NULL, AND, OR and NOT"
    )]
    Unsupported { what: String },
    #[error(transparent)]
    UnknownField(#[from] UnknownField),
    #[error("`{field}` is {kind}, so it cannot be compared with {other}")]
    WrongType { field: String, kind: FieldType, other: String },
}

/// What a filter is applied to.
pub trait Rows {
    type Error: From<FilterError>;

    fn count(&self) -> usize;

    /// A field's column. Rows of untyped text read it as `expected`; typed rows ignore that.
    fn column(&self, name: &str, expected: FieldType) -> Result<Arc<Column>, Self::Error>;
}

/// What a text literal is as a date.
#[derive(Clone, Copy, Debug)]
pub enum DateLiteral {
    NoDate,
    /// Its day and month read two ways.
    Ambiguous,
    At(Millis),
}

/// The engine knows no spelling of dates, so whoever asks for a filter brings one.
pub type DateReader = fn(&str) -> DateLiteral;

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
    pub fn select<R: Rows>(&self, rows: &R) -> Result<FixedBitSet, R::Error> {
        evaluate::rows_where(&self.0, true, rows)
    }

    /// The names that the condition mentions.
    pub fn fields(&self) -> Vec<&str> {
        let (mut names, mut pending) = (Vec::new(), vec![&self.0]);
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

#[derive(Debug)]
enum Condition {
    All(Vec<Condition>),
    Any(Vec<Condition>),
    Not(Box<Condition>),
    Field(String, Test),
}

impl Condition {
    fn read_dates(&mut self, read_date: DateReader) {
        let literals = match self {
            Self::All(parts) | Self::Any(parts) => return parts.iter_mut().for_each(|part| part.read_dates(read_date)),
            Self::Not(inner) => return inner.read_dates(read_date),
            Self::Field(_, Test::OneOf(literals)) => &mut literals[..],
            Self::Field(_, Test::Ordered(_, literal)) => std::slice::from_mut(literal),
            Self::Field(..) => return,
        };
        for literal in literals {
            if let Literal::Text(text, date) = literal {
                *date = read_date(text);
            }
        }
    }
}

/// A list passes if any of its members does.
#[derive(Debug)]
enum Test {
    Missing,
    OneOf(Vec<Literal>),
    Ordered(Relation, Literal),
    Like(Regex),
    Field(Relation, String),
}

#[derive(Clone, Copy, Debug)]
enum Relation {
    Less,
    AtMost,
    Equal,
    AtLeast,
    Greater,
}

#[derive(Debug)]
enum Literal {
    /// With its spelling, which is what an id is matched by.
    Number(f64, String),
    Boolean(bool),
    Text(String, DateLiteral),
}

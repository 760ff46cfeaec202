//! Why a filter is refused.

use crate::catalog::{FieldType, UnknownField};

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

//! Why a filter is refused.

use super::condition::Placeholder;
use super::correct::Correction;
use crate::catalog::{FieldType, UnknownField};

pub const MAX_FILTER_BYTES: usize = 64 << 10;
/// Names and operators. Values in an `IN` list do not count.
pub const MAX_FILTER_WORDS: usize = 600;
pub const MAX_FILTER_DEPTH: usize = 32;
/// Each value that a field is compared with by `<` or `>` costs a pass over its column.
pub(super) const MAX_ALTERNATIVES: usize = 100;

#[derive(Debug, thiserror::Error)]
pub enum FilterError {
    #[error("the condition is longer than {MAX_FILTER_BYTES} bytes or {MAX_FILTER_WORDS} names and operators")]
    TooLong,
    #[error("the condition is nested more than {MAX_FILTER_DEPTH} deep")]
    TooDeep,
    #[error(transparent)]
    Corrected(Correction),
    #[error("the condition is not valid SQL: {reason}; one that is: price < 20 AND category = 'Toys'")]
    Syntax { reason: String },
    #[error(
        "{what} is not supported; compare a field with a value, or use IN, BETWEEN, LIKE, IS NULL, AND, OR and NOT"
    )]
    Unsupported { what: String },
    #[error(transparent)]
    UnknownField(#[from] UnknownField),
    #[error("`{field}` is {kind}, so it cannot be compared with {other}")]
    WrongType { field: String, kind: FieldType, other: String },
    #[error("`{0}` has no value; {advice}", advice = match .0 {
        Placeholder::Param(name) => format!("give `{name}` in params"),
        Placeholder::ItemField(_) => "it is a field of the item that similar items or a page are asked for".into(),
    })]
    Unbound(Placeholder),
    #[error("`{0}` is no number, so it cannot be calculated with")]
    NoNumber(Placeholder),
    #[error("`<` and `>` take at most {MAX_ALTERNATIVES} values from params or from a cart")]
    TooManyValues,
}

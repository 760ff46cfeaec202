//! A parsed filter.

use regex::Regex;

use super::bind::Bound;
use crate::time::Millis;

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

#[derive(Clone, Debug)]
pub(super) enum Condition {
    All(Vec<Condition>),
    Any(Vec<Condition>),
    Not(Box<Condition>),
    Field(String, Test),
    /// A test of a value that comes with the request. Binding settles it.
    Placeholder(Placeholder, Test),
    /// Neither true nor false, for any row.
    Unknown,
}

impl Condition {
    pub fn read_dates(&mut self, read_date: DateReader) {
        let literals = match self {
            Self::All(parts) | Self::Any(parts) => return parts.iter_mut().for_each(|part| part.read_dates(read_date)),
            Self::Not(inner) => return inner.read_dates(read_date),
            Self::Field(_, test) | Self::Placeholder(_, test) => match test {
                Test::OneOf(literals) => &mut literals[..],
                Test::Ordered(_, literal) => std::slice::from_mut(literal),
                _ => return,
            },
            Self::Unknown => return,
        };
        for literal in literals {
            if let Literal::Text(text, date) = literal {
                *date = read_date(text);
            }
        }
    }
}

/// A list passes if any of its members does.
#[derive(Clone, Debug)]
pub(super) enum Test {
    Missing,
    OneOf(Vec<Literal>),
    Ordered(Relation, Literal),
    Like(Regex),
    /// A `LIKE` whose pattern comes with the request.
    LikeLater(Placeholder, LikeStyle),
    /// A comparison with a value that turned out to be missing.
    Unknown,
    Field(Relation, String),
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Relation {
    Less,
    AtMost,
    Equal,
    AtLeast,
    Greater,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct LikeStyle {
    pub escape: Option<char>,
    pub any_case: bool,
}

/// What stands for a value that comes with the request.
#[derive(Clone, Debug, PartialEq)]
pub enum Placeholder {
    /// `:store`
    Param(String),
    /// `item.price`
    ItemField(String),
}

impl std::fmt::Display for Placeholder {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Param(name) => write!(out, ":{name}"),
            Self::ItemField(name) => write!(out, "item.{name}"),
        }
    }
}

#[derive(Clone, Debug)]
pub(super) enum Literal {
    /// With its spelling, which is what an id is matched by.
    Number(f64, String),
    Boolean(bool),
    Text(String, DateLiteral),
    /// With what its number is multiplied by, and what is then added.
    Placeholder(Placeholder, Option<(f64, f64)>),
    /// What a placeholder stood for. It is read as the type of whatever it is compared with.
    Bound(Bound),
}

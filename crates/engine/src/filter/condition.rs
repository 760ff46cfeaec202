//! A parsed filter.

use regex::Regex;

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

#[derive(Debug)]
pub(super) enum Condition {
    All(Vec<Condition>),
    Any(Vec<Condition>),
    Not(Box<Condition>),
    Field(String, Test),
}

impl Condition {
    pub fn read_dates(&mut self, read_date: DateReader) {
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
pub(super) enum Test {
    Missing,
    OneOf(Vec<Literal>),
    Ordered(Relation, Literal),
    Like(Regex),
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

#[derive(Debug)]
pub(super) enum Literal {
    /// With its spelling, which is what an id is matched by.
    Number(f64, String),
    Boolean(bool),
    Text(String, DateLiteral),
}

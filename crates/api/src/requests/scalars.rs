//! Values that JSON may spell in more than one way.

use std::borrow::Cow;

use crate::live::Served;
use alsike_engine::ids::{IdType, Item, MAX_ID_BYTES, json_integer};
use alsike_tables::table::{Among, is_missing};
use alsike_tables::time::{self, Millis};
use serde::de::{Error, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use utoipa::ToSchema;

use super::invalid::Invalid;

/// How many history items `explain: true` names.
const USUAL_REASONS: usize = 10;

/// Any JSON scalar. A float that is exactly a whole number is an integer, as in JSON Schema.
pub(super) enum Scalar {
    Flag(bool),
    Integer(i128),
    Fraction(f64),
    Text(String),
}

/// Reads a scalar; `.0` says what was expected of it.
pub(super) struct ScalarVisitor(pub &'static str);

impl Visitor<'_> for ScalarVisitor {
    type Value = Scalar;

    fn expecting(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str(self.0)
    }

    fn visit_bool<E>(self, flag: bool) -> Result<Scalar, E> {
        Ok(Scalar::Flag(flag))
    }

    fn visit_i64<E>(self, number: i64) -> Result<Scalar, E> {
        Ok(Scalar::Integer(number.into()))
    }

    fn visit_u64<E>(self, number: u64) -> Result<Scalar, E> {
        Ok(Scalar::Integer(number.into()))
    }

    fn visit_f64<E>(self, number: f64) -> Result<Scalar, E> {
        let is_exact = number.fract() == 0.0 && number.abs() < 2f64.powi(53);
        Ok(if is_exact { Scalar::Integer(number as i128) } else { Scalar::Fraction(number) })
    }

    fn visit_str<E>(self, text: &str) -> Result<Scalar, E> {
        Ok(Scalar::Text(text.into()))
    }
}

macro_rules! deserialize_from_scalar {
    ($type:ty, $expected:literal, $convert:expr) => {
        impl<'de> Deserialize<'de> for $type {
            fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
                let convert: fn(Scalar) -> Option<Self> = $convert;
                convert(input.deserialize_any(ScalarVisitor($expected))?)
                    .ok_or_else(|| D::Error::custom(concat!("expected ", $expected)))
            }
        }
    };
}

/// An id. `7` and `"7"` are the same; `"007"` is another.
#[derive(Clone, Debug, PartialEq, Serialize, ToSchema)]
#[serde(untagged)]
pub enum Id {
    #[schema(value_type = i64)]
    Number(i128),
    Text(String),
}

impl From<&str> for Id {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

impl From<String> for Id {
    fn from(text: String) -> Self {
        Self::Text(text)
    }
}

impl From<i64> for Id {
    fn from(number: i64) -> Self {
        Self::Number(number.into())
    }
}

impl Id {
    /// The id as a model stores it.
    pub fn text(&self) -> Cow<'_, str> {
        match self {
            Self::Number(number) => number.to_string().into(),
            Self::Text(text) => text.into(),
        }
    }

    /// Read as training reads it, so that `"17850.0"` finds `17850`.
    pub(super) fn item_of(&self, served: &Served) -> Option<Item> {
        let model = served.recommender.model();
        model.find_item(model.items.spelling(&self.text()))
    }
}

deserialize_from_scalar!(Id, "an id: a whole number, or text of at most 1,024 bytes", |scalar| match scalar {
    Scalar::Integer(number) => Some(Id::Number(number)),
    Scalar::Text(text) if text.len() <= MAX_ID_BYTES => Some(Id::Text(text)),
    _ => None,
});

/// An id that can be stored, and that reads back from an export as itself.
pub fn storable_id(name: &str, id: &str) -> Result<String, Invalid> {
    match (1..=MAX_ID_BYTES).contains(&id.len()) && id.trim_ascii() == id && !id.contains(char::is_control) {
        true => Ok(id.into()),
        false => {
            Err(Invalid::at(name, "must have 1 to 1,024 bytes, with no control character and no space at either end"))
        }
    }
}

/// Like [`storable_id`], for a user or an item, which a program's word for nothing is not.
pub fn present_id(name: &str, id: &str) -> Result<String, Invalid> {
    match !id.is_empty() && is_missing(id, Among::Ids) {
        true => Err(Invalid::at(name, format!("must be an id, and `{id}` stands for none"))),
        false => storable_id(name, id),
    }
}

/// Like [`storable_id`], and a number if the model's item ids are.
pub fn storable_item_id(served: &Served, id: &str) -> Result<String, Invalid> {
    match served.manifest.record.item_id_type {
        IdType::Number if json_integer(id).is_none() => {
            Err(Invalid::at("item_id", "must be a whole number, as this model's item ids are"))
        }
        _ => present_id("item_id", id),
    }
}

/// A whole number that is not negative.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Count(pub usize);

impl std::str::FromStr for Count {
    type Err = std::num::ParseIntError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.parse().map(Self)
    }
}

// FastAPI takes "3" for 3, so its clients may send it.
deserialize_from_scalar!(Count, "a whole number that is not negative", |scalar| match scalar {
    Scalar::Integer(number) => number.try_into().ok().map(Count),
    Scalar::Text(text) => text.parse().ok().map(Count),
    _ => None,
});

/// A sum of money, which shops often spell as text.
#[derive(Clone, Copy, Debug)]
pub struct Amount(pub f64);

deserialize_from_scalar!(Amount, "a number", |scalar| match scalar {
    Scalar::Integer(number) => Some(Amount(number as f64)),
    Scalar::Fraction(number) => Some(Amount(number)),
    Scalar::Text(text) => text.trim().parse().ok().filter(|number: &f64| number.is_finite()).map(Amount),
    Scalar::Flag(_) => None,
});

#[derive(Clone, Copy, Debug, ToSchema)]
#[serde(untagged)]
pub enum Explain {
    Usual(bool),
    UpTo(usize),
}

impl Explain {
    /// How many history items to name for each score.
    pub fn count(self) -> usize {
        match self {
            Self::Usual(wanted) => USUAL_REASONS * usize::from(wanted),
            Self::UpTo(count) => count,
        }
    }
}

deserialize_from_scalar!(Explain, "true, false or a count", |scalar| match scalar {
    Scalar::Flag(wanted) => Some(Explain::Usual(wanted)),
    Scalar::Integer(count) => count.try_into().ok().map(Explain::UpTo),
    _ => None,
});

/// A time, which JSON spells as [`TimeSchema`] says.
#[derive(Clone, Copy, Debug)]
pub struct Time {
    pub millis: Millis,
    /// Whether it came with no zone, and so may be hours from its instant.
    pub is_local: bool,
}

impl Time {
    fn parse(text: &str) -> Option<Self> {
        Some(Self { millis: time::parse(text)?, is_local: time::is_local(text) })
    }

    fn from_number(number: f64) -> Option<Self> {
        Some(Self { millis: time::from_number(number)?, is_local: time::from_digits(number as i64).is_some() })
    }

    /// The earliest instant that it may stand for. A local time that agrees with the clock is in UTC.
    pub(super) fn earliest(self, now: Millis) -> Millis {
        let may_be_ahead = self.is_local && (self.millis - now).abs() > time::MINUTE;
        self.millis - if may_be_ahead { time::MOST_AHEAD } else { 0 }
    }
}

/// A time such as `2026-03-04T10:00:00Z`, or seconds or milliseconds since 1970.
#[derive(ToSchema)]
#[serde(untagged)]
#[schema(as = Time)]
pub enum TimeSchema {
    Count(f64),
    Text(String),
}

deserialize_from_scalar!(Time, "a time such as 2026-03-04T10:00:00Z, or seconds since 1970", |scalar| match scalar {
    Scalar::Integer(count) => Time::from_number(count as f64),
    Scalar::Fraction(count) => Time::from_number(count),
    Scalar::Text(text) => Time::parse(&text),
    Scalar::Flag(_) => None,
});

//! A merchandiser's rules, and the values that a request gives their conditions.

use std::collections::BTreeMap;

use alsike_engine::filter::{Argument, Scalar as Value};
use alsike_engine::ids::MAX_ID_BYTES;
use serde::de::value::SeqAccessDeserializer;
use serde::de::{Error, IntoDeserializer, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use utoipa::ToSchema;

use super::limits::Bounded;
use super::scalars::{Count, Id, Scalar, ScalarVisitor};

const MAX_PARAMS: usize = 100;
const MAX_MEMBERS: usize = 1000;
const EXPECTED: &str = "text of at most 1,024 bytes, a number, true, false, null or a list of those";

/// Multiplies the score of each item that passes a condition. A negative score is divided, so that it rises too.
#[derive(Clone, Debug, PartialEq, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Boost {
    /// A condition, as in `filter`.
    pub when: String,
    /// Under 1 buries the items.
    #[schema(minimum = 0, maximum = 1000000)]
    pub by: f32,
}

/// Puts an item in a place, unless it is out of stock, filtered out, excluded or disliked.
#[derive(Clone, Debug, PartialEq, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Pin {
    pub item_id: Id,
    /// In the whole list, from 1.
    #[schema(value_type = u32, minimum = 1, maximum = 10000)]
    pub position: Count,
}

/// The value of a `:name` in a condition. It is read as the type of the field that it is compared with.
#[derive(Clone, Debug, PartialEq)]
pub struct Param(pub Argument);

impl Param {
    /// As a cell or a flag spells it: blank for no value, and with `|` between the members of a list.
    pub fn from_text(text: &str) -> Self {
        let members = text.split('|').map(str::trim).filter(|member| !member.is_empty());
        Self(Some(members.map(|member| Value::Text(member.into())).collect()).filter(|_| !text.trim().is_empty()))
    }
}

struct Member(Value);

impl<'de> Deserialize<'de> for Member {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        Ok(Self(Value::Text(match input.deserialize_any(ScalarVisitor(EXPECTED))? {
            Scalar::Flag(flag) => flag.to_string(),
            Scalar::Integer(number) => number.to_string(),
            Scalar::Fraction(number) => number.to_string(),
            Scalar::Text(text) if text.len() <= MAX_ID_BYTES => text,
            Scalar::Text(_) => return Err(D::Error::custom(format!("expected {EXPECTED}"))),
        })))
    }
}

impl<'de> Deserialize<'de> for Param {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        struct OneOrMany;
        macro_rules! as_member {
            ($($visit:ident($type:ty)),*) => {$(
                fn $visit<E: Error>(self, value: $type) -> Result<Param, E> {
                    Member::deserialize(value.into_deserializer()).map(|member| Param(Some(vec![member.0])))
                }
            )*};
        }
        impl<'de> Visitor<'de> for OneOrMany {
            type Value = Param;

            fn expecting(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
                out.write_str(EXPECTED)
            }

            as_member!(visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_f64(f64), visit_str(&str));

            fn visit_unit<E>(self) -> Result<Param, E> {
                Ok(Param(None))
            }

            fn visit_seq<A: SeqAccess<'de>>(self, members: A) -> Result<Param, A::Error> {
                let members = Bounded::<Vec<Member>, MAX_MEMBERS>::deserialize(SeqAccessDeserializer::new(members))?;
                Ok(Param(Some(members.0.into_iter().map(|member| member.0).collect())))
            }
        }
        input.deserialize_any(OneOrMany)
    }
}

pub(crate) fn params_by_name<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Vec<(String, Param)>>, D::Error> {
    Ok(Bounded::<BTreeMap<String, Param>, MAX_PARAMS>::optional(input)?.map(Vec::from_iter))
}

/// As the engine takes them. Of two values for one name, the later holds.
pub(crate) fn arguments(params: &Option<Vec<(String, Param)>>) -> impl Iterator<Item = (String, Argument)> {
    params.iter().flatten().map(|(name, value)| (name.trim_start_matches(':').into(), value.0.clone()))
}

/// The short forms that the command line takes, beside the JSON of a request.
pub mod flags {
    use super::{Boost, Param, Pin};

    fn json<T: serde::de::DeserializeOwned>(text: &str) -> Option<Result<T, String>> {
        text.trim_start().starts_with('{').then(|| serde_json::from_str(text).map_err(|error| error.to_string()))
    }

    /// `FACTOR:CONDITION`
    pub fn boost(text: &str) -> Result<Boost, String> {
        let short = || {
            let (by, when) = text.split_once(':')?;
            Some(Boost { when: when.into(), by: by.trim().parse().ok()? })
        };
        json(text).or_else(|| short().map(Ok)).unwrap_or(Err("expected a number, `:` and a condition".into()))
    }

    /// `ID=POSITION`
    pub fn pin(text: &str) -> Result<Pin, String> {
        let short = || {
            let (id, position) = text.rsplit_once('=')?;
            Some(Pin { item_id: id.trim().into(), position: position.trim().parse().ok()? })
        };
        json(text).or_else(|| short().map(Ok)).unwrap_or(Err("expected an item's id, `=` and its position".into()))
    }

    /// `NAME=VALUE`
    pub fn param(text: &str) -> Result<(String, Param), String> {
        let (name, value) = text.split_once('=').ok_or("expected a name, `=` and a value")?;
        Ok((name.trim().into(), Param::from_text(value)))
    }
}

//! Lists and maps that stop being parsed at their limit.

use std::collections::BTreeMap;
use std::marker::PhantomData;

use serde::de::{Error, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::invalid::Invalid;

fn too_many(most: usize) -> String {
    format!("may have at most {most} entries")
}

/// Checks the length of a list that need not have been parsed.
pub fn within_limit<'a, T>(name: &str, list: &'a [T], most: usize) -> Result<&'a [T], Invalid> {
    if list.len() <= most { Ok(list) } else { Err(Invalid::at(name, too_many(most))) }
}

/// A `Vec` or a `BTreeMap` whose parsing fails at the first entry past `MOST`.
pub struct Bounded<C, const MOST: usize>(pub C);

impl<C, const MOST: usize> Bounded<C, MOST> {
    /// For `serde(deserialize_with)` on an optional field.
    pub(crate) fn optional<'de, D: Deserializer<'de>>(input: D) -> Result<Option<C>, D::Error>
    where
        Self: Deserialize<'de>,
    {
        Option::deserialize(input).map(Self::inner)
    }

    /// For `serde(deserialize_with)` on a field that has to be there.
    pub(crate) fn required<'de, D: Deserializer<'de>>(input: D) -> Result<C, D::Error>
    where
        Self: Deserialize<'de>,
    {
        Self::deserialize(input).map(|bounded| bounded.0)
    }

    pub(crate) fn inner(bounded: Option<Self>) -> Option<C> {
        bounded.map(|bounded| bounded.0)
    }
}

struct Entries<C, const MOST: usize>(PhantomData<C>);

impl<'de, T: Deserialize<'de>, const MOST: usize> Visitor<'de> for Entries<Vec<T>, MOST> {
    type Value = Vec<T>;

    fn expecting(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str("a sequence")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut entries: A) -> Result<Vec<T>, A::Error> {
        let mut list = Vec::new();
        while let Some(entry) = entries.next_element()? {
            if list.len() == MOST {
                return Err(A::Error::custom(too_many(MOST)));
            }
            list.push(entry);
        }
        Ok(list)
    }
}

impl<'de, T: Deserialize<'de>, const MOST: usize> Visitor<'de> for Entries<BTreeMap<String, T>, MOST> {
    type Value = BTreeMap<String, T>;

    fn expecting(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str("a map")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Self::Value, A::Error> {
        let mut map = BTreeMap::new();
        while let Some((key, value)) = entries.next_entry()? {
            map.insert(key, value);
            if map.len() > MOST {
                return Err(A::Error::custom(too_many(MOST)));
            }
        }
        Ok(map)
    }
}

impl<'de, T: Deserialize<'de>, const MOST: usize> Deserialize<'de> for Bounded<Vec<T>, MOST> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_seq(Entries::<Vec<T>, MOST>(PhantomData)).map(Self)
    }
}

impl<'de, T: Deserialize<'de>, const MOST: usize> Deserialize<'de> for Bounded<BTreeMap<String, T>, MOST> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_map(Entries::<BTreeMap<String, T>, MOST>(PhantomData)).map(Self)
    }
}

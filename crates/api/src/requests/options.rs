//! The options of every list. Their JSON keys, schema, check for slips and flags all follow from one struct.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use alsike_engine::filter::FilterText;
use alsike_engine::recommender::{self, ItemSet, ListOptions, MAX_BOOSTS, MAX_COUNT, MAX_PINS};
use alsike_engine::settings::Settings;
use alsike_engine::weighting::ValueKind;
use serde::de::value::MapAccessDeserializer;
use serde::de::{DeserializeSeed, Error, IgnoredAny, IntoDeserializer, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use utoipa::openapi::{RefOr, Schema};
use utoipa::{PartialSchema, ToSchema};

use super::history::hiding_marks;
use super::invalid::Invalid;
use super::limits::{Bounded, within_limit};
use super::rules::{Boost, Param, Pin, arguments, params_by_name};
use super::scalars::{Count, Id};
use crate::live::Served;

const DEFAULT_COUNT: usize = 5;
pub(crate) const MAX_IDS: usize = 100_000;
pub(super) const MAX_FIELDS: usize = 1000;

/// The options of every list. A field's comment describes its JSON key, and its `help` its flag.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, ToSchema)]
#[cfg_attr(feature = "clap", derive(clap::Args), command(about = None, long_about = None))]
pub struct RequestOptions {
    /// How many items to return.
    #[schema(value_type = Option<u32>, default = 5, minimum = 1, maximum = 10000)]
    #[cfg_attr(feature = "clap", arg(short, long, value_name = "N", default_value = "10"))]
    #[cfg_attr(feature = "clap", arg(help = "How many items each list has"))]
    pub num_recommendations: Option<Count>,

    /// How many to skip first, for paging.
    #[schema(value_type = Option<u32>, default = 0, maximum = 10000)]
    #[cfg_attr(feature = "clap", arg(long, value_name = "N", default_value = "0", help = "How many to skip first"))]
    pub offset: Option<Count>,

    /// A SQL condition on catalogue fields, such as `price < 20 AND category IN ('Toys', 'Games')`.
    #[cfg_attr(feature = "clap", arg(long, value_name = "EXPR"))]
    #[cfg_attr(
        feature = "clap",
        arg(help = r#"A SQL condition on catalogue fields, such as "price < 20 AND category = 'Toys'""#)
    )]
    pub filter: Option<String>,

    /// Multiplies the scores of the items that pass a condition, over the whole catalogue. The factors of several multiply.
    #[schema(max_items = 16)]
    #[serde(default, deserialize_with = "Bounded::<_, MAX_BOOSTS>::optional")]
    #[cfg_attr(feature = "clap", arg(long, value_name = "FACTOR:EXPR", value_parser = super::flags::boost))]
    #[cfg_attr(
        feature = "clap",
        arg(help = r#"Multiply some items' scores, such as "1.2:brand = 'Acme'"; may be repeated"#)
    )]
    pub boost: Option<Vec<Boost>>,
    /// Puts items in fixed places.
    #[schema(max_items = 100)]
    #[serde(default, deserialize_with = "Bounded::<_, MAX_PINS>::optional")]
    #[cfg_attr(feature = "clap", arg(long, value_name = "ID=POSITION", value_parser = super::flags::pin))]
    #[cfg_attr(feature = "clap", arg(help = "Put an item in a place, from 1; may be repeated"))]
    pub pin: Option<Vec<Pin>>,
    /// Values for `:name` in `filter` and `boost`, such as `{"store": 330}`. They are data, and never SQL.
    #[schema(value_type = Option<Object>)]
    #[serde(default, deserialize_with = "params_by_name")]
    #[cfg_attr(feature = "clap", arg(id = "param", long = "param", alias = "params", value_name = "NAME=VALUE"))]
    #[cfg_attr(feature = "clap", arg(value_parser = super::flags::param))]
    #[cfg_attr(
        feature = "clap",
        arg(help = "A value for :NAME in a condition, or several between bars; may be repeated")
    )]
    pub params: Option<Vec<(String, Param)>>,
    /// Items to leave out. Unknown ids are ignored.
    #[schema(max_items = 100000)]
    #[serde(default, deserialize_with = "Bounded::<_, MAX_IDS>::optional")]
    #[cfg_attr(feature = "clap", arg(long, value_name = "ID,...", value_delimiter = ',', help = "Items to leave out"))]
    pub exclude: Option<Vec<Id>>,

    /// Ranks these items alone. Unknown ids are ignored.
    #[schema(max_items = 100000)]
    #[serde(default, deserialize_with = "Bounded::<_, MAX_IDS>::optional")]
    #[cfg_attr(feature = "clap", arg(long, value_name = "ID,...", value_delimiter = ','))]
    #[cfg_attr(feature = "clap", arg(help = "Rank these items alone"))]
    pub candidates: Option<Vec<Id>>,

    /// Keeps the items that `hide_after` would hide. A disliked item stays out.
    #[schema(default = false)]
    #[cfg_attr(feature = "clap", arg(long, action = clap::ArgAction::SetTrue))]
    #[cfg_attr(feature = "clap", arg(help = "Keep the items that --hide-after would hide"))]
    pub include_seen: Option<bool>,

    /// Buy it again: ranks only the items that `hide_after` would hide. A disliked item stays out.
    #[schema(default = false)]
    #[cfg_attr(feature = "clap", arg(long, action = clap::ArgAction::SetTrue))]
    #[cfg_attr(feature = "clap", arg(help = "Buy it again: rank only the items that --hide-after would hide"))]
    pub only_seen: Option<bool>,

    /// The event types that take an item out of the user's list, or `["*"]` for all. By default, as the model was trained.
    #[schema(max_items = 1000)]
    #[serde(default, deserialize_with = "Bounded::<_, MAX_FIELDS>::optional")]
    #[cfg_attr(feature = "clap", arg(long, value_name = "TYPE,...", value_delimiter = ','))]
    #[cfg_attr(feature = "clap", arg(help = "The event types that take an item out of a user's list, or * for all"))]
    pub hide_after: Option<Vec<String>>,

    /// Catalogue fields to return with each item, or `["*"]` for all.
    #[schema(max_items = 1000)]
    #[serde(default, deserialize_with = "Bounded::<_, MAX_FIELDS>::optional")]
    #[cfg_attr(feature = "clap", arg(long, value_name = "NAME,...", value_delimiter = ','))]
    #[cfg_attr(feature = "clap", arg(help = "Catalogue fields to add as columns, or * for all"))]
    pub fields: Option<Vec<String>>,

    /// From 0, by score alone, to 1, as unlike each other as the best items allow.
    #[schema(default = 0, minimum = 0, maximum = 1)]
    #[cfg_attr(feature = "clap", arg(long, value_name = "X"))]
    pub diversity: Option<f32>,

    /// The most items that may share a value of a field, such as `{"brand": 2}`.
    #[schema(value_type = Option<BTreeMap<String, u32>>)]
    #[serde(default, deserialize_with = "counts_by_field")]
    #[cfg_attr(feature = "clap", arg(long, value_name = "FIELD=N", value_delimiter = ',', value_parser = field_and_count))]
    #[cfg_attr(feature = "clap", arg(help = "The most items that may share a value of a field, such as brand=2"))]
    pub max_per: Option<Vec<(String, Count)>>,
}

fn counts_by_field<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Vec<(String, Count)>>, D::Error> {
    Ok(Bounded::<BTreeMap<String, Count>, MAX_FIELDS>::optional(input)?.map(Vec::from_iter))
}

#[cfg(feature = "clap")]
fn field_and_count(text: &str) -> Result<(String, Count), &'static str> {
    let (field, count) = text.rsplit_once('=').ok_or("expected a name, `=` and a number")?;
    Ok((field.trim().into(), count.trim().parse().map_err(|_| "expected a number after `=`")?))
}

impl RequestOptions {
    /// The JSON key of each option.
    pub fn keys() -> &'static [String] {
        &OPTION_KEYS
    }

    /// How many items the list has.
    pub fn count(&self) -> usize {
        self.num_recommendations.map_or(DEFAULT_COUNT, |count| count.0)
    }

    /// How many items are ranked: those of the list, and those that `offset` skips.
    pub fn depth(&self) -> usize {
        self.count().saturating_add(self.offset.map_or(0, |offset| offset.0))
    }

    /// Whether nothing is set but `num_recommendations` and `offset`.
    pub fn is_paging_only(&self) -> bool {
        *self == Self { num_recommendations: self.num_recommendations, offset: self.offset, ..Self::default() }
    }

    /// With the defaults filled in, and without the options that name items.
    pub(crate) fn rules(&self, settings: &Settings, values: ValueKind) -> Result<ListOptions, Invalid> {
        let condition = |sql: &String| FilterText { sql: sql.clone(), read_date: alsike_tables::time::date_literal };
        let boost = |Boost { when, by }: &Boost| recommender::Boost { when: condition(when), by: *by };
        let max_per = self.max_per.iter().flatten().map(|(field, most)| (field.clone(), most.0));
        if let Some(at) = self.pin.iter().flatten().position(|pin| !(1..=MAX_COUNT).contains(&pin.position.0)) {
            return Err(Invalid::at(format!("pin[{at}].position"), format!("must be between 1 and {MAX_COUNT}")));
        }
        Ok(ListOptions {
            count: self.count(),
            offset: self.offset.map_or(0, |offset| offset.0),
            filter: self.filter.as_ref().filter(|sql| !sql.trim().is_empty()).map(condition),
            boosts: self.boost.iter().flatten().map(boost).collect(),
            params: arguments(&self.params).collect(),
            include_seen: self.include_seen.unwrap_or(false),
            only_seen: self.only_seen.unwrap_or(false),
            hide_after: self.hide_after.as_deref().map(|names| hiding_marks(settings, values, names)).transpose()?,
            diversity: self.diversity.unwrap_or(0.0),
            // Of two counts for one field, the later holds.
            max_per: BTreeMap::from_iter(max_per).into_iter().collect(),
            ..ListOptions::default()
        })
    }

    /// With the defaults filled in, and ids turned into the rows of one model.
    pub(super) fn resolve(&self, served: &Served) -> Result<ListOptions, Invalid> {
        let items = |name, ids: &[Id]| -> Result<ItemSet, Invalid> {
            Ok(within_limit(name, ids, MAX_IDS)?.iter().filter_map(|id| id.item_of(served)).collect())
        };
        let pin = |pin: &Pin| Some(recommender::Pin { item: pin.item_id.item_of(served)?, position: pin.position.0 });
        let model = served.recommender.model();
        Ok(ListOptions {
            exclude: items("exclude", self.exclude.as_deref().unwrap_or_default())?,
            candidates: self.candidates.as_deref().map(|ids| items("candidates", ids)).transpose()?,
            pins: self.pin.iter().flatten().filter_map(pin).collect(),
            ..self.rules(&model.settings, model.calibration.values)?
        })
    }
}

/// The JSON keys of a struct.
pub(crate) fn keys_of<T: PartialSchema>() -> Vec<String> {
    let RefOr::T(Schema::Object(object)) = T::schema() else { return Vec::new() };
    object.properties.into_keys().collect()
}

pub(crate) static OPTION_KEYS: LazyLock<Vec<String>> = LazyLock::new(keys_of::<RequestOptions>);

/// A request whose JSON object has keys of its own beside the options. `serde(flatten)` would buffer the whole body,
/// beyond any limit, and lose the place of an error.
pub(crate) trait OwnKeys: Default {
    const KEYS: &[&str];

    /// Reads the value of `key`, which is one of `KEYS`.
    fn read<'de, A: MapAccess<'de>>(&mut self, key: &str, map: &mut A) -> Result<(), A::Error>;

    /// The request, and its options apart.
    fn split<'de, D: Deserializer<'de>>(input: D) -> Result<(Self, RequestOptions), D::Error> {
        let mut request = Self::default();
        let options = input.deserialize_map(RequestVisitor(&mut request))?;
        Ok((request, options))
    }
}

struct RequestVisitor<'a, R>(&'a mut R);

impl<'de, R: OwnKeys> Visitor<'de> for RequestVisitor<'_, R> {
    type Value = RequestOptions;

    fn expecting(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<RequestOptions, A::Error> {
        RequestOptions::deserialize(MapAccessDeserializer::new(OptionEntries { map, request: self.0, read_keys: 0 }))
    }
}

/// The entries of a request that are options. Its own entries are stored in `request` on the way.
struct OptionEntries<'a, A, R> {
    map: A,
    request: &'a mut R,
    /// A bit for each of the request's own keys.
    read_keys: u32,
}

impl<'de, A: MapAccess<'de>, R: OwnKeys> MapAccess<'de> for OptionEntries<'_, A, R> {
    type Error = A::Error;

    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>, A::Error> {
        while let Some(key) = self.map.next_key::<String>()? {
            match R::KEYS.iter().position(|own| *own == key) {
                Some(at) if self.read_keys & 1 << at != 0 => return Err(A::Error::duplicate_field(R::KEYS[at])),
                Some(at) => {
                    self.read_keys |= 1 << at;
                    self.request.read(&key, &mut self.map)?;
                }
                None if OPTION_KEYS.contains(&key) => return seed.deserialize(key.into_deserializer()).map(Some),
                None => _ = self.map.next_value::<IgnoredAny>()?,
            }
        }
        Ok(None)
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, A::Error> {
        self.map.next_value_seed(seed)
    }
}

//! The history that a request brings.

use alsike_engine::event_class::Marks;
use alsike_engine::histories::Pair;
use alsike_engine::ids::Item;
use alsike_engine::settings::Settings;
use alsike_engine::time::{MAX_POSITION, at_position};
use alsike_engine::weighting::ValueKind;
use alsike_store::events::types::{Reported, known_class, marks_named};
use alsike_tables::time::Millis;
use serde::de::value::MapAccessDeserializer;
use serde::de::{Error, IntoDeserializer, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use utoipa::ToSchema;

use super::invalid::Invalid;
use super::limits::Bounded;
use super::scalars::{Id, Time, TimeSchema};
use crate::live::Served;

const MAX_TYPES: usize = 256;

#[derive(Clone, Debug, Deserialize, ToSchema)]
pub struct HistoryEvent {
    pub item_id: Id,
    /// A count or a rating, as in training. The default is 1, or the highest rating.
    pub value: Option<f32>,
    /// Its type, such as `view` or `purchase`.
    pub event: Option<String>,
    /// The default is now.
    #[schema(value_type = Option<TimeSchema>)]
    pub timestamp: Option<Time>,
    /// Its place in the order of a history with no times, as `GET /users/{id}` gives it.
    pub position: Option<u64>,
    /// As `GET /users/{id}` gives them: the types of the events that `value` is already the weighted total of, with the
    /// last word on the item at the end.
    #[schema(max_items = 256)]
    #[serde(default, deserialize_with = "Bounded::<_, MAX_TYPES>::optional")]
    pub types: Option<Vec<String>>,
}

impl HistoryEvent {
    fn of_item(item_id: Id) -> Self {
        Self { item_id, value: None, event: None, timestamp: None, position: None, types: None }
    }

    /// `item` is its row, if the model knows it.
    fn pair(&self, served: &Served, item: Option<Item>) -> Result<Option<Pair>, Invalid> {
        let model = served.recommender.model();
        model.weighting().check_value(self.value).map_err(|error| Invalid::at("", error))?;
        if model.settings.files_have_types() {
            marks_of_types(&model.settings, "", self.event.as_slice())?;
        }
        let Some(item) = item else { return Ok(None) };
        // An event with no time is the latest. Wherever age counts, it is clamped to the model's reference time.
        let place = self
            .position
            .filter(|_| model.calibration.reference_time.is_none())
            .map(|it| at_position(it.min(MAX_POSITION as u64) as i64));
        let time = self.timestamp.map(|time| time.millis).or(place).unwrap_or(Millis::MAX);
        let event = self.event.as_deref().map(str::trim);
        let reported = Reported { item_id: model.items.get(item.0), value: self.value, event, time };
        let pair = reported.pair(model, item);
        let Some((types, total)) = self.types.as_ref().zip(self.value) else { return Ok(Some(pair)) };
        let marks = types.iter().map(|name| Reported { event: Some(name), ..reported }.pair(model, item).marks);
        Ok(Some(Pair { item, total, last_time: time, marks: marks.reduce(Marks::then).unwrap_or(Marks::UNTYPED) }))
    }
}

/// `place` is the key that holds the `names`.
fn marks_of_types(settings: &Settings, place: &str, names: &[String]) -> Result<Marks, Invalid> {
    names.iter().filter(|name| !name.trim().is_empty()).try_fold(Marks::default(), |all, name| {
        // A version of format 1 has only weights for its types.
        let weighed = || settings.event_weights.get(&name.to_lowercase()).map(|_| Marks::UNTYPED);
        marks_named(settings, name).or_else(weighed).map(|marks| all | marks).ok_or_else(|| {
            let listed = settings.event_weights.keys().map(String::as_str);
            let known = Vec::from_iter(listed.chain(["words such as purchase, cart and view"])).join(", ");
            Invalid::at(place, format!("the model knows no event type `{name}`; it knows {known}"))
        })
    })
}

/// Those of a request's `hide_after`.
pub(super) fn hiding_marks(settings: &Settings, values: ValueKind, names: &[String]) -> Result<Marks, Invalid> {
    let class = |name: &str| known_class(&name.trim().to_lowercase(), &settings.event_classes);
    let lost = names.iter().find(|name| class(name).is_some_and(|class| !class.is_rating()));
    match lost.filter(|_| values == ValueKind::Ratings) {
        Some(name) => {
            let advice = format!("`{name}` is no rating, and so is not kept; train with --event-class {name}=purchase");
            Err(Invalid::at("hide_after", advice))
        }
        None => marks_of_types(settings, "hide_after", names),
    }
}

/// An item's id, or an event.
#[derive(Clone, Debug, ToSchema)]
#[serde(untagged)]
pub enum HistoryEntry {
    Item(Id),
    Event(HistoryEvent),
}

/// Written out, because the error of a derived untagged enum says only that nothing matched.
impl<'de> Deserialize<'de> for HistoryEntry {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        struct Entry;

        macro_rules! as_id {
            ($($visit:ident($type:ty)),*) => {$(
                fn $visit<E: Error>(self, id: $type) -> Result<HistoryEntry, E> {
                    Id::deserialize(id.into_deserializer()).map(HistoryEntry::Item)
                }
            )*};
        }

        impl<'de> Visitor<'de> for Entry {
            type Value = HistoryEntry;

            fn expecting(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
                out.write_str("an item id, or an object with item_id")
            }

            as_id!(visit_i64(i64), visit_u64(u64), visit_f64(f64), visit_str(&str));

            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<HistoryEntry, A::Error> {
                HistoryEvent::deserialize(MapAccessDeserializer::new(map)).map(HistoryEntry::Event)
            }
        }
        input.deserialize_any(Entry)
    }
}

impl HistoryEntry {
    pub(super) fn item_id(&self) -> &Id {
        match self {
            Self::Item(id) | Self::Event(HistoryEvent { item_id: id, .. }) => id,
        }
    }

    /// `item` is the row of its item, if the model knows it.
    pub(super) fn pair(&self, served: &Served, item: Option<Item>) -> Result<Option<Pair>, Invalid> {
        match self {
            Self::Item(_) => HistoryEvent::of_item(Id::Number(0)).pair(served, item),
            Self::Event(event) => event.pair(served, item),
        }
    }

    /// Reads `ID` or `ID=VALUE`. Text that is an item's whole id is never split.
    pub fn from_text(served: &Served, text: &str) -> Self {
        let valued = text.rsplit_once('=').and_then(|(id, value)| Some((id.trim(), value.trim().parse().ok()?)));
        match valued.filter(|_| served.recommender.model().find_item(text).is_none()) {
            Some((id, value)) => Self::Event(HistoryEvent { value: Some(value), ..HistoryEvent::of_item(id.into()) }),
            None => Self::Item(text.into()),
        }
    }
}

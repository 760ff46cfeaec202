//! What one event that comes live or in a request is to a model.

use std::collections::BTreeMap;

use alsike_engine::event_class::{EventClass, Marks};
use alsike_engine::histories::Pair;
use alsike_engine::ids::Item;
use alsike_engine::model::Model;
use alsike_engine::settings::Settings;
use alsike_engine::time::Millis;
use alsike_engine::weighting::{RatingScale, ValueKind};

use super::words::class_of;

/// The class of a type, if `known` or its words give one. `name` is in lower case, and empty for no type.
pub fn known_class(name: &str, known: &BTreeMap<String, EventClass>) -> Option<EventClass> {
    if name.is_empty() { Some(EventClass::Purchase) } else { known.get(name).copied().or_else(|| class_of(name)) }
}

/// The class of a type that nothing explains. Among ratings it counts only with a value, and is then a rating.
pub fn unknown_class(values: ValueKind, files_have_types: bool) -> EventClass {
    match values {
        ValueKind::Ratings => EventClass::Purchase,
        ValueKind::Counts if files_have_types => EventClass::View,
        ValueKind::Counts => EventClass::Ignored,
    }
}

/// An event's value, which may have been stored under a model with another scale. With none, it counts 1, or is the
/// rating that its class suggests. `None` for an event that is no rating, in a model of ratings.
pub fn event_value(
    value: Option<f32>,
    class: Option<EventClass>,
    values: ValueKind,
    scale: Option<RatingScale>,
) -> Option<f32> {
    let height = match class {
        _ if values == ValueKind::Counts => return Some(value.unwrap_or(1.0)),
        Some(EventClass::View | EventClass::Ignored) => return None,
        None => value.map(|_| 1.0)?,
        Some(EventClass::Purchase) => 1.0,
        Some(EventClass::Intent) => 0.75,
        Some(EventClass::Removal) => 0.25,
        Some(EventClass::Return | EventClass::Dislike) => 0.0,
    };
    let Some(RatingScale { lowest, highest }) = scale else { return Some(value.unwrap_or(1.0)) };
    Some(value.unwrap_or(lowest + height * (highest - lowest)).max(lowest).min(highest))
}

/// An event as a client reports it.
#[derive(Clone, Copy)]
pub struct Reported<'a> {
    pub item_id: &'a str,
    pub value: Option<f32>,
    /// In any letter case.
    pub event: Option<&'a str>,
    pub time: Millis,
}

impl Reported<'_> {
    /// `item` is the row that the pair is to name.
    pub fn pair(self, model: &Model, item: Item) -> Pair {
        let settings = &model.settings;
        let values = model.calibration.values;
        let name = self.event.unwrap_or_default().to_lowercase();
        let mut class = known_class(&name, &settings.event_classes);
        if !settings.has_classes() && values == ValueKind::Ratings {
            // To a version of format 1, every event is the highest rating or the lowest.
            let is_against = class.is_some_and(|class| class.usual_weight() < 0.0);
            class = Some(if is_against { EventClass::Dislike } else { EventClass::Purchase });
        }
        let unlisted = class.unwrap_or(unknown_class(values, settings.files_have_types()));
        match event_value(self.value, class, values, model.calibration.rating_scale) {
            Some(value) => settings.event_type(&name, unlisted, values).pair(
                item,
                value,
                settings.unit_of(self.item_id),
                self.time,
            ),
            None => settings.event_type("?", EventClass::Ignored, values).pair(item, 0.0, 1.0, self.time),
        }
    }
}

/// The marks of a type that the model lists or whose words say what it is.
pub fn marks_named(settings: &Settings, name: &str) -> Option<Marks> {
    let name = name.trim().to_lowercase();
    settings.marks_of(&name, class_of(&name))
}

//! What the user says of types of event, tonight and in the settings that are reused.

use std::collections::BTreeMap;

use alsike_engine::event_class::EventClass;
use alsike_engine::event_types::EVERY_TYPE;
use alsike_store::events::types::known_class;
use alsike_store::events::words::class_of;
use alsike_trainer::Choices;

use crate::error::{Error, Result};

fn in_lower_case<T>(by_name: BTreeMap<String, T>) -> impl Iterator<Item = (String, T)> {
    by_name.into_iter().map(|(name, value)| (name.to_lowercase(), value))
}

/// With names in lower case, and `event_classes` holding every class that the names' words would not give.
pub(super) fn with_types_settled(mut choices: Choices) -> Result<Choices> {
    let given: BTreeMap<_, _> = in_lower_case(choices.event_classes).collect();
    let mut classes = BTreeMap::new();
    if let Some(params) = &choices.params {
        // In format 1 only a flag could make a word that says nothing count against an item.
        let against = params.event_weights.iter().filter(|(name, weight)| **weight < 0.0 && class_of(name).is_none());
        classes.extend(against.filter(|_| !params.has_classes()).map(|(name, _)| (name.clone(), EventClass::Removal)));
        classes.extend(params.given_classes.clone());
    }
    classes.extend(given.clone());

    choices.event_weights = in_lower_case(choices.event_weights).collect();
    for (name, &weight) in &choices.event_weights {
        if known_class(name, &classes).unwrap_or(EventClass::View).agrees_with(weight) {
            continue;
        }
        if given.contains_key(name) {
            return Err(Error::Conflict("--event-weight and --event-class disagree on whether a type is for its item"));
        }
        let class = match weight {
            0.0 => EventClass::Ignored,
            ..0.0 => EventClass::Removal,
            _ => EventClass::View,
        };
        classes.insert(name.clone(), class);
    }

    let reused = || choices.params.as_ref()?.hide_after.clone();
    choices.hide_after = choices.hide_after.clone().or_else(reused);
    for name in choices.hide_after.iter_mut().flatten() {
        *name = name.trim().to_lowercase();
        // So that the model lists it, even if only live events will have it.
        classes.extend(known_class(name, &classes).filter(|_| name != EVERY_TYPE).map(|class| (name.clone(), class)));
    }
    classes.remove("");
    Ok(Choices { event_classes: classes, ..choices })
}

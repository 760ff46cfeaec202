//! A model's types of event: what each weighs, and which of them hide an item. The empty name is that of no type.

use crate::event_class::{EventClass, Marks};
use crate::events::Meaning;
use crate::ids::Item;
use crate::pair::Pair;
use crate::settings::Settings;
use crate::time::{Millis, UNDATED};
use crate::weighting::{ValueKind, weighted};

/// In a list of types, it stands for all.
pub const EVERY_TYPE: &str = "*";

#[derive(Clone, Copy, Debug)]
pub struct EventType {
    pub weight: f32,
    pub marks: Marks,
    /// From 1 among the model's types, and 0 for none or one that it does not list.
    pub number: u8,
}

impl EventType {
    /// The one place where an event becomes a weight, for training, a request's history and live events alike.
    /// `unit` is what the item's values are measured in.
    #[inline]
    pub fn pair(self, item: Item, value: f32, unit: f32, time: Millis) -> Pair {
        // What counts for nothing does not make its pair any fresher.
        let last_time = if self.marks.counts() { time } else { UNDATED };
        Pair { item, total: weighted(value / unit, self.weight), last_time, marks: self.marks }
    }
}

impl Settings {
    /// False for a version of format 1, whose pairs have no types. Every event then hides its item.
    pub fn has_classes(&self) -> bool {
        !self.event_classes.is_empty()
    }

    pub fn files_have_types(&self) -> bool {
        if self.has_classes() { !self.event_classes.contains_key("") } else { !self.event_weights.is_empty() }
    }

    /// The model's types, in the order of their [numbers](EventType::number).
    pub fn types(&self) -> impl Iterator<Item = (&str, EventClass)> {
        self.event_classes.iter().map(|(name, &class)| (name.as_str(), class)).filter(|(name, _)| !name.is_empty())
    }

    pub fn unit_of(&self, item_id: &str) -> f32 {
        self.units.get(item_id).copied().unwrap_or(1.0)
    }

    /// The weight of a type that was given none, on the scale of the others: a view weighs less than any purchase.
    fn weight_of_class(&self, class: EventClass) -> f32 {
        let scale_of = |(name, class): (&String, &EventClass)| {
            let weight = if name.is_empty() { 1.0 } else { *self.event_weights.get(name)? };
            (class.usual_weight() > 0.0 && weight > 0.0).then(|| weight / class.usual_weight())
        };
        class.usual_weight() * self.event_classes.iter().filter_map(scale_of).reduce(f32::min).unwrap_or(1.0)
    }

    /// `unlisted` is the class of the type unless the model lists it.
    pub fn event_type(&self, name: &str, unlisted: EventClass, values: ValueKind) -> EventType {
        let listed = self.types().enumerate().find(|(_, (listed, _))| *listed == name);
        let class = listed.map_or(unlisted, |(_, (_, class))| class);
        let weight = match self.event_weights.get(name) {
            _ if name.is_empty() || values == ValueKind::Ratings => 1.0,
            Some(&weight) => weight,
            None if self.has_classes() => self.weight_of_class(class),
            None if self.plain || class == EventClass::Ignored => 1.0,
            None if self.files_have_types() => class.usual_weight(),
            None => class.usual_weight().signum(),
        };
        let place = listed.map(|(place, _)| place);
        let marks = if name.is_empty() || !self.has_classes() { Marks::UNTYPED } else { Marks::of_event(class, place) };
        EventType { weight, marks, number: place.and_then(|place| u8::try_from(place + 1).ok()).unwrap_or(0) }
    }

    /// Lists the types of a log, and gives a weight to each that has none yet.
    pub fn settle_types(&mut self, meaning: &Meaning) {
        self.event_classes = meaning.classes.clone();
        self.event_classes.extend(self.given_classes.clone());
        let classes = self.event_classes.clone();
        self.event_weights.retain(|name, weight| classes.get(name).is_none_or(|class| class.agrees_with(*weight)));
        let weighed = classes.iter().filter(|(name, class)| {
            meaning.values == ValueKind::Counts && !name.is_empty() && **class != EventClass::Ignored
        });
        let (of_files, others): (Vec<_>, Vec<_>) = weighed.partition(|(name, _)| meaning.file_kinds.contains(*name));
        for (name, class) in of_files {
            // Rows with no type are purchases, and weigh 1.
            let unit = if classes.contains_key("") { EventClass::Purchase.usual_weight() } else { 1.0 };
            let weight = if self.plain { class.usual_weight().signum() } else { class.usual_weight() / unit };
            self.event_weights.entry(name.clone()).or_insert(weight);
        }
        for (name, &class) in others {
            let weight = self.weight_of_class(class);
            self.event_weights.entry(name.clone()).or_insert(weight);
        }
    }

    /// The marks of the type with this name. One that the model does not list stands for the class `unlisted`.
    pub fn marks_of(&self, name: &str, unlisted: Option<EventClass>) -> Option<Marks> {
        match self.types().enumerate().find(|(_, (listed, _))| *listed == name) {
            _ if name == EVERY_TYPE => Some(Marks::ALL),
            Some((place, (_, class))) => {
                let untyped = if class == EventClass::Purchase { Marks::NO_TYPE } else { Marks::default() };
                Some(Marks::of_type(place).unwrap_or(Marks::of_class(class)) | untyped)
            }
            None => unlisted.map(Marks::of_class),
        }
    }

    /// What takes an item out of a user's lists, unless a request says otherwise. A dislike always does.
    pub fn hiding_marks(&self) -> Marks {
        let union = |all, marks| all | marks;
        if let Some(names) = &self.hide_after {
            return names.iter().filter_map(|name| self.marks_of(name, None)).fold(Marks::default(), union);
        }
        let strongest = self.event_classes.values().copied().min().unwrap_or(EventClass::Purchase);
        let hiding = EventClass::POSITIVE.into_iter().filter(|&class| class <= strongest);
        hiding.chain([EventClass::Return]).map(Marks::of_class).fold(Marks::default(), union)
    }
}

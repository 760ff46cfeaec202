//! What an event says of its item, and what a pair remembers of its events.

use serde::{Deserialize, Serialize};

/// The first three speak for the item, the strongest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EventClass {
    /// Also a rating, and an event with no type.
    Purchase,
    /// A wish for the item, short of taking it.
    Intent,
    View,
    /// Counts for nothing.
    Ignored,
    /// Takes back an intent.
    Removal,
    /// Undoes a purchase.
    Return,
    Dislike,
}

impl EventClass {
    pub const POSITIVE: [Self; 3] = [Self::Purchase, Self::Intent, Self::View];

    /// Before tuning.
    pub fn usual_weight(self) -> f32 {
        match self {
            Self::Purchase => 5.0,
            Self::Intent => 3.0,
            Self::View => 1.0,
            Self::Ignored => 0.0,
            Self::Removal => -2.0,
            Self::Return => -5.0,
            Self::Dislike => -3.0,
        }
    }

    /// Whether a model of ratings keeps such an event.
    pub fn is_rating(self) -> bool {
        !matches!(self, Self::View | Self::Ignored)
    }

    /// Whether `weight` is for the item, against it or nothing, as this class is.
    pub fn agrees_with(self, weight: f32) -> bool {
        self.usual_weight().partial_cmp(&0.0) == weight.partial_cmp(&0.0)
    }
}

/// The last word of a pair's events. Of several at one moment, the latest in this order stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    None,
    Wanted,
    Returned,
    Disliked,
}

const VERDICT_BITS: u32 = 0b11;
const FIRST_CLASS_BIT: usize = 2;
const UNTYPED_BIT: usize = 9;
const FIRST_TYPE_BIT: usize = 10;

/// A set of classes and types of event, and for a pair also its [`Verdict`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Marks(pub u32);

impl Marks {
    pub const ALL: Self = Self(!VERDICT_BITS);
    /// What only an event with no type has.
    pub const NO_TYPE: Self = Self(1 << UNTYPED_BIT);
    /// All that an event with no type has.
    pub const UNTYPED: Self = Self(Self::NO_TYPE.0 | Self::of_class(EventClass::Purchase).0 | Verdict::Wanted as u32);

    pub const fn of_class(class: EventClass) -> Self {
        Self(1 << (FIRST_CLASS_BIT + class as usize))
    }

    /// Of the type at this place among a model's. Only the first 22 have a mark of their own.
    pub fn of_type(place: usize) -> Option<Self> {
        1u32.checked_shl((FIRST_TYPE_BIT + place) as u32).map(Self)
    }

    /// Those of one event.
    pub fn of_event(class: EventClass, place: Option<usize>) -> Self {
        let verdict = match class {
            EventClass::Purchase | EventClass::Intent => Verdict::Wanted,
            EventClass::View | EventClass::Ignored | EventClass::Removal => Verdict::None,
            EventClass::Return => Verdict::Returned,
            EventClass::Dislike => Verdict::Disliked,
        };
        (Self::of_class(class) | place.and_then(Self::of_type).unwrap_or_default()).with_verdict(verdict)
    }

    #[inline]
    pub fn verdict(self) -> Verdict {
        [Verdict::None, Verdict::Wanted, Verdict::Returned, Verdict::Disliked][(self.0 & VERDICT_BITS) as usize]
    }

    #[inline]
    pub fn with_verdict(self, verdict: Verdict) -> Self {
        Self(self.0 & !VERDICT_BITS | verdict as u32)
    }

    /// These events and then the `later` ones.
    #[inline]
    pub fn then(self, later: Self) -> Self {
        let verdict = if later.verdict() == Verdict::None { self.verdict() } else { later.verdict() };
        (self | later).with_verdict(verdict)
    }

    #[inline]
    pub fn intersects(self, other: Self) -> bool {
        self.0 & other.0 & !VERDICT_BITS != 0
    }

    #[inline]
    pub fn has(self, class: EventClass) -> bool {
        self.intersects(Self::of_class(class))
    }

    /// Whether any event counts for something.
    #[inline]
    pub fn counts(self) -> bool {
        (self.0 >> FIRST_CLASS_BIT) & 0x7f & !(1 << EventClass::Ignored as u32) != 0
    }

    /// The strongest class that speaks for the item.
    #[inline]
    pub fn strongest(self) -> Option<EventClass> {
        EventClass::POSITIVE.into_iter().find(|&class| self.has(class))
    }

    /// Among ratings: whether one was given, and not only inferred from an intent.
    #[inline]
    pub fn is_rated(self) -> bool {
        [EventClass::Purchase, EventClass::Return, EventClass::Dislike].into_iter().any(|class| self.has(class))
    }
}

impl std::ops::BitOr for Marks {
    type Output = Self;

    /// The classes and types of both, with no verdict.
    #[inline]
    fn bitor(self, other: Self) -> Self {
        Self((self.0 | other.0) & !VERDICT_BITS)
    }
}

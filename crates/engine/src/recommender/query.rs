//! What can be asked of a [`Recommender`](super::Recommender), and what comes back.

use serde::Serialize;

use super::conditions::{self, Params};
use crate::catalog::{Field, UnknownField, find_field};
use crate::content::VectorError;
use crate::event_class::Marks;
use crate::filter::{FilterError, FilterText, Placeholder};
use crate::ids::{Item, User};
use crate::model::Lacking;
use crate::top::Scored;

pub const MAX_COUNT: usize = 10_000;
pub const MAX_OFFSET: usize = 10_000;
/// Each explained item costs a solve.
pub const MAX_EXPLAINED: usize = 1000;
/// The solve for an explained item reads the whole history.
const MAX_EXPLAINED_PAIRS: usize = 20_000_000;
const MAX_CAPS: usize = 8;
pub const MAX_BOOSTS: usize = 16;
pub const MAX_BOOST_FACTOR: usize = 1_000_000;
pub const MAX_PINS: usize = 100;

#[derive(Clone, Debug)]
pub struct Boost {
    pub when: FilterText,
    pub by: f32,
}

#[derive(Clone, Copy, Debug)]
pub struct Pin {
    pub item: Item,
    /// In the whole list, from 1.
    pub position: usize,
}

#[derive(Clone, Debug, Default)]
pub struct ListOptions {
    pub count: usize,
    pub offset: usize,
    /// A SQL condition on catalogue fields.
    pub filter: Option<FilterText>,
    pub boosts: Vec<Boost>,
    pub pins: Vec<Pin>,
    pub params: Params,
    /// Those whose fields a condition reads as `item.name`.
    pub asked_items: Option<Vec<Item>>,
    pub exclude: ItemSet,
    /// Ranks these alone.
    pub candidates: Option<ItemSet>,
    pub include_seen: bool,
    /// Ranks only the items that would be hidden, dislikes aside.
    pub only_seen: bool,
    /// The events that hide an item, in place of the model's choice.
    pub hide_after: Option<Marks>,
    /// From 0, by score alone, to 1.
    pub diversity: f32,
    /// The most items that may share a value of each field.
    pub max_per: Vec<(String, usize)>,
    /// How many of the user's own items to name for each score.
    pub explain: usize,
    /// Fails with [`QueryError::PastScanLimit`] rather than scan more bytes than this.
    pub scan_limit: Option<usize>,
}

impl ListOptions {
    pub fn top(count: usize) -> Self {
        Self { count, ..Self::default() }
    }

    pub(super) fn check_explained(&self, history: usize) -> Result<(), QueryError> {
        let name = "with explain and a history this long, num_recommendations";
        let most = (MAX_EXPLAINED_PAIRS / history.max(1)).max(1);
        if self.count > most { Err(QueryError::OutOfRange { name, least: 1, most }) } else { Ok(()) }
    }

    /// Fails where every list with these options would, over a catalogue with these fields. A parameter may still lack
    /// its value. Gives the placeholders of all conditions.
    pub fn check_against(&self, fields: &[Field]) -> Result<Vec<Placeholder>, QueryError> {
        self.check()?;
        let mut placeholders = Vec::new();
        if let Some(filter) = &self.filter {
            placeholders.extend(conditions::check(filter, &self.params, fields).map_err(QueryError::Filter)?);
        }
        for (at, Boost { when, .. }) in self.boosts.iter().enumerate() {
            placeholders.extend(conditions::check(when, &self.params, fields).map_err(|it| QueryError::Boost(at, it))?);
        }
        for (name, _) in &self.max_per {
            find_field(fields.iter().map(|field| field.name.as_str()), name).map_err(QueryError::MaxPerField)?;
        }
        Ok(placeholders)
    }

    pub(super) fn check(&self) -> Result<(), QueryError> {
        let within = |name, value: f64, least: usize, most: usize| match (least as f64..=most as f64).contains(&value) {
            true => Ok(()),
            false => Err(QueryError::OutOfRange { name, least, most }),
        };
        within("num_recommendations", self.count as f64, 1, MAX_COUNT)?;
        if self.explain > 0 {
            within("with explain, num_recommendations", self.count as f64, 1, MAX_EXPLAINED)?;
            within(
                "with explain, num_recommendations times explain",
                self.count as f64 * self.explain as f64,
                1,
                1_000_000,
            )?;
        }
        within("the number of boosts", self.boosts.len() as f64, 0, MAX_BOOSTS)?;
        self.boosts.iter().try_for_each(|boost| within("a boost's `by`", boost.by.into(), 0, MAX_BOOST_FACTOR))?;
        within("the number of pins", self.pins.len() as f64, 0, MAX_PINS)?;
        self.pins.iter().try_for_each(|pin| within("a pin's position", pin.position as f64, 1, MAX_COUNT))?;
        within("offset", self.offset as f64, 0, MAX_OFFSET)?;
        within("diversity", self.diversity.into(), 0, 1)?;
        within("the number of fields in max_per", self.max_per.len() as f64, 0, MAX_CAPS)?;
        self.max_per.iter().try_for_each(|(_, most)| within("a count in max_per", *most as f64, 1, MAX_COUNT))
    }
}

/// Distinct items in ascending order.
#[derive(Clone, Debug, Default)]
pub struct ItemSet(Vec<Item>);

impl ItemSet {
    #[inline]
    pub fn contains(&self, item: Item) -> bool {
        self.0.binary_search(&item).is_ok()
    }
}

impl std::ops::Deref for ItemSet {
    type Target = [Item];

    fn deref(&self) -> &[Item] {
        &self.0
    }
}

impl FromIterator<Item> for ItemSet {
    fn from_iter<I: IntoIterator<Item = Item>>(items: I) -> Self {
        let mut items: Vec<Item> = items.into_iter().collect();
        items.sort_unstable();
        items.dedup();
        Self(items)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Similarity {
    /// The cosine of the factors.
    Taste,
    /// How much more often than by chance they are in one basket, or else in one history.
    Together,
    /// The cosine of the embeddings.
    Content,
}

/// The size of what a list is asked for.
#[derive(Clone, Copy, Debug)]
pub enum Subject {
    Person { user: Option<User>, events: usize },
    Popular { user: Option<User>, events: usize },
    Cart { user: Option<User>, items: usize, kind: Similarity },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    Personal,
    History,
    Popular,
    Content,
}

impl Source {
    pub fn name(self) -> &'static str {
        match self {
            Self::Personal => "personal",
            Self::History => "history",
            Self::Popular => "popular",
            Self::Content => "content",
        }
    }
}

#[derive(Debug)]
pub struct Explanation {
    /// The part of the score that no history item accounts for: an explicit model's mean and item bias.
    pub bias: f32,
    /// History items and their shares of the score, the largest first.
    pub because: Vec<Scored>,
}

#[derive(Debug)]
pub struct List {
    pub items: Vec<Scored>,
    pub source: Source,
    /// One for each item, if they were asked for and the list comes from a history.
    pub explanations: Vec<Explanation>,
    /// The items that are where a pin put them, on this page or another.
    pub pinned: ItemSet,
}

#[derive(Debug, thiserror::Error)]
pub enum QueryError {
    #[error("{name} must be between {least} and {most}")]
    OutOfRange { name: &'static str, least: usize, most: usize },
    #[error("the list takes a longer scan than was allowed")]
    PastScanLimit,
    #[error("filter: {0}")]
    Filter(FilterError),
    #[error("boost[{0}].when: {1}")]
    Boost(usize, FilterError),
    #[error("max_per: {0}")]
    MaxPerField(UnknownField),
    #[error("the model has no embeddings; train with a --catalog that has some, as `alsike enrich` writes it")]
    NoEmbeddings,
    #[error("vector: {0}")]
    Vector(VectorError),
    #[error("vector: is all zeros, and so has no direction")]
    NoDirection,
    #[error("{asked} cannot be answered: {lacking}")]
    Imported { asked: &'static str, lacking: Lacking },
}

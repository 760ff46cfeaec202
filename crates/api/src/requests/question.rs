//! A request in the rows of one model.

use crate::live::{Person, Served};
use alsike_engine::catalog::Field;
use alsike_engine::filter::MAX_FILTER_BYTES;
use alsike_engine::histories::Pair;
use alsike_engine::ids::Item;
use alsike_engine::recommender::{List, ListOptions, MAX_COUNT, QueryError, Similarity, Source, Subject};

use super::invalid::Invalid;
use super::limits::within_limit;
use super::options::{MAX_FIELDS, RequestOptions};
use super::scalars::Id;

/// The most field values in one list, those of its reasons included.
const MAX_VALUES: usize = 2_000_000;
/// What a field of one item is taken to cost, in the bound on work.
const FIELD_BYTES: usize = 4096;
/// The memory that ranking takes for each item ranked, each item of the history, each reason and each byte of a filter.
const RANKED_BYTES: usize = 256;
const HISTORY_BYTES: usize = 64;
const REASON_BYTES: usize = 32;
const FILTER_BYTES: usize = 2048;

pub(super) enum About {
    Person,
    Cart(Vec<Item>, Similarity),
    Search { space: usize, vector: Vec<f32> },
}

/// A request that has been checked against one version, and can be answered from it.
pub struct Question<'a> {
    pub(super) served: &'a Served,
    pub(super) user_id: Option<&'a Id>,
    person: Person,
    /// The request's own history.
    pub(super) events: Vec<Pair>,
    pub(super) about: About,
    /// What the engine is asked.
    pub options: ListOptions,
    /// Whether `explain` was given, even as 0.
    pub(super) has_reasons: bool,
    /// Present if fields were asked for.
    pub(super) fields: Option<Vec<&'a Field>>,
    /// The ids of the history or the cart that the model does not know, and ignores.
    pub unknown_items: Vec<&'a Id>,
}

impl<'a> Question<'a> {
    pub(super) fn new(served: &'a Served, user_id: Option<&'a Id>, options: &RequestOptions) -> Result<Self, Invalid> {
        let find_fields = |names| {
            let names = within_limit("fields", names, MAX_FIELDS)?;
            served.recommender.fields(names).map_err(|error| Invalid::at("fields", error))
        };
        Ok(Self {
            served,
            user_id,
            person: user_id.map(|id| served.person(&id.text())).unwrap_or_default(),
            events: Vec::new(),
            about: About::Person,
            options: options.resolve(served)?,
            has_reasons: false,
            fields: options.fields.as_deref().map(find_fields).transpose()?,
            unknown_items: Vec::new(),
        })
    }

    /// Makes it a search for `vector` in the embedding column at the place `space`.
    pub fn near(self, space: usize, vector: Vec<f32>) -> Self {
        Self { about: About::Search { space, vector }, ..self }
    }

    pub(super) fn find_item(&mut self, id: &'a Id) -> Option<Item> {
        let item = id.item_of(self.served);
        self.unknown_items.extend(item.is_none().then_some(id));
        item
    }

    /// An upper bound on the bytes that answering reads, if there is one.
    pub fn work_bound(&self) -> Option<usize> {
        let user = self.person.stored;
        let events = self.person.live.len() + self.events.len();
        let subject = match &self.about {
            About::Search { .. } => return None,
            About::Cart(items, kind) => Subject::Cart { user, items: items.len() + events, kind: *kind },
            About::Person => Subject::Person { user, events },
        };
        let fields =
            self.fields.as_ref().map_or(0, Vec::len).saturating_mul(self.options.count).saturating_mul(FIELD_BYTES);
        Some(self.served.recommender.work_bound(subject, &self.options)?.saturating_add(fields))
    }

    /// About how much memory answering takes, the reply's text aside. Options past their limits count as at them.
    pub fn memory_bytes(&self) -> usize {
        let ListOptions { count, offset, explain, filter, .. } = &self.options;
        let stored = self.person.stored.map_or(0, |user| self.served.recommender.model().histories.of(user).len());
        let history = stored + self.person.live.len() + self.events.len();
        let reasons = count.saturating_mul(history.min(*explain)).min(1_000_000);
        count.saturating_add(*offset).min(2 * MAX_COUNT) * RANKED_BYTES
            + history * HISTORY_BYTES
            + reasons * REASON_BYTES
            + filter.as_ref().map_or(0, |filter| filter.sql.len().min(MAX_FILTER_BYTES)) * FILTER_BYTES
    }

    /// Fails where answering would fail for its options, without ranking a list.
    pub fn check(&self) -> Result<(), Invalid> {
        Ok(self.served.recommender.check(&self.options)?)
    }

    pub(super) fn rank(&self) -> Result<List, Invalid> {
        self.rank_for(&self.person, &[])
    }

    /// The same question, asked for someone else who has had these `events` too.
    pub(super) fn rank_for(&self, person: &Person, events: &[Pair]) -> Result<List, Invalid> {
        let recommender = &self.served.recommender;
        let profile = recommender.profile(person.stored, [&person.live[..], events, &self.events].concat());
        if !self.events.is_empty() || !events.is_empty() {
            let lacks = |lacking| QueryError::Imported { asked: "a history", lacking };
            recommender.model().check_solvable(person.stored).map_err(lacks)?;
        }
        let items =
            self.options.count.min(MAX_COUNT).saturating_mul(1 + self.options.explain.min(profile.items().len()));
        if items.saturating_mul(self.fields.as_ref().map_or(0, Vec::len)) > MAX_VALUES {
            return Err(Invalid::at("fields", "would put over two million values in the list; ask for fewer"));
        }
        let list = match &self.about {
            About::Person => recommender.recommend(&profile, &self.options)?,
            About::Cart(items, kind) => return Ok(recommender.similar(items, *kind, &profile, &self.options)?),
            About::Search { space, vector } => recommender.search(*space, vector, &profile, &self.options)?,
        };
        // A user who is known from live events alone is known all the same.
        let is_personal = list.source == Source::History && !person.live.is_empty();
        Ok(List { source: if is_personal { Source::Personal } else { list.source }, ..list })
    }
}

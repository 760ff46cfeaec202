//! A request in the rows of one model.

use std::borrow::Cow;

use alsike_engine::catalog::Field;
use alsike_engine::filter::{MAX_FILTER_BYTES, Placeholder};
use alsike_engine::histories::Pair;
use alsike_engine::ids::Item;
use alsike_engine::recommender::{List, ListOptions, MAX_COUNT, Params, QueryError, Similarity, Source, Subject};

use super::history::HistoryEntry;
use super::invalid::Invalid;
use super::limits::within_limit;
use super::options::{MAX_FIELDS, MAX_IDS, RequestOptions};
use super::request::{Kind, MAX_CART, PopularKind};
use super::scalars::{Explain, Id};
use crate::live::{Person, Served};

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
    Popular(PopularKind),
    /// The cart is the options' `asked_items`.
    Cart(Similarity),
    Search {
        space: usize,
        vector: Vec<f32>,
    },
}

/// A request that has been checked against one version, and can be answered from it.
pub struct Question<'a> {
    /// The version that answers it.
    pub served: &'a Served,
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
    /// The ids of the history, the cart or the pins that the model does not know, and ignores.
    pub unknown_items: Vec<&'a Id>,
    /// What a list that comes up short is filled from.
    fill: Option<Box<Question<'a>>>,
}

/// One of those whom a question is asked for.
pub(super) struct Asker<'a> {
    pub person: &'a Person,
    /// What they have done besides.
    pub events: &'a [Pair],
    /// In place of the question's own.
    pub params: &'a Params,
}

/// A list, whose last items may be a fill.
pub(super) struct Ranked {
    pub list: List,
    pub filled: usize,
}

impl<'a> Question<'a> {
    pub(crate) fn new(
        served: &'a Served,
        user_id: Option<&'a Id>,
        options: &'a RequestOptions,
    ) -> Result<Self, Invalid> {
        let find_fields = |names| {
            let names = within_limit("fields", names, MAX_FIELDS)?;
            served.recommender.fields(names).map_err(|error| Invalid::at("fields", error))
        };
        let pinned = options.pin.iter().flatten().map(|pin| &pin.item_id);
        Ok(Self {
            served,
            user_id,
            person: user_id.map(|id| served.person(&id.text())).unwrap_or_default(),
            events: Vec::new(),
            about: About::Person,
            options: options.resolve(served)?,
            has_reasons: false,
            fields: options.fields.as_deref().map(find_fields).transpose()?,
            unknown_items: pinned.filter(|id| id.item_of(served).is_none()).collect(),
            fill: None,
        })
    }

    pub(crate) fn explained(mut self, explain: Option<Explain>) -> Self {
        self.options.explain = explain.map_or(0, Explain::count);
        Self { has_reasons: explain.is_some(), ..self }
    }

    /// With a history that comes after the user's own events.
    pub(crate) fn after(mut self, history: &'a [HistoryEntry]) -> Result<Self, Invalid> {
        for (at, entry) in within_limit("history", history, MAX_IDS)?.iter().enumerate() {
            let item = self.find_item(entry.item_id());
            let pair = entry.pair(self.served, item).map_err(|invalid| invalid.within(&format!("history[{at}]")))?;
            self.events.extend(pair);
        }
        self.events.sort_by_key(|event| event.last_time);
        Ok(self)
    }

    /// With the items whose fields a condition reads as `item.name`, if there are any.
    pub(crate) fn about_items(mut self, ids: &'a [Id]) -> Result<Self, Invalid> {
        let items = within_limit("item_ids", ids, MAX_CART)?.iter().filter_map(|id| self.find_item(id)).collect();
        self.options.asked_items = (!ids.is_empty()).then_some(items);
        Ok(self)
    }

    /// Makes it a question for items like those that it is [about](Self::about_items).
    pub(crate) fn of_similar(self, kind: Kind) -> Result<Self, Invalid> {
        let kind = match kind {
            _ if self.options.asked_items.is_none() => return Err(Invalid::at("item_ids", "needs at least one item")),
            Kind::Taste => Similarity::Taste,
            Kind::Together => Similarity::Together,
            Kind::Content => Similarity::Content,
        };
        Ok(Self { about: About::Cart(kind), ..self })
    }

    pub(crate) fn of_popular(self, kind: PopularKind) -> Self {
        Self { about: About::Popular(kind), ..self }
    }

    pub(crate) fn filled_from(self, fill: Option<Box<Self>>) -> Self {
        Self { fill, ..self }
    }

    /// This question, and then those that it is filled from.
    pub(super) fn chain(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |question| question.fill.as_deref())
    }

    /// Makes answering fail rather than scan more than `bytes`, or evaluate a condition.
    pub fn limit_scan(&mut self, bytes: usize) -> &Self {
        self.options.scan_limit = Some(bytes);
        self.fill.iter_mut().for_each(|fill| _ = fill.limit_scan(bytes));
        self
    }

    /// Whether it asks for items like others by taste, which a server can prepare for.
    pub fn asks_by_taste(&self) -> bool {
        self.chain().any(|question| matches!(question.about, About::Cart(Similarity::Taste)))
    }

    /// The names of the parameters that its conditions use.
    pub fn param_names(&self) -> Result<Vec<String>, Invalid> {
        let fields = self.served.recommender.model().catalog.as_ref().map_or(&[][..], |catalog| &catalog.fields);
        let mut names = Vec::new();
        for question in self.chain() {
            for placeholder in question.options.check_against(fields)? {
                names.extend(if let Placeholder::Param(name) = placeholder { Some(name) } else { None });
            }
        }
        names.sort();
        names.dedup();
        Ok(names)
    }

    /// Makes it a search for `vector` in the embedding column at the place `space`.
    pub fn near(self, space: usize, vector: Vec<f32>) -> Self {
        Self { about: About::Search { space, vector }, ..self }
    }

    fn find_item(&mut self, id: &'a Id) -> Option<Item> {
        let item = id.item_of(self.served);
        self.unknown_items.extend(item.is_none().then_some(id));
        item
    }

    /// An upper bound on the bytes that answering reads, if there is one.
    pub fn work_bound(&self) -> Option<usize> {
        self.chain().try_fold(0, |sum: usize, question| Some(sum.saturating_add(question.own_work_bound()?)))
    }

    fn cart(&self) -> &[Item] {
        self.options.asked_items.as_deref().unwrap_or_default()
    }

    fn own_work_bound(&self) -> Option<usize> {
        let user = self.person.stored;
        let events = self.person.live.len() + self.events.len();
        let subject = match &self.about {
            About::Search { .. } => return None,
            About::Popular(kind) if !self.served.has_chart(*kind) => return None,
            About::Popular(_) => Subject::Popular { user, events },
            About::Cart(kind) => Subject::Cart { user, items: self.cart().len() + events, kind: *kind },
            About::Person => Subject::Person { user, events },
        };
        let fields =
            self.fields.as_ref().map_or(0, Vec::len).saturating_mul(self.options.count).saturating_mul(FIELD_BYTES);
        Some(self.served.recommender.work_bound(subject, &self.options)?.saturating_add(fields))
    }

    /// About how much memory answering takes, the reply's text aside. Options past their limits count as at them.
    pub fn memory_bytes(&self) -> usize {
        self.chain().map(Self::own_memory_bytes).sum()
    }

    fn own_memory_bytes(&self) -> usize {
        let ListOptions { count, offset, explain, filter, boosts, .. } = &self.options;
        // Conditions are parsed one at a time.
        let conditions = filter.iter().chain(boosts.iter().map(|boost| &boost.when));
        let stored = self.person.stored.map_or(0, |user| self.served.recommender.model().histories.of(user).len());
        let history = stored + self.person.live.len() + self.events.len();
        let reasons = count.saturating_mul(history.min(*explain)).min(1_000_000);
        count.saturating_add(*offset).min(2 * MAX_COUNT) * RANKED_BYTES
            + history * HISTORY_BYTES
            + reasons * REASON_BYTES
            + conditions.map(|condition| condition.sql.len().min(MAX_FILTER_BYTES)).max().unwrap_or(0) * FILTER_BYTES
    }

    /// Fails where answering would fail for its options, without ranking a list.
    pub fn check(&self) -> Result<(), Invalid> {
        Ok(self.served.recommender.check(&self.options)?)
    }

    pub(super) fn rank(&self) -> Result<Ranked, Invalid> {
        self.rank_for(&Asker { person: &self.person, events: &[], params: &Params::new() })
    }

    /// The same question, asked for someone else.
    pub(super) fn rank_for(&self, asker: &Asker) -> Result<Ranked, Invalid> {
        let mut list = self.own_list(asker, self.options_for(asker))?;
        let own = list.items.len();
        for fill in self.chain().skip(1) {
            if list.items.len() >= self.options.count {
                break;
            }
            let mut options = fill.options_for(asker).into_owned();
            let listed = list.items.iter().map(|scored| scored.item);
            options.exclude = listed.chain(options.exclude.iter().chain(&*self.options.exclude).copied()).collect();
            options.count = self.options.count - list.items.len();
            options.explain = 0;
            let more = fill.own_list(asker, Cow::Owned(options))?;
            if list.items.is_empty() {
                list.source = more.source;
            }
            list.items.extend(more.items);
        }
        Ok(Ranked { filled: list.items.len() - own, list })
    }

    fn options_for(&self, asker: &Asker) -> Cow<'_, ListOptions> {
        let mut options = Cow::Borrowed(&self.options);
        if !asker.params.is_empty() {
            options.to_mut().params.extend(asker.params.clone());
        }
        options
    }

    fn own_list(&self, &Asker { person, events, .. }: &Asker, options: Cow<ListOptions>) -> Result<List, Invalid> {
        let recommender = &self.served.recommender;
        let chart =
            || self.served.chart(if let About::Popular(kind) = self.about { kind } else { PopularKind::Popular });
        let profile = recommender.profile(person.stored, [&person.live[..], events, &self.events].concat());
        let profile = profile.with_chart(&chart);
        if matches!(self.about, About::Person) && !(self.events.is_empty() && events.is_empty()) {
            let lacks = |lacking| QueryError::Imported { asked: "a history", lacking };
            recommender.model().check_solvable(person.stored).map_err(lacks)?;
        }
        let items = options.count.min(MAX_COUNT).saturating_mul(1 + options.explain.min(profile.items().len()));
        if items.saturating_mul(self.fields.as_ref().map_or(0, Vec::len)) > MAX_VALUES {
            return Err(Invalid::at("fields", "would put over two million values in the list; ask for fewer"));
        }
        let list = match &self.about {
            About::Person => recommender.recommend(&profile, &options)?,
            About::Popular(_) => recommender.popular(&profile, &options)?,
            About::Cart(kind) => return Ok(recommender.similar(self.cart(), *kind, &profile, &options)?),
            About::Search { space, vector } => recommender.search(*space, vector, &profile, &options)?,
        };
        // A user who is known from live events alone is known all the same.
        let is_personal = list.source == Source::History && !person.live.is_empty();
        Ok(List { source: if is_personal { Source::Personal } else { list.source }, ..list })
    }
}

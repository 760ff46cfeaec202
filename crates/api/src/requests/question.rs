//! A request in the rows of one model.

use crate::live::{Person, Served};
use alsike_engine::catalog::Field;
use alsike_engine::histories::Pair;
use alsike_engine::ids::Item;
use alsike_engine::recommender::{List, ListOptions, MAX_COUNT, QueryError, Similarity, Source, Subject};

use super::{Id, Invalid, within_limit};

const MAX_FIELDS: usize = 1000;
/// The most field values in one list, those of its reasons included.
const MAX_VALUES: usize = 2_000_000;
/// What a field of one item is taken to cost, in the bound on work.
const FIELD_BYTES: usize = 4096;

pub(super) enum About {
    Person,
    Cart(Vec<Item>, Similarity),
    Search { space: usize, vector: Vec<f32> },
}

pub struct Question<'a> {
    pub(super) served: &'a Served,
    person: Person,
    /// The request's own history.
    pub(super) events: Vec<Pair>,
    pub(super) about: About,
    pub options: ListOptions,
    /// Present if fields were asked for.
    pub fields: Option<Vec<&'a Field>>,
    pub unknown_items: Vec<Id>,
}

impl<'a> Question<'a> {
    pub(super) fn new(
        served: &'a Served,
        user: Option<&Id>,
        options: ListOptions,
        fields: Option<&[String]>,
    ) -> Result<Self, Invalid> {
        let find = |names| {
            served
                .recommender
                .fields(within_limit("fields", names, MAX_FIELDS)?)
                .map_err(|error| Invalid::at("fields", error))
        };
        Ok(Self {
            served,
            person: user.map(|id| served.person(&id.text())).unwrap_or_default(),
            events: Vec::new(),
            about: About::Person,
            options,
            fields: fields.map(find).transpose()?,
            unknown_items: Vec::new(),
        })
    }

    pub fn near(self, space: usize, vector: Vec<f32>) -> Self {
        Self { about: About::Search { space, vector }, ..self }
    }

    pub(super) fn find_item(&mut self, id: &Id) -> Option<Item> {
        let item = id.item_of(self.served);
        self.unknown_items.extend(item.is_none().then(|| id.clone()));
        item
    }

    /// An upper bound on the bytes that answering reads, if there is one.
    pub fn work_bound(&self) -> Option<usize> {
        let (user, events) = (self.person.stored, self.person.live.len() + self.events.len());
        let subject = match &self.about {
            About::Search { .. } => return None,
            About::Cart(items, kind) => Subject::Cart { user, items: items.len() + events, kind: *kind },
            About::Person => Subject::Person { user, events },
        };
        let fields =
            self.fields.as_ref().map_or(0, Vec::len).saturating_mul(self.options.count).saturating_mul(FIELD_BYTES);
        Some(self.served.recommender.work_bound(subject, &self.options)?.saturating_add(fields))
    }

    pub fn answer(&self) -> Result<List, Invalid> {
        self.answer_for(&self.person)
    }

    /// The same question, asked for someone else.
    pub fn answer_for(&self, person: &Person) -> Result<List, Invalid> {
        let recommender = &self.served.recommender;
        let profile = recommender.profile(person.stored, [&person.live[..], &self.events].concat());
        if !self.events.is_empty() {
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

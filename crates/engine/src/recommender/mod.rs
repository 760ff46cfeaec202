//! The one place where lists are ranked, for HTTP, the command line and evaluation alike.

mod eligible;
mod personal;
mod popular;
mod query;
mod similar;
mod variety;

use std::sync::{Arc, OnceLock};

pub use fixedbitset::FixedBitSet as ItemBits;
pub use personal::{Explanation, Profile};
pub use query::*;

use crate::catalog::{Catalog, Field, ID_FIELD, UnknownField};
use crate::histories::Pair;
use crate::ids::{Item, User};
use crate::index::Index;
use crate::matrix::Block;
use crate::model::Model;
use crate::neighbours::Walks;
use crate::solver::most_steps;
use crate::top::{Scored, TopN};
use eligible::{Eligible, FilterCache};
use personal::Personal;
use popular::Popular;
use similar::{Taste, TasteIndex, Together};
use variety::Caps;

/// Gives every item a score that depends on the model and the subject alone.
trait Scorer {
    /// Offers each eligible item that may belong in `top`, once.
    fn offer(&self, eligible: &Eligible, top: &mut TopN);
}

/// What is derived from the factors and histories, and so outlasts changes to the catalogue.
struct Indexes {
    personal: Index,
    by_popularity: OnceLock<Vec<Item>>,
    taste: OnceLock<TasteIndex>,
    walks: OnceLock<Walks>,
    filters: FilterCache,
}

#[derive(Clone)]
pub struct Recommender {
    model: Model,
    indexes: Arc<Indexes>,
    hidden: Arc<ItemBits>,
}

impl Recommender {
    pub fn new(model: Model) -> Self {
        let indexes = Indexes {
            personal: personal::index(&model),
            by_popularity: OnceLock::new(),
            taste: OnceLock::new(),
            walks: OnceLock::new(),
            filters: FilterCache::new(model.items.len()),
        };
        Self { model, indexes: Arc::new(indexes), hidden: Arc::default() }
    }

    /// The same model with other item fields, and with some items kept out of every list. Nothing is rebuilt.
    pub fn with_items(&self, catalog: Option<Arc<Catalog>>, hidden: Arc<ItemBits>) -> Self {
        Self { model: Model { catalog, ..self.model.clone() }, indexes: self.indexes.clone(), hidden }
    }

    pub fn hidden(&self) -> &Arc<ItemBits> {
        &self.hidden
    }

    pub fn model(&self) -> &Model {
        &self.model
    }

    /// Whether anyone has asked for similar items by taste.
    pub fn has_taste_index(&self) -> bool {
        self.indexes.taste.get().is_some()
    }

    /// Spends up to a few seconds on making later lists of similar items quicker. They stay the same.
    pub fn prepare_similar(&self) {
        self.taste().list_nearest(&self.model);
    }

    /// Every item, in the order of the popular list.
    pub fn most_popular(&self) -> &[Item] {
        self.indexes.by_popularity.get_or_init(|| popular::order(&self.model))
    }

    fn taste(&self) -> &TasteIndex {
        self.indexes.taste.get_or_init(|| TasteIndex::new(&self.model))
    }

    fn field(&self, name: &str) -> Result<&Field, UnknownField> {
        let catalog: Option<&Catalog> = self.model.catalog.as_deref();
        catalog.ok_or_else(|| UnknownField { name: name.into(), known: Vec::new() })?.field(name)
    }

    /// The fields with these names, where `*` stands for all.
    pub fn fields(&self, names: &[String]) -> Result<Vec<&Field>, UnknownField> {
        let mut fields: Vec<&Field> = Vec::new();
        for name in names.iter().filter(|name| *name != ID_FIELD) {
            let named = match (name.as_str(), &self.model.catalog) {
                ("*", Some(catalog)) => &catalog.fields,
                ("*", None) => &[][..],
                _ => std::slice::from_ref(self.field(name)?),
            };
            for field in named {
                if fields.iter().all(|listed| listed.name != field.name) {
                    fields.push(field);
                }
            }
        }
        Ok(fields)
    }

    /// A stored user, a visitor with only `events`, or the one with the other added.
    pub fn profile(&self, user: Option<User>, events: Vec<Pair>) -> Profile<'_> {
        Profile::new(&self.model, user, events)
    }

    pub fn recommend(&self, profile: &Profile, options: &ListOptions) -> Result<List, QueryError> {
        if !profile.has_taste() {
            return self.popular(profile, options);
        }
        let seen = profile.left_out(options);
        let scorer = Personal::new(&self.model, &self.indexes.personal, profile);
        let items = self.rank(&scorer, seen, options)?;
        let explain = |scored: &Scored| scorer.explain(scored.item, options.explain);
        let explanations = if options.explain > 0 { items.iter().map(explain).collect() } else { Vec::new() };
        Ok(List { items, source: if profile.is_known() { Source::Personal } else { Source::History }, explanations })
    }

    /// Items like those of `cart`, which are never in the list. `profile` only says what has been seen.
    pub fn similar(
        &self,
        cart: &[Item],
        kind: Similarity,
        profile: &Profile,
        options: &ListOptions,
    ) -> Result<List, QueryError> {
        let mut cart = cart.to_vec();
        cart.sort_unstable();
        cart.dedup();
        let mut seen: Vec<u32> = cart.iter().map(|item| item.0).collect();
        seen.extend(profile.left_out(options));
        seen.sort_unstable();
        let items = match kind {
            _ if cart.is_empty() => return self.popular_without(&seen, options),
            Similarity::Taste => match Taste::new(&self.model, self.taste(), &cart) {
                Some(scorer) => self.rank(&scorer, &seen, options)?,
                None => return self.popular_without(&seen, options),
            },
            Similarity::Together => {
                let model = &self.model;
                let walks = self
                    .indexes
                    .walks
                    .get_or_init(|| Walks::new(&model.histories, model.weighting(), model.items.len()));
                self.rank(&Together::new(model, walks, &cart), &seen, options)?
            }
        };
        Ok(List { items, source: Source::History, explanations: Vec::new() })
    }

    /// The popular list, whatever the person's taste.
    pub fn popular(&self, profile: &Profile, options: &ListOptions) -> Result<List, QueryError> {
        self.popular_without(profile.left_out(options), options)
    }

    fn popular_without(&self, seen: &[u32], options: &ListOptions) -> Result<List, QueryError> {
        let scorer = Popular { scores: &self.model.popularity, order: self.most_popular() };
        Ok(List { items: self.rank(&scorer, seen, options)?, source: Source::Popular, explanations: Vec::new() })
    }

    /// Fails where a list with these options would, without ranking one.
    pub fn check(&self, options: &ListOptions) -> Result<(), QueryError> {
        self.popular_without(&[], options).map(drop)
    }

    fn rank(&self, scorer: &dyn Scorer, seen: &[u32], options: &ListOptions) -> Result<Vec<Scored>, QueryError> {
        options.check()?;
        let passing = options
            .filter
            .as_deref()
            .map(|sql| self.indexes.filters.passing(sql, &self.model))
            .transpose()
            .map_err(QueryError::Filter)?;
        let eligible = Eligible::new(seen, &self.hidden, options, passing.as_ref().map(Arc::as_ref));
        let wanted = options.offset + options.count;
        let depth = if options.diversity > 0.0 { wanted + variety::WINDOW } else { wanted };
        let mut list = if options.max_per.is_empty() {
            let mut top = TopN::new(depth);
            scorer.offer(&eligible, &mut top);
            top.into_list()
        } else {
            let cap = |(name, most): &(String, usize)| Ok((&*self.field(name)?.column, *most));
            let caps = options.max_per.iter().map(cap).collect::<Result<_, _>>().map_err(QueryError::MaxPerField)?;
            Caps::new(caps).rank(scorer, &eligible, depth)
        };
        if options.diversity > 0.0 {
            list = variety::diversify(&self.model.factors.items.factors, list, options.diversity, wanted);
        }
        list.drain(..options.offset.min(list.len()));
        Ok(list)
    }

    /// An upper bound on the bytes that a list reads, for requests simple enough to have one.
    pub fn work_bound(&self, subject: Subject, options: &ListOptions) -> Option<usize> {
        let ListOptions { count, offset, filter: None, exclude, candidates: None, explain: 0, .. } = options else {
            return None;
        };
        if options.diversity > 0.0 || !options.max_per.is_empty() || self.indexes.by_popularity.get().is_none() {
            return None;
        }
        let stored = |user: Option<User>| user.map_or(0, |user| self.model.histories.of(user).len());
        let row = size_of::<Block>() * self.model.factors.items.factors.blocks_per_row();
        let links = self.model.settings.neighbours.map_or(0, |blend| 16 * blend.links.count);
        let subject = match subject {
            Subject::Person { user, events: 0 } => stored(user) * (16 + links),
            Subject::Person { .. } if self.model.settings.objective.nonnegative => return None,
            Subject::Person { user, events } => {
                (stored(user) + events) * (most_steps(row / size_of::<Block>() + 1) * row + links)
            }
            Subject::Cart { user, items, kind: Similarity::Taste } if self.has_taste_index() => {
                16 * stored(user) + items * row
            }
            Subject::Cart { .. } => return None,
        };
        Some(
            self.indexes.personal.bytes()
                + subject
                + count.saturating_add(*offset).min(1 << 20) * 16 * row
                + 16 * exclude.len(),
        )
    }
}

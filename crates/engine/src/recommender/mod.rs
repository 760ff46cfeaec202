//! The one place where lists are ranked, for HTTP, the command line and evaluation alike.

mod boosts;
mod conditions;
mod cosine;
mod dot_product;
mod eligible;
mod features;
mod personal;
mod popular;
mod profile;
mod query;
mod ranking;
mod recent;
mod reranked;
mod signals;
mod stages;
mod together;

use std::cell::Cell;
use std::panic::resume_unwind;
use std::sync::{Arc, OnceLock};

use foldhash::{HashSet, HashSetExt};

use crate::ranker::NEW_POOL;
pub use conditions::Params;
pub use dot_product::DotProduct;
pub use features::Pool;
use features::{Describer, ItemFacts};
pub use fixedbitset::FixedBitSet as ItemBits;
pub use profile::Profile;
pub use query::*;
use reranked::Reranked;

use crate::catalog::{Catalog, Field, ID_FIELD, UnknownField};
use crate::content::{Embeddings, MOST_LINKS_OF_ANCHOR};
use crate::cooccurrence::Cooccurrence;
use crate::histories::Pair;
use crate::ids::{Item, User};
use crate::index::Index;
use crate::matrix::{Block, zeros};
use crate::model::{Lacking, Model};
use crate::simd::{dot, norm};
use crate::solver::most_steps;
use crate::together::Association;
use crate::top::Scored;
use boosts::{Best, Boosts, LargestFactors};
use conditions::{ConditionCache, SHORTLIST_RATIO};
use cosine::{Cosine, CosineIndex, Vectors};
use eligible::{Eligible, Seen};
use personal::Personal;
use signals::Signals;

/// The work of the ranker and its signals, as the bytes that a scan reads in that time.
const RANKER_BYTES: usize = 4 << 20;

/// What is derived from the factors and histories, and so outlasts changes to the catalogue.
struct Indexes {
    trained: Model,
    personal: Index,
    facts: OnceLock<ItemFacts>,
    by_popularity: OnceLock<Vec<Item>>,
    taste: OnceLock<CosineIndex>,
    /// One for each space and then, if there are several, one for all together.
    content: Vec<OnceLock<CosineIndex>>,
    together: OnceLock<(Cooccurrence, Association)>,
    conditions: ConditionCache,
    largest_factors: LargestFactors,
}

/// Builds on threads of its own. A rayon worker that waited for parallel work here could take up another query
/// meanwhile, and that would wait for ever for this same index.
fn built<T: Send>(index: &OnceLock<T>, build: impl FnOnce() -> T + Send) -> &T {
    index.get_or_init(|| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(rayon::current_num_threads()).build();
        let pool = pool.expect("threads can be started");
        std::thread::scope(|scope| scope.spawn(|| pool.install(build)).join())
            .unwrap_or_else(|panic| resume_unwind(panic))
    })
}

#[derive(Clone)]
pub struct Recommender {
    model: Model,
    indexes: Arc<Indexes>,
    hidden: Arc<ItemBits>,
}

impl Recommender {
    pub fn new(model: Model) -> Self {
        let spaces = model.content.as_ref().map_or(0, |content| content.embeddings.spaces.len());
        let indexes = Indexes {
            trained: model.clone(),
            content: (0..spaces + usize::from(spaces > 1)).map(|_| OnceLock::new()).collect(),
            personal: Signals::index(&model),
            facts: OnceLock::new(),
            by_popularity: OnceLock::new(),
            taste: OnceLock::new(),
            together: OnceLock::new(),
            conditions: ConditionCache::new(model.items.len()),
            largest_factors: LargestFactors::new(),
        };
        Self { model, indexes: Arc::new(indexes), hidden: Arc::default() }
    }

    /// The same model with other item fields, and with some items kept out of every list. Nothing is rebuilt.
    pub fn with_items(&self, catalog: Option<Arc<Catalog>>, hidden: Arc<ItemBits>) -> Self {
        Self { model: Model { catalog, ..self.model.clone() }, indexes: self.indexes.clone(), hidden }
    }

    /// See [`Model::with_embeddings`]. If that adds items, the catalogue needs rows for them before any list is ranked.
    pub fn with_embeddings(&self, changes: Vec<(&str, Vec<Block>)>) -> Self {
        Self { model: self.model.with_embeddings(changes), ..self.clone() }
    }

    /// Without any of the changes since training.
    pub fn as_trained(&self) -> Self {
        Self { model: self.indexes.trained.clone(), indexes: self.indexes.clone(), hidden: Arc::default() }
    }

    pub fn hidden(&self) -> &Arc<ItemBits> {
        &self.hidden
    }

    /// Every item that some list may hold.
    pub fn listable(&self) -> impl Iterator<Item = Item> {
        let items = (0..self.model.items.len() as u32).map(Item);
        items.filter(|&item| {
            !self.hidden.contains(item.row()) && self.model.fresh.get(item).is_none_or(|it| it.is_rankable)
        })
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
        self.taste().list_nearest(&self.indexes.trained);
    }

    /// Every item with events, in the order of the popular list.
    pub fn most_popular(&self) -> &[Item] {
        built(&self.indexes.by_popularity, || popular::order(&self.model)).as_slice()
    }

    fn taste(&self) -> &CosineIndex {
        built(&self.indexes.taste, || CosineIndex::new(&self.indexes.trained, Vectors::Factors))
    }

    pub fn embeddings(&self) -> Result<&Embeddings, QueryError> {
        Ok(&self.model.content.as_ref().ok_or(QueryError::NoEmbeddings)?.embeddings)
    }

    /// Of one space, or of all.
    fn content(&self, space: Option<usize>) -> Result<&CosineIndex, QueryError> {
        let Embeddings { spaces, rows, .. } = self.embeddings()?;
        let indexes = &self.indexes.content;
        let blocks = space.map_or(0..rows.blocks_per_row(), |space| Embeddings::blocks_of(spaces, space));
        let index = &indexes[space.unwrap_or(indexes.len() - 1)];
        Ok(built(index, || CosineIndex::new(&self.indexes.trained, Vectors::Embeddings(blocks))))
    }

    /// The fields with these names, where `*` stands for all.
    pub fn fields(&self, names: &[String]) -> Result<Vec<&Field>, UnknownField> {
        let mut fields = Vec::new();
        let mut asked = HashSet::new();
        let mut listed = HashSet::new();
        for name in names.iter().filter(|&name| name != ID_FIELD && asked.insert(name)) {
            let named = match (name.as_str(), &self.model.catalog) {
                ("*", Some(catalog)) => &catalog.fields,
                ("*", None) => &[][..],
                _ => std::slice::from_ref(self.model.field(name)?),
            };
            fields.extend(named.iter().filter(|field| listed.insert(&field.name)));
        }
        Ok(fields)
    }

    /// A stored user, a visitor with only `events`, or the one with the other added.
    pub fn profile(&self, user: Option<User>, events: Vec<Pair>) -> Profile<'_> {
        Profile::new(&self.model, user, events)
    }

    pub fn recommend(&self, profile: &Profile, options: &ListOptions) -> Result<List, QueryError> {
        if options.explain > 0 {
            let lacks = |lacking| QueryError::Imported { asked: "explain", lacking };
            self.model.check_solvable(profile.user()).map_err(lacks)?;
            options.check_explained(profile.items().len())?;
        }
        if !profile.has_taste() {
            return self.popular(profile, options);
        }
        let scope = profile.scope(options);
        let scorer = Personal::new(&self.indexes.personal, profile);
        let is_own = |pin: &Pin| profile.items().binary_search(&pin.item.0).is_ok();
        let with_own = !std::ptr::eq(&*scope.left_out, profile.items()) || options.pins.iter().any(is_own);
        let source = if profile.user().is_some() { Source::Personal } else { Source::History };
        let mut list = match self.model.settings.ranker.as_ref().filter(|ranker| with_own || ranker.new.is_some()) {
            Some(ranker) => {
                let best = self.best_new(&scorer, NEW_POOL, options.scan_limit)?;
                let describer = self.describer(&scorer, &best);
                self.list(&Reranked::new(&scorer, &describer, ranker, &best, with_own), &scope, source)?
            }
            None => self.list(&scorer, &scope, source)?,
        };
        if options.explain > 0 {
            list.explanations = list.items.iter().map(|&scored| scorer.explain(scored, options.explain)).collect();
        }
        Ok(list)
    }

    /// The best items that are not in the history, whatever is hidden or was asked for.
    fn best_new(&self, scorer: &Personal, count: usize, scan_limit: Option<usize>) -> Result<Vec<Scored>, QueryError> {
        let options = ListOptions { scan_limit, ..ListOptions::default() };
        let seen = Seen::new(scorer.profile.items());
        let nothing_hidden = ItemBits::new();
        let gave_up = Cell::new(false);
        let best = stages::retrieve(
            &self.model,
            scorer,
            &Eligible::new(&seen, &nothing_hidden, &options, None, &gave_up),
            Best::new(count, Boosts::NONE),
        );
        if gave_up.get() { Err(QueryError::PastScanLimit) } else { Ok(best.into_list()) }
    }

    fn describer<'a>(&'a self, scorer: &'a Personal, best: &[Scored]) -> Describer<'a> {
        let facts = self.indexes.facts.get_or_init(|| ItemFacts::new(&self.indexes.trained));
        Describer::new(scorer, facts, best.first().map_or(1.0, |best| best.score))
    }

    /// What a ranker would be given: the best `count` new items, and if asked for, the likeliest of the person's own.
    /// `None` for someone who gets the popular list.
    pub fn pools(&self, profile: &Profile, count: usize, with_own: bool) -> Option<[Pool; 2]> {
        let scorer = Personal::new(&self.indexes.personal, Some(profile).filter(|profile| profile.has_taste())?);
        let best = self.best_new(&scorer, count, None).ok()?;
        let describer = self.describer(&scorer, &best);
        Some([describer.new_items(best), if with_own { describer.own_items().0 } else { Pool::default() }])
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
        let scope = profile.scope(options).without_cart(&cart);
        let model = &self.model;
        let trained = &self.indexes.trained;
        let (index, source) = match kind {
            Similarity::Content => (self.content(None)?, Source::Content),
            Similarity::Together if model.settings.imported.is_some_and(|it| !it.has_histories) => {
                return Err(QueryError::Imported { asked: "the kind `together`", lacking: Lacking::Histories });
            }
            _ if cart.is_empty() => return self.popular_in(&scope),
            Similarity::Taste => (self.taste(), Source::History),
            Similarity::Together => {
                let settings = model.settings.together;
                let (groups, association) = built(&self.indexes.together, || {
                    let groups = Cooccurrence::for_together(trained);
                    let association = Association::new(&groups, settings);
                    (groups, association)
                });
                let scorer = association.of_cart(&cart, |item| groups.shared_with(item, settings.support));
                return self.list(&scorer, &scope, Source::History);
            }
        };
        match Cosine::of_cart(model, index, &cart) {
            Some(scorer) => self.list(&scorer, &scope, source),
            None => self.popular_in(&scope),
        }
    }

    /// The items whose embeddings in one space are nearest to `vector`, leaning towards the person's taste.
    pub fn search(
        &self,
        space: usize,
        vector: &[f32],
        profile: &Profile,
        options: &ListOptions,
    ) -> Result<List, QueryError> {
        let named = &self.embeddings()?.spaces[space];
        let index = self.content(Some(space))?;
        let mut direction = zeros(named.width);
        named.write(vector, &mut direction).map_err(QueryError::Vector)?;
        if norm(&direction) == 0.0 {
            return Err(QueryError::NoDirection);
        }
        let taste = profile.has_taste().then(|| profile.factors().0);
        self.list(&Cosine::of_query(&self.model, index, direction, taste), &profile.scope(options), Source::Content)
    }

    /// The popular list, whatever the person's taste.
    pub fn popular(&self, profile: &Profile, options: &ListOptions) -> Result<List, QueryError> {
        self.popular_in(&profile.scope(options))
    }

    /// Fails where a list with these options would, without ranking one.
    pub fn check(&self, options: &ListOptions) -> Result<(), QueryError> {
        self.popular(&self.profile(None, Vec::new()), options).map(drop)
    }

    /// How much a person's taste favours the best of `items` that their lists may hold. `None` if they may hold none.
    /// It is the main term of that item's score, at a fraction of the cost.
    pub fn taste_for(&self, profile: &Profile, items: &[Item], options: &ListOptions) -> Option<f32> {
        let scope = Some(profile).filter(|profile| profile.has_taste())?.scope(options);
        let is_allowed = |item: &&Item| {
            scope.left_out.binary_search(&item.0).is_err()
                && scope.only.as_ref().is_none_or(|only| only.contains(**item))
        };
        let taste = |&item: &Item| {
            let (factors, bias) = profile.factors();
            let product = dot(factors, self.model.lifted_factors(item));
            product.min(product * self.model.trend[item.row()]) + bias + self.model.item_bias(item)
        };
        items.iter().filter(is_allowed).map(taste).reduce(f32::max)
    }

    /// An upper bound on the bytes that a list reads, for requests simple enough to have one.
    pub fn work_bound(&self, subject: Subject, options: &ListOptions) -> Option<usize> {
        let ListOptions { count, offset, exclude, candidates: None, explain: 0, .. } = options else {
            return None;
        };
        // Under a limit on the scan, a condition is looked up and never evaluated.
        let has_conditions = options.filter.is_some() || !options.boosts.is_empty();
        if options.only_seen
            || has_conditions && options.scan_limit.is_none()
            || options.diversity > 0.0
            || !options.max_per.is_empty()
            || self.indexes.by_popularity.get().is_none()
        {
            return None;
        }
        let stored = |user: Option<User>| user.map_or(0, |user| self.model.histories.of(user).len());
        let row = size_of::<Block>() * self.model.factors.items.factors.blocks_per_row();
        let links = self.model.settings.neighbours.map_or(0, |blend| 16 * blend.links.count)
            + self.model.content_boost().map_or(0, |_| MOST_LINKS_OF_ANCHOR * row);
        let subject = match subject {
            Subject::Person { user, events: 0 } => stored(user) * (16 + links),
            Subject::Person { .. } if self.model.settings.objective.nonnegative => return None,
            Subject::Person { user, events } => {
                (stored(user) + events) * (most_steps(row / size_of::<Block>() + 1) * row + links)
            }
            Subject::Cart { user, items, kind: Similarity::Taste } if self.has_taste_index() => {
                16 * stored(user) + items * row
            }
            Subject::Popular { user, events } => 16 * (stored(user) + events),
            Subject::Cart { .. } => return None,
        };
        Some(
            self.indexes.personal.bytes().min(options.scan_limit.unwrap_or(usize::MAX))
                + subject
                + self.model.settings.ranker.as_ref().map_or(0, |_| RANKER_BYTES)
                + self.model.fresh.len() * 16 * row
                + count.saturating_add(*offset).min(1 << 20) * 16 * row
                + options.filter.as_ref().map_or(0, |_| self.model.items.len() / SHORTLIST_RATIO * row)
                + options.pins.len() * 16 * row
                + 16 * exclude.len(),
        )
    }
}

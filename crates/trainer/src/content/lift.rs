//! Gives items with few users their mapped factors and links, and enough of a boost to be seen.
//!
//! Mapped factors are blurred, so their item scores under a known item that is no better. Left at that, no new item would ever be
//! shown, and so none would get the events that prove it.

use std::sync::Arc;

use alsike_engine::content::{Content, ContentBoost, ContentMap, ContentScale, MOST_LINKS_OF_ANCHOR, TASK_ROWS};
use alsike_engine::ids::{Item, User};
use alsike_engine::model::{Model, Side};
use alsike_engine::recommender::{ListOptions, Recommender};
use alsike_engine::settings::{ContentSettings, Settings};
use alsike_engine::simd::{add_scaled, norm};
use alsike_engine::sparse::{CsrIndices, Sparse};
use alsike_engine::top::{Scored, best_of};
use rayon::prelude::*;

use super::widen::{Widened, share, with_items};

/// Items with no events may fill this much of their share of the catalogue in the lists, within these bounds.
const FAIR_SHARE: f64 = 1.0 / 3.0;
const FAIR_BOUNDS: (f64, f64) = (0.005, 0.1);
const EXPOSURE_USERS: usize = 1000;
const EXPOSURE_LENGTH: usize = 20;
/// With fewer known items than this, new ones fill the lists whatever their boost.
const LEAST_KNOWN_ITEMS: usize = 100;
/// The boost is searched down to this share of where it starts.
const LEAST_BOOST: f32 = 1.0 / 256.0;
const HALVINGS: usize = 8;

/// From anchors to the items that content has a share in, before any multiplier.
pub(super) fn links(widened: &Widened, rare_users: f32) -> Sparse {
    let Widened { embeddings, anchors, users, .. } = widened;
    let mut by_anchor: Vec<Vec<Scored>> = vec![Vec::new(); users.len()];
    for wave in widened.thin_items(rare_users).chunks(64 * TASK_ROWS) {
        let links: Vec<_> = wave
            .par_chunks(TASK_ROWS)
            .flat_map_iter(|items| anchors.links(items, &embeddings.directions(items)))
            .collect();
        for (&item, links) in wave.iter().zip(links) {
            links.iter().for_each(|link| by_anchor[link.item.row()].push(Scored { item, ..*link }));
        }
    }
    let mut pattern = CsrIndices::default();
    let mut values = Vec::new();
    for links in by_anchor {
        let mut kept = if links.len() > MOST_LINKS_OF_ANCHOR {
            best_of(links.into_iter(), MOST_LINKS_OF_ANCHOR, |_| true)
        } else {
            links
        };
        kept.sort_unstable_by_key(|link| link.item);
        pattern.push_row(kept.iter().map(|link| link.item.0));
        values.extend(kept.iter().map(|link| link.score));
    }
    Sparse { pattern: Arc::new(pattern), values }
}

/// A model whose items with no events have their mapped factors.
pub(super) struct Mapped<'a> {
    widened: &'a Widened,
    model: Model,
    map: Arc<ContentMap>,
    /// Tasks of thin items, with what the map gives for them.
    cold_starts: Vec<(Vec<Item>, Side)>,
}

impl<'a> Mapped<'a> {
    pub fn new(widened: &'a Widened, map: ContentMap, rare_users: f32) -> Self {
        let Widened { model, embeddings, users, .. } = widened;
        let cold_start =
            |items: &[Item]| (items.to_vec(), map.apply(&embeddings.directions(items), &model.settings.objective));
        let cold_starts: Vec<_> = widened.thin_items(rare_users).par_chunks(TASK_ROWS).map(cold_start).collect();
        let Side { factors, biases } = &model.factors.items;
        let mut items = Side { factors: factors.clone(), biases: biases.clone() };
        for (task, side) in &cold_starts {
            // An imported item may have factors and no events.
            let is_new = |item: &Item| users[item.row()] == 0 && norm(factors.row(item.row())) == 0.0;
            for (at, item) in task.iter().enumerate().filter(|(_, item)| is_new(item)) {
                items.factors.row_mut(item.row()).copy_from_slice(side.factors.row(at));
                items.biases.get_mut(item.row()).into_iter().for_each(|bias| *bias = side.bias(at));
            }
        }
        let model = Model { factors: with_items(&model.factors, items), ..model.clone() };
        Self { widened, model, map: Arc::new(map), cold_starts }
    }

    fn with(&self, settings: ContentSettings, boost: f32, lift: Option<ContentBoost>) -> Model {
        let Widened { embeddings, users, anchors, scale, .. } = self.widened;
        let content = Content {
            embeddings: embeddings.clone(),
            users: users.clone(),
            map: self.map.clone(),
            anchors: anchors.clone(),
            lift: lift.map(Arc::new),
            scale: ContentScale { boost, ..*scale },
        };
        let settings = Settings { content: Some(settings), ..self.model.settings.clone() };
        Model { settings, content: Some(Arc::new(content)), ..self.model.clone() }
    }

    pub fn unlifted(&self, settings: ContentSettings) -> Model {
        self.with(settings, 1.0, None)
    }

    pub fn lifted(&self, links: &Sparse, settings: ContentSettings, boost: f32) -> Model {
        let weight = |item: usize| boost * share(self.widened.users[item], settings.rare_users);
        let own = &self.widened.model.factors.items.factors;
        let mut factors = own.clone();
        for (task, side) in &self.cold_starts {
            for (at, item) in task.iter().enumerate() {
                add_scaled(factors.row_mut(item.row()), weight(item.row()), side.factors.row(at));
            }
        }
        let entries = links.pattern.columns.iter().zip(&links.values);
        let values = entries.map(|(&item, value)| value * settings.link_weight * weight(item as usize)).collect();
        self.with(
            settings,
            boost,
            Some(ContentBoost { factors, links: Sparse { pattern: links.pattern.clone(), values } }),
        )
    }
}

/// Whether items with no events fill no more than their fair share of the lists.
fn is_fair(model: &Model) -> bool {
    let known = (0..model.items.len() as u32).filter(|&item| model.has_events(Item(item))).count();
    if known < LEAST_KNOWN_ITEMS || known == model.items.len() {
        return true;
    }
    let recommender = Recommender::new(model.clone());
    let options = ListOptions::top(EXPOSURE_LENGTH);
    let users = (0..model.users.len() as u32).into_par_iter().step_by(model.users.len().div_ceil(EXPOSURE_USERS));
    let list = |user| recommender.recommend(&recommender.profile(Some(User(user)), Vec::new()), &options);
    let listed: Vec<Scored> =
        users.flat_map_iter(|user| list(user).expect("the length is within the limits").items).collect();
    let fair = (FAIR_SHARE * (1.0 - known as f64 / model.items.len() as f64)).clamp(FAIR_BOUNDS.0, FAIR_BOUNDS.1);
    listed.iter().filter(|it| !model.has_events(it.item)).count() as f64 <= fair * listed.len() as f64
}

/// The model with the largest boost up to `most` that is fair to known items.
pub(super) fn within_fair_share(most: f32, lifted: impl Fn(f32) -> Model) -> Model {
    if let Some(model) = Some(lifted(most)).filter(is_fair) {
        return model;
    }
    let mut low = most * LEAST_BOOST;
    let mut high = most;
    for _ in 0..HALVINGS {
        let middle = (low * high).sqrt();
        *(if is_fair(&lifted(middle)) { &mut low } else { &mut high }) = middle;
    }
    lifted(low)
}

//! Makes room in a model for the items that have an embedding and no events.

use std::sync::Arc;

use alsike_engine::content::{Anchors, ContentScale, Embeddings, users_by_item};
use alsike_engine::histories::Histories;
use alsike_engine::ids::{Item, User};
use alsike_engine::matrix::Matrix;
use alsike_engine::model::{Factors, Model, Side};
use alsike_engine::sequence::Sequence;
use alsike_engine::solver::Gram;
use alsike_engine::sparse::{CsrIndices, Sparse};
use ndarray::Axis;

use crate::assemble::TrainingSet;
use crate::split::hash;

/// Each item with few users is compared with every anchor, in about this many operations in all.
const ANCHOR_WORK: usize = 1_000_000_000_000;
const ANCHORS: std::ops::RangeInclusive<usize> = 1024..=20_000;
const SPREAD_SAMPLE: usize = 4096;
/// Content's share of an item is dropped under this.
const LEAST_SHARE: f32 = 0.1;

pub(super) struct Widened {
    /// Items with no events have zeros for factors.
    pub model: Model,
    pub embeddings: Arc<Embeddings>,
    pub users: Arc<[u32]>,
    pub anchors: Arc<Anchors>,
    pub scale: ContentScale,
}

/// How much of an item's mapped factors and links count.
pub(super) fn share(users: u32, rare_users: f32) -> f32 {
    Some(if users == 0 { 1.0 } else { rare_users / (rare_users + users as f32) })
        .filter(|&it| it >= LEAST_SHARE)
        .unwrap_or(0.0)
}

impl Widened {
    pub fn new(model: Model, embeddings: Arc<Embeddings>, rare_users: f32) -> Self {
        let new_trend = TrainingSet::of(&model).trend(&model.settings).1;
        let fitted_items = model.items.len();
        let model = renumbered(model, &embeddings, new_trend);
        let users = users_by_item(&model.histories, model.items.len());
        let sample = drawn(&embeddings, model.settings.seed, SPREAD_SAMPLE, |_| true);
        // The mean cosine of unit vectors is the squared length of their mean.
        let mean = embeddings.directions(&sample).view().mean_axis(Axis(0));
        let spread = mean.map_or(1.0, |mean| 1.0 - mean.dot(&mean)).max(1e-3);
        let thin = users.iter().filter(|&&users| share(users, rare_users) > 0.0).count();
        let anchors =
            (ANCHOR_WORK / (2 * embeddings.rows.width() * thin.max(1))).clamp(*ANCHORS.start(), *ANCHORS.end());
        Self {
            anchors: Arc::new(Anchors::new(&embeddings, &users, anchors, spread)),
            scale: ContentScale { spread, fitted_items, anchors, boost: 1.0, new_trend },
            model,
            embeddings,
            users,
        }
    }

    /// A plain score is the dot product of the saved factors, and an explicit one a rating, so neither is lifted.
    pub fn is_lifted(&self) -> bool {
        !self.model.weighting().is_raw()
    }

    /// The items that content has a share in.
    pub fn thin_items(&self, rare_users: f32) -> Vec<Item> {
        let rare_users = if self.is_lifted() { rare_users } else { 0.0 };
        let items = (0..self.users.len() as u32).map(Item);
        items.filter(|&item| share(self.users[item.row()], rare_users) > 0.0 && self.embeddings.has(item)).collect()
    }
}

/// Up to `count` of the allowed items that have an embedding, in a random order.
pub(super) fn drawn(embeddings: &Embeddings, seed: u64, count: usize, allows: impl Fn(Item) -> bool) -> Vec<Item> {
    let mut items: Vec<Item> = (0..embeddings.items.len() as u32).map(Item).filter(|&item| allows(item)).collect();
    items.sort_by_cached_key(|item| hash(seed, item.row(), 3));
    items.into_iter().filter(|&item| embeddings.has(item)).take(count).collect()
}

/// A copy of `factors` with other item factors.
pub(super) fn with_items(factors: &Factors, items: Side) -> Arc<Factors> {
    let users = &factors.users;
    let width = items.factors.width();
    let copy = users.factors.clone();
    let item_gram = Gram::new(Matrix::from_fn(width, width, |row, column| factors.item_gram.get(row, column)));
    Arc::new(Factors { users: Side { factors: copy, biases: users.biases.clone() }, items, item_gram })
}

fn renumbered(model: Model, embeddings: &Embeddings, new_trend: f32) -> Model {
    if embeddings.items.iter().eq(model.items.iter()) {
        return model;
    }
    let old_rows: Vec<Option<usize>> = embeddings.items.iter().map(|id| model.find_item(id).map(Item::row)).collect();
    let new_rows: Vec<u32> =
        model.items.iter().map(|id| embeddings.items.find(id).expect("they include the model's")).collect();
    let widened = |values: &[f32], absent: f32| {
        old_rows.iter().map(|old| old.map_or(absent, |row| values[row])).collect::<Vec<_>>()
    };

    let Side { factors, biases } = &model.factors.items;
    let items = Side {
        factors: Matrix::gathered(old_rows.len(), factors.width(), |row| old_rows[row].map(|old| factors.row(old))),
        biases: if biases.is_empty() { Vec::new() } else { widened(biases, 0.0) },
    };
    let users = (0..model.users.len() as u32).map(|user| Some((0, User(user))));
    let histories = Histories::gathered(&[&model.histories], users, |item| Some(new_rows[item as usize]));
    let in_new_rows =
        |old: &Matrix| Matrix::gathered(old_rows.len(), old.width(), |row| old_rows[row].map(|it| old.row(it)));
    let sequence = |old: &Sequence| Sequence {
        next: moved(&old.next, old_rows.iter().copied(), &new_rows),
        soon: moved(&old.soon, old_rows.iter().copied(), &new_rows),
        sources: in_new_rows(&old.sources),
        targets: in_new_rows(&old.targets),
    };
    Model {
        items: embeddings.items.clone(),
        factors: with_items(&model.factors, items),
        histories: Arc::new(histories),
        popularity: widened(&model.popularity, 0.0).into(),
        trend: widened(&model.trend, new_trend).into(),
        neighbours: model
            .neighbours
            .as_deref()
            .map(|links| Arc::new(moved(links, old_rows.iter().copied(), &new_rows))),
        sequence: model.sequence.as_deref().map(|it| Arc::new(sequence(it))),
        ..model
    }
}

/// These rows of `matrix` with their columns renumbered.
fn moved(matrix: &Sparse, rows: impl Iterator<Item = Option<usize>>, new_columns: &[u32]) -> Sparse {
    let mut pattern = CsrIndices::default();
    let mut entries = Vec::with_capacity(matrix.values.len());
    let column = |&entry: &u32| new_columns[matrix.pattern.columns[entry as usize] as usize];
    for row in rows {
        let start = entries.len();
        entries.extend(row.into_iter().flat_map(|row| matrix.pattern.range(row)).map(|entry| entry as u32));
        // One id that is not a number changes the order of all.
        entries[start..].sort_unstable_by_key(column);
        pattern.push_row(entries[start..].iter().map(column));
    }
    let values = entries.iter().map(|&entry| matrix.values[entry as usize]).collect();
    Sparse { pattern: Arc::new(pattern), values }
}

//! What a model knows of items from their embeddings.
//!
//! An item with few users or none is ranked by its own factors plus
//!
//! ```text
//! boost · share · (mapped factors, and link_weight · links from the known items nearest to it)
//! share = rare_users / (rare_users + the item's users), or 1 with none
//! ```

mod anchors;
mod embeddings;
mod fresh;
mod map;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use anchors::Anchors;
pub(crate) use embeddings::is_present;
pub use embeddings::{Embeddings, Space, VectorError};
pub use fresh::FreshItems;
pub(crate) use fresh::{ColdStartFactors, Fresh};
pub use map::{ContentMap, kernel};

use crate::histories::Histories;
use crate::matrix::Matrix;
use crate::sparse::Sparse;

pub const MAX_EMBEDDING_WIDTH: usize = 16_384;
/// Rows that one task maps, so that their kernel stays in the cache.
pub const TASK_ROWS: usize = 256;
/// An anchor keeps only its strongest links, which bounds the work of a request.
pub const MOST_LINKS_OF_ANCHOR: usize = 256;

/// What training measured, and a new item needs in order to be treated like those it saw.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct ContentScale {
    /// The mean of `1 - cosine` between items. Distances are in this unit, so that settings suit any encoder.
    pub spread: f32,
    /// How many items have events.
    pub fitted_items: usize,
    /// How many of the items with the most users may link to others.
    pub anchors: usize,
    /// The boost that was applied, which the settings bound.
    pub boost: f32,
    /// The trend of an item with no events.
    pub new_trend: f32,
}

/// The parts of the score that the solver's factors lack. Plain and explicit models have none.
pub struct ContentBoost {
    /// Each item's factors with its share of the mapped ones.
    pub factors: Matrix,
    /// From anchors to items with few users, with every multiplier but trend applied.
    pub links: Sparse,
}

#[derive(Clone)]
pub struct Content {
    pub embeddings: Arc<Embeddings>,
    /// How many users each item has.
    pub users: Arc<[u32]>,
    pub map: Arc<ContentMap>,
    pub anchors: Arc<Anchors>,
    pub lift: Option<Arc<ContentBoost>>,
    pub scale: ContentScale,
}

pub fn users_by_item(histories: &Histories, items: usize) -> Arc<[u32]> {
    let mut users = vec![0; items];
    histories.totals.pattern.columns.iter().for_each(|&item| users[item as usize] += 1);
    users.into()
}

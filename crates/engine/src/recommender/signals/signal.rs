//! What every signal offers.

use super::links::LinkSums;
use crate::ids::Item;
use crate::matrix::{Block, floats, floats_mut};
use crate::model::Model;
use crate::recommender::profile::Profile;

/// One term of a personal score. So that a scan can skip items and still be exact, the term is either at most a dot
/// product, which the two `write` methods describe, or a sum of [links](Self::links).
pub(super) trait Signal<'a>: Sized {
    /// `None` if the model does not have this signal.
    fn new(profile: &'a Profile<'a>) -> Option<Self>;

    /// A signal with a learned weight adds nothing until it is told what the person's best items score by taste.
    fn scale_to(&mut self, _best_taste: f32) {}

    fn score(&self, item: Item) -> f32;

    /// What the ranker is told. For a signal with a learned weight, it starts with what that weight multiplies.
    #[inline]
    fn describe(&self, item: Item) -> [f32; 2] {
        [self.score(item), 0.0]
    }

    /// Adds each history item's part of the score to its place in `shares`.
    fn explain(&self, _item: Item, _shares: &mut [f32]) {}

    /// What every item gets on top of its score.
    fn constant(&self) -> f32 {
        0.0
    }

    /// Writes as many coordinates as `write_query` does for any person.
    fn write_item(_model: &Model, _item: Item, _out: &mut Coordinates) {}

    fn write_query(&self, _out: &mut Coordinates) {}

    fn links(&self) -> Option<&LinkSums<'a>> {
        None
    }
}

/// A vector that signals fill one after another. What does not fit is only counted.
pub(super) struct Coordinates<'a> {
    values: &'a mut [f32],
    len: usize,
}

impl<'a> Coordinates<'a> {
    pub fn new(vector: &'a mut [Block]) -> Self {
        Self { values: floats_mut(vector), len: 0 }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub fn push(&mut self, value: f32) {
        self.values.get_mut(self.len).into_iter().for_each(|slot| *slot = value);
        self.len += 1;
    }

    #[inline]
    pub fn push_scaled(&mut self, scale: f32, vector: &[Block], width: usize) {
        let slots = self.values.get_mut(self.len..).unwrap_or_default();
        slots.iter_mut().zip(&floats(vector)[..width]).for_each(|(slot, value)| *slot = scale * value);
        self.len += width;
    }
}

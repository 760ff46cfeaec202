//! Links from known items to a new one that looks like them. Factors blur what these keep: who bought the same mug in blue.

use super::embeddings::Embeddings;
use crate::ids::Item;
use crate::matrix::Matrix;
use crate::top::{Scored, best_of};

const LINKS: usize = 20;
/// A link weighs `exp(-SHARPNESS · distance)`, as a share of all the item's links plus `FAINT`.
const SHARPNESS: f32 = 7.5;
/// So that an item that is like no other gets weak links.
const FAINT: f32 = 0.01;

/// The items with the most users, among those with an embedding.
pub struct Anchors {
    items: Vec<Item>,
    directions: Matrix,
    spread: f32,
}

impl Anchors {
    pub fn new(embeddings: &Embeddings, users: &[u32], count: usize, spread: f32) -> Self {
        let known = users.iter().zip(0..).map(|(&users, row)| Scored { item: Item(row), score: users as f32 });
        let best = best_of(known.filter(|it| it.score > 0.0), count, |item| embeddings.has(item));
        let items: Vec<Item> = best.iter().map(|it| it.item).collect();
        Self { directions: embeddings.directions(&items), items, spread }
    }

    /// The nearest anchors of each of `items`, other than itself, with their weights.
    pub fn links(&self, items: &[Item], directions: &Matrix) -> Vec<Vec<Scored>> {
        let cosines = directions.view().dot(&self.directions.view().t());
        let links = |(&own, cosines): (&Item, ndarray::ArrayView1<f32>)| {
            let all = self.items.iter().zip(cosines).map(|(&item, &score)| Scored { item, score });
            let mut links = best_of(all, LINKS, |item| item != own);
            links
                .iter_mut()
                .for_each(|link| link.score = (SHARPNESS * (link.score.min(1.0) - 1.0) / self.spread).exp());
            let total = links.iter().map(|link| link.score).sum::<f32>() + FAINT;
            links.iter_mut().for_each(|link| link.score /= total);
            links
        };
        items.iter().zip(cosines.outer_iter()).map(links).collect()
    }
}

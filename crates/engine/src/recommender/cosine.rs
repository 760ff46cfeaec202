//! Items by their cosine with a direction: that of an item, of a cart or of a search. A cart scores the mean of its items.

use std::ops::Range;
use std::sync::OnceLock;

use super::boosts::{Best, Boosts};
use super::eligible::{Eligible, Seen};
use super::query::ListOptions;
use super::stages::Scorer;
use crate::ids::Item;
use crate::index::{Index, Visitor};
use crate::matrix::{BLOCK, Block, zeros};
use crate::model::Model;
use crate::simd::{add_scaled, dot, inverse_norm, norm};
use crate::sparse::CsrIndices;

/// How many of each item's nearest are listed ahead, and the most that listing them may read: about two seconds.
const NEAREST: usize = 64;
const MOST_NEAREST_BYTES: usize = 100 << 30;
/// A person's taste moves a score by up to this many standard deviations of the query's cosines.
const LEAN: f32 = 1.5;
/// The deviation of a query's cosines is measured on this many items.
const LEAN_SAMPLE: usize = 256;

/// Which vector of each item is compared.
#[derive(Clone)]
pub(super) enum Vectors {
    Factors,
    /// These blocks of its embeddings.
    Embeddings(Range<usize>),
}

impl Vectors {
    #[inline]
    fn of<'a>(&self, model: &'a Model, item: Item) -> &'a [Block] {
        match self {
            Self::Factors => model.item_factors(item),
            Self::Embeddings(blocks) => &model.embedding(item)[blocks.clone()],
        }
    }

    fn width(&self, model: &Model) -> usize {
        if let Self::Embeddings(blocks) = self { blocks.len() * BLOCK } else { model.settings.factors }
    }
}

/// The trained items' vectors, scaled to length 1.
pub(super) struct CosineIndex {
    vectors: Vectors,
    index: Index,
    inverse_norms: Vec<f32>,
    /// The start of each item's own ranking. With all norms equal a scan can skip nothing, so this is worth having.
    nearest: OnceLock<CsrIndices>,
}

impl CosineIndex {
    pub fn new(trained: &Model, vectors: Vectors) -> Self {
        let items = (0..trained.items.len() as u32).map(Item);
        let inverse_norms: Vec<f32> = items.map(|item| inverse_norm(vectors.of(trained, item))).collect();
        let index = Index::new(inverse_norms.len(), vectors.width(trained), |item, out| {
            add_scaled(out, inverse_norms[item.row()], vectors.of(trained, item));
        });
        Self { vectors, index, inverse_norms, nearest: OnceLock::new() }
    }

    /// Does nothing for a catalogue that is too large. Takes one thread, since requests are being served meanwhile.
    pub fn list_nearest(&self, trained: &Model) {
        if trained.items.len().saturating_mul(self.index.bytes()) > MOST_NEAREST_BYTES {
            return;
        }
        self.nearest.get_or_init(|| {
            let mut nearest = CsrIndices::default();
            let options = ListOptions::default();
            let none = Default::default();
            for item in 0..trained.items.len() as u32 {
                let mut top = Best::new(NEAREST, Boosts::NONE);
                if let Some(scorer) = Cosine::of_cart(trained, self, &[Item(item)]) {
                    scorer.offer(&Eligible::new(&Seen::new(&[]), &none, &options, None, &Default::default()), &mut top);
                }
                nearest.push_row(top.into_list().iter().map(|scored| scored.item.0));
            }
            nearest
        });
    }

    #[inline]
    fn inverse_norm(&self, model: &Model, item: Item) -> f32 {
        match model.fresh.get(item) {
            Some(_) => inverse_norm(self.vectors.of(model, item)),
            None => self.inverse_norms[item.row()],
        }
    }
}

pub(super) struct Cosine<'a> {
    model: &'a Model,
    index: &'a CosineIndex,
    direction: Vec<Block>,
    /// The start of the ranking, if it is known.
    leaders: &'a [u32],
    /// A person's factors, at the length of the most that they may add to a score.
    lean: Option<Vec<Block>>,
}

impl<'a> Cosine<'a> {
    /// `None` if none of the cart's items has a direction.
    pub fn of_cart(model: &'a Model, index: &'a CosineIndex, cart: &[Item]) -> Option<Self> {
        let mut direction = zeros(index.vectors.width(model));
        for &item in cart {
            add_scaled(
                &mut direction,
                index.inverse_norm(model, item) / cart.len() as f32,
                index.vectors.of(model, item),
            );
        }
        let leaders = match (cart, index.nearest.get()) {
            ([only], Some(nearest)) if model.fresh.get(*only).is_none() => nearest.row(only.row()),
            _ => &[],
        };
        (norm(&direction) > 0.0).then_some(Self { model, index, direction, leaders, lean: None })
    }

    /// `direction` is of length 1.
    pub fn of_query(model: &'a Model, index: &'a CosineIndex, direction: Vec<Block>, taste: Option<&[Block]>) -> Self {
        let plain = Self { model, index, direction, leaders: &[], lean: None };
        let Some(taste) = taste else { return plain };
        // Encoders differ tenfold in how far their cosines spread, and taste should count the same under each.
        let items = index.inverse_norms.len();
        let sample = (0..items as u32).step_by(items.div_ceil(LEAN_SAMPLE)).filter_map(|item| plain.score(Item(item)));
        let sample = ndarray::Array1::from_iter(sample);
        let mut lean = zeros(model.settings.factors);
        add_scaled(
            &mut lean,
            if sample.is_empty() { 0.0 } else { LEAN * sample.std(0.0) * inverse_norm(taste) },
            taste,
        );
        Self { lean: Some(lean), ..plain }
    }
}

struct CosineVisitor<'a, 'b> {
    scorer: &'a Cosine<'a>,
    eligible: &'a Eligible<'a>,
    top: &'a mut Best<'b>,
    /// The most that taste may add.
    headroom: f32,
}

impl Visitor for CosineVisitor<'_, '_> {
    fn floor(&self) -> f32 {
        self.top.floor() - self.headroom
    }

    fn visit(&mut self, item: Item, bound: f32) {
        if self.top.admits(item, bound + self.headroom)
            && self.eligible.allows(item)
            && let Some(score) = self.scorer.score(item)
        {
            self.top.offer(item, score);
        }
    }
}

impl Scorer for Cosine<'_> {
    /// An item with no embedding is like no other, and is left out.
    #[inline]
    fn score(&self, item: Item) -> Option<f32> {
        let Self { model, index, .. } = self;
        let inverse = self.index.inverse_norm(self.model, item);
        let cosine = (dot(&self.direction, index.vectors.of(model, item)) * inverse).clamp(-1.0, 1.0);
        let leaning = |lean: &Vec<Block>| dot(lean, model.item_factors(item)) * inverse_norm(model.item_factors(item));
        (inverse > 0.0 || matches!(index.vectors, Vectors::Factors))
            .then(|| cosine + self.lean.as_ref().map_or(0.0, leaning))
    }

    fn offer(&self, eligible: &Eligible, top: &mut Best) {
        let leaders = self.leaders.iter().map(|&item| Item(item)).filter(|&item| eligible.allows(item));
        let leaders: Vec<Item> = leaders.take(top.capacity()).collect();
        let headroom = self.lean.as_ref().map_or(0.0, |lean| norm(lean) * 1.001);
        let is_listed = leaders.len() == top.enough();
        let mut visitor = CosineVisitor { scorer: self, eligible, top, headroom };
        match is_listed {
            true => leaders.into_iter().for_each(|item| visitor.visit(item, f32::INFINITY)),
            false => eligible.scan(&self.index.index, &self.direction, &mut visitor),
        }
    }
}

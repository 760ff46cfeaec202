//! Items like an item, or like a cart. A cart's score is the mean of its items' scores.

use std::sync::OnceLock;

use super::{Eligible, ListOptions, Scorer};
use crate::ids::Item;
use crate::index::{Index, Visitor};
use crate::matrix::{Block, Matrix, zeros};
use crate::model::Model;
use crate::neighbours::{Tally, Walks};
use crate::simd::{add_scaled, dot, norm};
use crate::sparse::Pattern;
use crate::top::{Scored, TopN};

/// Zero for a row with no direction, whose cosine with anything is then zero.
pub(super) fn inverse_norm(row: &[Block]) -> f32 {
    Some(1.0 / norm(row)).filter(|inverse| inverse.is_finite()).unwrap_or(0.0)
}

/// How many of each item's nearest are listed ahead, and the most that listing them may read: about two seconds.
const NEAREST: usize = 64;
const MOST_NEAREST_BYTES: usize = 100 << 30;

/// The item factors, scaled to length 1.
pub(super) struct TasteIndex {
    index: Index,
    inverse_norms: Vec<f32>,
    /// The start of each item's own ranking. With all norms equal a scan can skip nothing, so this is worth having.
    nearest: OnceLock<Pattern>,
}

impl TasteIndex {
    pub fn new(model: &Model) -> Self {
        let factors = &model.factors.items.factors;
        let inverse_norms: Vec<f32> = (0..factors.rows()).map(|row| inverse_norm(factors.row(row))).collect();
        let index = Index::new(factors.rows(), factors.width(), |item, out| {
            add_scaled(out, inverse_norms[item.row()], factors.row(item.row()));
        });
        Self { index, inverse_norms, nearest: OnceLock::new() }
    }

    /// Does nothing for a catalogue that is too large. Takes one thread, since requests are being served meanwhile.
    pub fn list_nearest(&self, model: &Model) {
        if model.items.len().saturating_mul(self.index.bytes()) > MOST_NEAREST_BYTES {
            return;
        }
        self.nearest.get_or_init(|| {
            let (mut nearest, options, hidden) = (Pattern::default(), ListOptions::default(), Default::default());
            for item in 0..model.items.len() as u32 {
                let mut top = TopN::new(NEAREST);
                if let Some(scorer) = Taste::new(model, self, &[Item(item)]) {
                    scorer.offer(&Eligible::new(&[], &hidden, &options, None), &mut top);
                }
                nearest.push_row(top.into_list().iter().map(|scored| scored.item.0));
            }
            nearest
        });
    }
}

pub(super) struct Taste<'a> {
    factors: &'a Matrix,
    taste: &'a TasteIndex,
    direction: Vec<Block>,
    /// The start of the ranking, if it is known.
    leaders: &'a [u32],
}

impl<'a> Taste<'a> {
    /// `None` if nobody liked any of the cart's items.
    pub fn new(model: &'a Model, taste: &'a TasteIndex, cart: &[Item]) -> Option<Self> {
        let factors = &model.factors.items.factors;
        let mut direction = zeros(factors.width());
        for item in cart {
            add_scaled(&mut direction, taste.inverse_norms[item.row()] / cart.len() as f32, factors.row(item.row()));
        }
        let leaders = match (cart, taste.nearest.get()) {
            ([only], Some(nearest)) => nearest.row(only.row()),
            _ => &[],
        };
        (norm(&direction) > 0.0).then_some(Self { factors, taste, direction, leaders })
    }

    #[inline]
    fn score(&self, item: Item) -> f32 {
        (dot(&self.direction, self.factors.row(item.row())) * self.taste.inverse_norms[item.row()]).clamp(-1.0, 1.0)
    }
}

struct TasteVisitor<'a> {
    scorer: &'a Taste<'a>,
    eligible: &'a Eligible<'a>,
    top: &'a mut TopN,
}

impl Visitor for TasteVisitor<'_> {
    fn floor(&self) -> f32 {
        self.top.floor()
    }

    fn visit(&mut self, item: Item, bound: f32) {
        if bound >= self.top.floor() && self.eligible.allows(item) {
            self.top.offer(item, self.scorer.score(item));
        }
    }
}

impl Scorer for Taste<'_> {
    fn offer(&self, eligible: &Eligible, top: &mut TopN) {
        let leaders = self.leaders.iter().map(|&item| Item(item)).filter(|&item| eligible.allows(item));
        let leaders: Vec<Item> = leaders.take(top.capacity()).collect();
        if leaders.len() == top.capacity() {
            return leaders.into_iter().for_each(|item| top.offer(item, self.score(item)));
        }
        eligible.scan(&self.taste.index, &self.direction, &mut TasteVisitor { scorer: self, eligible, top });
    }
}

/// The items that share a user with the cart, scored by `shared users / √(users of one · users of the other)`.
pub(super) struct Together(Vec<Scored>);

impl Together {
    pub fn new(model: &Model, walks: &Walks, cart: &[Item]) -> Self {
        let mut tally = Tally::new(model.items.len());
        for &item in cart {
            let weight = 1.0 / (walks.degree(item).sqrt() * cart.len() as f32);
            walks.spread(item, |_| weight, &mut tally);
        }
        let cosine = |link: Scored| Scored { score: (link.score / walks.degree(link.item).sqrt()).min(1.0), ..link };
        Self(tally.iter().map(cosine).collect())
    }
}

impl Scorer for Together {
    fn offer(&self, eligible: &Eligible, top: &mut TopN) {
        for link in &self.0 {
            if link.score >= top.floor() && eligible.allows(link.item) {
                top.offer(link.item, link.score);
            }
        }
    }
}

//! The parts of an item's score for a person:
//!
//! ```text
//! implicit: trend · ((1 - weight) · (x·y + content links) + weight · scale · RP3β votes)
//!           + best taste · (the weighted directed links and factors of what follows what)
//! explicit: mean + user bias + item bias + x·y
//! ```
//!
//! A new signal is a file that implements [`Signal`], and a line in the list below.

mod als;
mod biases;
mod content;
mod follows;
mod links;
mod neighbours;
mod signal;
mod transitions;
mod trend;

pub(super) use links::LinkSums;
use signal::{Coordinates, Signal};

use super::profile::Profile;
use crate::ids::Item;
use crate::index::Index;
use crate::matrix::{Block, zeros};
use crate::model::Model;

/// A struct and not a list of trait objects, so that every call is inlined into the scan.
macro_rules! signals {
    ($($name:ident: $signal:ty,)*) => {
        pub(super) struct Signals<'a> {
            $($name: Option<$signal>,)*
            /// About what the best new item scores by the signals that have no learned weight.
            pub best_taste: f32,
        }

        impl<'a> Signals<'a> {
            pub fn new(profile: &'a Profile<'a>) -> Self {
                let mut signals = Self { $($name: Signal::new(profile),)* best_taste: 1.0 };
                if profile.model.settings.sequence.is_some() {
                    signals.best_taste = signals.best_of_leaders();
                    $(signals.$name.iter_mut().for_each(|signal| signal.scale_to(signals.best_taste));)*
                }
                signals
            }

            /// Without the [constant](Self::constant).
            #[inline]
            pub fn score(&self, item: Item) -> f32 {
                0.0 $(+ self.$name.as_ref().map_or(0.0, |signal| signal.score(item)))*
            }

            pub fn constant(&self) -> f32 {
                0.0 $(+ self.$name.as_ref().map_or(0.0, Signal::constant))*
            }

            /// Each history item's share of the score.
            pub fn explain(&self, item: Item, shares: &mut [f32]) {
                $(self.$name.iter().for_each(|signal| signal.explain(item, shares));)*
            }

            #[inline]
            pub fn links(&self) -> impl Iterator<Item = &LinkSums<'a>> {
                [$(self.$name.as_ref().and_then(Signal::links)),*].into_iter().flatten()
            }

            fn write_item(model: &Model, item: Item, out: &mut Coordinates) {
                $(<$signal>::write_item(model, item, out);)*
            }

            fn write_query(&self, out: &mut Coordinates) {
                $(self.$name.iter().for_each(|signal| signal.write_query(out));)*
            }
        }
    };
}

signals! {
    neighbours: neighbours::NeighbourScores<'a>,
    content: content::ContentLinks<'a>,
    als: als::AlsTaste<'a>,
    biases: biases::Biases<'a>,
    after_last: follows::Follows<'a, 0>,
    after_few: follows::Follows<'a, 1>,
    soon_after_few: follows::Follows<'a, 2>,
    soon_after_many: follows::Follows<'a, 3>,
    transitions: transitions::Transitions<'a>,
}

/// How many numbers [`Signals::describe`] gives.
pub(super) const DESCRIBED: usize = 13;
/// The best taste is looked for among this many leaders of each signal, and taken to be at least the other.
const TASTED_LEADERS: usize = 8;
const LEAST_TASTE: f32 = 1e-3;

fn described<'a>(signal: &Option<impl Signal<'a>>, item: Item) -> [f32; 2] {
    signal.as_ref().map_or([0.0; 2], |signal| signal.describe(item))
}

impl Signals<'_> {
    fn best_of_leaders(&self) -> f32 {
        let leaders = self.links().flat_map(|links| links.leaders.iter().flatten().take(TASTED_LEADERS));
        leaders.map(|leader| self.score(leader.item)).fold(LEAST_TASTE, f32::max)
    }

    /// First the terms of the score, over the best taste and without their learned weights: taste, the four links and the
    /// two factors. Then what else the signals know.
    pub fn describe(&self, item: Item) -> [f32; DESCRIBED] {
        let [als, _] = described(&self.als, item);
        let [votes, _] = described(&self.neighbours, item);
        let [a, raw_a] = described(&self.after_last, item);
        let [b, raw_b] = described(&self.after_few, item);
        let [c, raw_c] = described(&self.soon_after_few, item);
        let [d, raw_d] = described(&self.soon_after_many, item);
        let [near, far] = described(&self.transitions, item);
        [(als + votes) / self.best_taste, a, b, c, d, near, far, als, votes, raw_a, raw_b, raw_c, raw_d]
    }

    fn width(model: &Model) -> usize {
        let mut nowhere = Coordinates::new(&mut []);
        Self::write_item(model, Item(0), &mut nowhere);
        nowhere.len()
    }

    /// Item vectors whose dot product with the [query](Self::query) bounds the score, links and constant aside.
    pub fn index(model: &Model) -> Index {
        Index::new(model.items.len(), Self::width(model), |item, out| {
            Self::write_item(model, item, &mut Coordinates::new(out));
        })
    }

    pub fn query(&self, index: &Index) -> Vec<Block> {
        let mut query = zeros(index.width());
        self.write_query(&mut Coordinates::new(&mut query));
        query
    }
}

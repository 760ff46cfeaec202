//! The parts of an item's score for a person:
//!
//! ```text
//! implicit: trend · ((1 - weight) · (x·y + content links) + weight · scale · RP3β votes)
//! explicit: mean + user bias + item bias + x·y
//! ```
//!
//! A new signal is a file that implements [`Signal`], and a line in the list below.

mod als;
mod biases;
mod content;
mod links;
mod neighbours;
mod signal;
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
        }

        impl<'a> Signals<'a> {
            pub fn new(profile: &'a Profile<'a>) -> Self {
                Self { $($name: Signal::new(profile),)* }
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
}

impl Signals<'_> {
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

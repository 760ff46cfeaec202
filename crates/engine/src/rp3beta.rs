//! RP3β (Paudel et al. 2016): links items by random walks through the users who liked both, with popular ends held back.

use crate::accumulator::links_by_row;
use crate::cooccurrence::Cooccurrence;
use crate::histories::Histories;
use crate::ids::Item;
use crate::settings::Links;
use crate::sparse::Sparse;
use crate::weighting::Weighting;

pub struct Rp3Beta(Cooccurrence);

impl Rp3Beta {
    pub fn new(histories: &Histories, weighting: Weighting, items: usize) -> Self {
        Self(Cooccurrence::of_users(histories, weighting, items, |_| true))
    }

    /// Each item's strongest links.
    pub fn links(&self, links: Links) -> Sparse {
        let Self(graph) = self;
        let items = graph.items();
        let user_weights: Vec<f32> = graph.sizes.iter().map(|&n| (n as f32).powf(-links.user_power)).collect();
        let targets: Vec<f32> =
            (0..items as u32).map(|item| graph.degree(Item(item)).max(1.0).powf(-links.target_power)).collect();
        links_by_row(items, |accumulator, source| {
            graph.spread(source, |user| user_weights[user], accumulator);
            let scale = graph.degree(source).powf(-links.source_power);
            let mut row = accumulator.best(&targets, links.count, 1, |item| item != source);
            row.iter_mut().for_each(|link| link.score = (link.score * scale).powf(links.sharpness));
            row
        })
    }
}

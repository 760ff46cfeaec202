//! Links from the person's liked items to new and rare items with a similar embedding.

use super::links::LinkSums;
use super::signal::Signal;
use super::{als, trend};
use crate::content::ColdStartFactors;
use crate::ids::Item;
use crate::recommender::profile::Profile;
use crate::top::Scored;

pub(super) struct ContentLinks<'a> {
    profile: &'a Profile<'a>,
    /// In ascending order.
    liked: Vec<Item>,
    trained: LinkSums<'a>,
}

impl ContentLinks<'_> {
    /// An item that came since training keeps its own links. These are those from liked items.
    fn fresh_links(&self, item: &ColdStartFactors) -> impl Iterator<Item = Scored> {
        item.links.iter().copied().filter(|link| self.liked.binary_search(&link.item).is_ok())
    }

    #[inline]
    fn weighted(&self, item: Item, sum: f32) -> f32 {
        sum * self.trained.weight * trend::of(self.profile.model, item)
    }
}

impl<'a> Signal<'a> for ContentLinks<'a> {
    fn new(profile: &'a Profile<'a>) -> Option<Self> {
        let model = profile.model;
        let links = &model.content_boost()?.links;
        let liked: Vec<Item> = profile.liked().map(|pair| pair.item).filter(|&item| model.has_events(item)).collect();
        let voters = liked.iter().map(|&item| Scored { item, score: 1.0 }).collect();
        Some(Self { profile, liked, trained: LinkSums::new(model, links, voters, als::weight(model)) })
    }

    #[inline]
    fn score(&self, item: Item) -> f32 {
        let sum = match self.profile.model.fresh.cold_start(item) {
            Some(fresh) => self.fresh_links(fresh).map(|link| link.score).sum(),
            None => self.trained.sums.get(item),
        };
        self.weighted(item, sum)
    }

    fn explain(&self, item: Item, shares: &mut [f32]) {
        let history = self.profile.items();
        let Some(fresh) = self.profile.model.fresh.cold_start(item) else {
            return self.trained.explain(item, history, shares);
        };
        for link in self.fresh_links(fresh) {
            shares[history.partition_point(|&own| own < link.item.0)] += self.weighted(item, link.score);
        }
    }

    fn links(&self) -> Option<&LinkSums<'a>> {
        Some(&self.trained)
    }
}

//! Joins a scorer with all that a request allows, boosts and pins, and runs the stages.

use std::borrow::Cow;
use std::cell::Cell;
use std::sync::Arc;

use super::Recommender;
use super::boosts::Boosts;
use super::conditions::Passing;
use super::eligible::{Eligible, Seen};
use super::popular::Popular;
use super::profile::Profile;
use super::query::{Boost, ItemSet, List, ListOptions, QueryError, Source};
use super::stages::{self, Pins, Scorer};
use crate::filter::{FilterError, FilterText};
use crate::ids::Item;

/// What a person's history and a cart rule out.
pub(super) struct Scope<'a> {
    pub profile: &'a Profile<'a>,
    pub options: &'a ListOptions,
    /// In ascending order.
    pub left_out: Cow<'a, [u32]>,
    /// The person's own items, if only those are asked for.
    pub only: Option<ItemSet>,
    pub cart: &'a [Item],
}

impl<'a> Scope<'a> {
    pub fn without_cart(mut self, cart: &'a [Item]) -> Self {
        let left_out = self.left_out.to_mut();
        left_out.extend(cart.iter().map(|item| item.0));
        left_out.sort_unstable();
        Self { cart, ..self }
    }
}

impl Recommender {
    pub(super) fn popular_in(&self, scope: &Scope) -> Result<List, QueryError> {
        let scorer = Popular { model: &self.model, order: self.most_popular(), chart: &scope.profile.chart() };
        self.list(&scorer, scope, Source::Popular)
    }

    fn passing(
        &self,
        condition: &FilterText,
        options: &ListOptions,
        place: impl Fn(FilterError) -> QueryError,
    ) -> Result<Arc<Passing>, QueryError> {
        self.indexes.conditions.passing(condition, options, (&self.model, &self.indexes.personal), place)
    }

    fn boosts(&self, options: &ListOptions) -> Result<Boosts, QueryError> {
        let rule = |(at, Boost { when, by }): (usize, &Boost)| {
            Ok((self.passing(when, options, |it| QueryError::Boost(at, it))?, *by))
        };
        let rules = options.boosts.iter().enumerate().map(rule).collect::<Result<_, QueryError>>()?;
        Ok(Boosts::new(rules, &self.indexes.largest_factors))
    }

    pub(super) fn list(&self, scorer: &dyn Scorer, scope: &Scope, source: Source) -> Result<List, QueryError> {
        let options = scope.options;
        options.check()?;
        let passing = |filter| self.passing(filter, options, QueryError::Filter);
        let passing = options.filter.as_ref().map(passing).transpose()?;
        let boosts = self.boosts(options)?;
        let gave_up = Cell::new(false);

        // A pin shows an item that the person has had, but none that they dislike.
        let pins = match options.pins.is_empty() {
            true => Pins::default(),
            false => {
                let disliked = scope.profile.disliked();
                let disliked = Seen::new(&disliked);
                let eligible = Eligible::new(&disliked, &self.hidden, options, passing.as_deref(), &gave_up);
                Pins::new(&options.pins, |item| eligible.allows(item) && !scope.cart.contains(&item))
            }
        };
        let seen = Seen::new(&scope.left_out);
        let eligible = Eligible::new(&seen, &self.hidden, options, passing.as_deref(), &gave_up);
        let items = stages::rank(&self.model, scorer, &eligible.among(scope.only.as_ref()), (&boosts, &pins), options)?;
        match gave_up.get() {
            true => Err(QueryError::PastScanLimit),
            false => Ok(List { items, source, explanations: Vec::new(), pinned: pins.items().collect() }),
        }
    }
}

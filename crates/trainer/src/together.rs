//! Chooses how "bought together" is measured, by hiding one item of each held-out basket.

use std::collections::BTreeMap;

use alsike_engine::baskets::baskets;
use alsike_engine::cooccurrence::Cooccurrence;
use alsike_engine::event_class::EventClass;
use alsike_engine::events::RANKED;
use alsike_engine::ids::{Item, User};
use alsike_engine::model::Model;
use alsike_engine::settings::Together;
use alsike_engine::sparse::CsrIndices;
use alsike_engine::together::Association;
use alsike_engine::top::{Scored, best_of};
use rayon::prelude::*;

use crate::split::hash;

/// The shape of the log is judged on about this many users.
const SAMPLED_USERS: usize = 2000;
/// A class of event can stand alone if it has this many pairs, or one in this many.
const ENOUGH_PAIRS: usize = 1000;
const ENOUGH_RATIO: usize = 50;
/// Baskets are used if one pair in this many is in a basket with others. Events at one time may be so by chance, so
/// with no basket ids it takes more.
const BASKET_RATIO: usize = 100;
const IMPLIED_BASKET_RATIO: usize = 4;
/// Among fewer groups than this, nothing has support or can be told from chance.
const LEAST_GROUPS: usize = 30;

/// One run of baskets in this many is held out. A run is mostly of whole users, whose habits would else leak.
const HELD_OUT_RATIO: usize = 10;
const RUNS: usize = 1000;
const CASES: std::ops::RangeInclusive<usize> = 30..=1500;
const MAX_CART: usize = 20;
const K: usize = 10;
/// Settings are marked down if one item is in more than this share of the top fives of the best sellers.
const MOST_UBIQUITY: f64 = 0.1;
const BEST_SELLERS: usize = 500;
const SHOWN: usize = 5;

/// Sets `model.settings.together`. A plain model gets the usual settings for its log, with no search.
pub(crate) fn tune(model: &mut Model) {
    let step = model.users.len().div_ceil(SAMPLED_USERS).max(1);
    let (weakest, pairs) = strongest_class(model, step);
    model.settings.together = Together { weakest, ..Together::default() };
    let sample = baskets(model, step);
    let shared_lines: usize = sample.offsets.windows(2).map(|ends| ends[1] - ends[0]).filter(|&size| size > 1).sum();
    let has_ids = model.histories.last_baskets.iter().any(|basket| (1..RANKED).contains(basket))
        || model.histories.anonymous_baskets.rows() > 0;
    let ratio = if has_ids { BASKET_RATIO } else { IMPLIED_BASKET_RATIO };
    let by_baskets = shared_lines > 0 && shared_lines * ratio >= pairs.max(sample.columns.len());

    let cosine = Together { by_baskets, ..model.settings.together };
    model.settings.together = match by_baskets {
        _ if step == 1 && (if by_baskets { sample.rows() } else { model.users.len() }) < LEAST_GROUPS => cosine,
        false => Together { support: 2, discount: 1.0, ..cosine },
        true => {
            let usual = Together { support: 2, discount: 2.5, smoothing: 5.0, target_power: 0.25, ..cosine };
            let whole = || if step == 1 { sample } else { baskets(model, 1) };
            let held_out = (!model.settings.plain).then(whole).and_then(|all| HeldOut::new(&all, model, usual.support));
            held_out.map_or(usual, |held_out| held_out.search(usual))
        }
    };
}

/// The strongest class that enough liked pairs have, and how many of those one in `step` users have.
fn strongest_class(model: &Model, step: usize) -> (EventClass, usize) {
    let weighting = model.weighting();
    let users = (0..model.users.len() as u32).step_by(step).map(User);
    let liked =
        users.flat_map(|user| model.histories.of_ordinary(user, weighting)).filter(|&pair| weighting.likes(pair));
    let classes: Vec<EventClass> = liked.filter_map(|pair| pair.marks.strongest()).collect();
    let counted = EventClass::POSITIVE.map(|weakest| (weakest, classes.iter().filter(|&&it| it <= weakest).count()));
    let is_enough = |&(_, pairs): &(_, usize)| pairs * step >= ENOUGH_PAIRS || pairs * ENOUGH_RATIO >= classes.len();
    counted.into_iter().find(is_enough).unwrap_or(counted[2])
}

struct HeldOut {
    groups: Cooccurrence,
    /// Carts, each with the item that was hidden.
    cases: Vec<(Vec<Item>, Item)>,
    best_sellers: Vec<Item>,
    /// For every item of the carts and the best sellers.
    shared: BTreeMap<Item, Vec<Scored>>,
}

impl HeldOut {
    fn new(all: &CsrIndices, model: &Model, support: usize) -> Option<Self> {
        let seed = model.settings.seed;
        let run = all.rows().div_ceil(RUNS);
        let (mut held, kept): (Vec<_>, Vec<_>) =
            (0..all.rows()).partition(|basket| (basket / run).is_multiple_of(HELD_OUT_RATIO));
        held.retain(|&basket| all.row(basket).len() > 1);
        if held.len() < *CASES.start() {
            return None;
        }
        let case = |&basket: &usize| {
            let mut items: Vec<Item> = all.row(basket).iter().map(|&item| Item(item)).collect();
            items.sort_by_cached_key(|item| hash(seed, basket, item.row()));
            (items[1..items.len().min(1 + MAX_CART)].to_vec(), items[0])
        };
        let cases: Vec<_> = held.iter().step_by(held.len().div_ceil(*CASES.end())).map(case).collect();

        let mut training = CsrIndices::default();
        kept.into_iter().for_each(|basket| training.push_row(all.row(basket).iter().copied()));
        let groups = Cooccurrence::of_groups(training, model.items.len());
        let sales = (0..groups.items() as u32).map(Item).map(|item| Scored { item, score: groups.degree(item) });
        let best_sellers: Vec<Item> = best_of(sales, BEST_SELLERS, |_| true).iter().map(|it| it.item).collect();
        let mut sources: Vec<Item> = cases.iter().flat_map(|(cart, _)| cart).chain(&best_sellers).copied().collect();
        sources.sort_unstable();
        sources.dedup();
        let shared = sources.into_par_iter().map(|item| (item, groups.shared_with(item, support))).collect();
        Some(Self { groups, cases, best_sellers, shared })
    }

    /// Recall, marked down if one item goes with everything.
    fn worth(&self, settings: Together) -> f64 {
        let association = Association::new(&self.groups, settings);
        let list = |cart: &[Item], count| {
            best_of(association.of_cart(cart, |item| &self.shared[&item]).iter(), count, |item| !cart.contains(&item))
        };
        let hits = self.cases.par_iter().filter(|(cart, hidden)| list(cart, K).iter().any(|it| it.item == *hidden));
        let mut shown: Vec<Item> =
            self.best_sellers.par_iter().flat_map_iter(|&item| list(&[item], SHOWN)).map(|it| it.item).collect();
        shown.sort_unstable();
        let most_shown = shown.chunk_by(|a, b| a == b).map(<[_]>::len).max().unwrap_or(0);
        // In a small catalogue every item is in many lists.
        let allowed = (MOST_UBIQUITY * self.best_sellers.len() as f64).max(2.0 * SHOWN as f64);
        hits.count() as f64 / (most_shown as f64 / allowed).max(1.0)
    }

    fn search(&self, start: Together) -> Together {
        let with_discounts = |it: Together| [1.0, 1.75, 2.5, 3.5].map(|discount| Together { discount, ..it }).to_vec();
        let with_sharpness = |it: Together| [1, 2].map(|sharpness| Together { sharpness, ..it }).to_vec();
        let with_smoothing = |it: Together| [0.0, 5.0, 20.0].map(|smoothing| Together { smoothing, ..it }).to_vec();
        // The less the target's own sales hold it back, the more the discount has to.
        let with_powers = |it: Together| {
            let along_ridge = [(0.0, 3.5), (0.25, 2.5), (0.5, 1.75)];
            along_ridge.map(|(target_power, discount)| Together { target_power, discount, ..it }).to_vec()
        };
        let rounds: [fn(Together) -> Vec<Together>; 4] = [with_sharpness, with_powers, with_smoothing, with_discounts];
        let mut best = (start, self.worth(start));
        for variations in rounds {
            let (from, _) = best;
            for settings in variations(from).into_iter().filter(|&settings| settings != from) {
                let worth = self.worth(settings);
                if worth > best.1 {
                    best = (settings, worth);
                }
            }
        }
        best.0
    }
}

//! Chooses the settings of content on items that are held out whole, and so are as new as tomorrow's.

use std::sync::Arc;

use alsike_engine::content::Embeddings;
use alsike_engine::events::EventLog;
use alsike_engine::ids::Item;
use alsike_engine::model::Model;
use alsike_engine::quality::ColdQuality;
use alsike_engine::settings::{ContentSettings, Settings};

use super::lift::{self, Mapped};
use super::regress::Regression;
use super::widen::Widened;
use crate::error::Error;
use crate::evaluate;
use crate::metrics::{Estimate, Items, Truth, TruthOptions};
use crate::progress::{Observer, Progress};
use crate::sample::Size;
use crate::sample::{Sample, without_enormous_users};
use crate::split::{hash, is_drawn};
use crate::tune::K;

/// Where the search starts, and what is used when there is too little data to search.
pub(super) const USUAL: ContentSettings =
    ContentSettings { sharpness: 2.0, reg: 0.4, link_weight: 1.0, boost: 0.6, most_boost: 0.6, rare_users: 2.0 };
/// With fewer new items, their share of the lists says little.
pub(super) const LEAST_COLD_ITEMS: usize = 20;
const HELD_OUT_SHARE: f64 = 0.2;
const MOST_HELD_ITEMS: f64 = 4000.0;
const LEAST_USERS: usize = 30;
const MOST_USERS: usize = 3000;
/// The search fits a smaller map than the final one.
const LANDMARKS: usize = 768;
const MOST_FITTED_ITEMS: usize = 12_000;
const MOST_BOOST: f32 = 4.0;
const HEADROOM: f32 = 1.5;
/// Content may cost this share of NDCG, which is within its noise.
const TOLERANCE: f64 = 0.01;

/// The settings, and how well they did. `None` if there is nothing to search, or too little data.
pub fn plan(
    log: &EventLog,
    whole: Size,
    settings: &Settings,
    embeddings: &Embeddings,
    observer: Observer,
) -> Result<Option<(ContentSettings, Option<ColdQuality>)>, Error> {
    if settings.plain || settings.content.is_some() {
        return Ok(None);
    }
    observer(Progress::Content);
    let (log, whole) = without_enormous_users(log, whole);
    let sample = Sample::of(&log, whole, settings.seed);
    let mut settings = settings.clone();
    settings.objective.reg /= sample.reg_correction(whole, &settings.objective);
    let log = &*sample.log;
    let seed = settings.seed;
    let embeddings = Arc::new(embeddings.select(log.items.clone()));

    let item_share = HELD_OUT_SHARE.min(MOST_HELD_ITEMS / log.items.len() as f64);
    let is_held = |item: u32| is_drawn(hash(seed, item as usize, 4), item_share) && embeddings.has(Item(item));
    let is_held: Vec<bool> = (0..log.items.len() as u32).map(is_held).collect();
    // Some pairs of the other items too, to see what new items cost those.
    let is_tested = |user: usize, at: usize| {
        let item = log.columns.items[at] as usize;
        is_held[item] || is_drawn(hash(!seed, user, item), HELD_OUT_SHARE / 2.0)
    };
    let train = log.select(|user, at| !is_tested(user, at));
    let test = log.select(is_tested);
    if is_held.iter().filter(|&&held| held).count() < LEAST_COLD_ITEMS || train.is_empty() {
        return Ok(None);
    }
    let known = match crate::pipeline::fit(train, &settings, &|_| {}) {
        Err(Error::NoLikes) => return Ok(None),
        fitted => fitted?,
    };
    let widened = Widened::new(known, embeddings, USUAL.rare_users);
    let start = mapped(&widened, &regression(&widened, USUAL.sharpness), USUAL.reg, 0.0)?.unlifted(USUAL);
    let truth = |items| {
        Truth::new(&start, &test, TruthOptions { repeats: false, only_likes: true, items }).sampled(seed, MOST_USERS)
    };
    let cold = truth(Items::Cold);
    if cold.wanted.len() < LEAST_USERS {
        return Ok(None);
    }
    let search = Search {
        widened: &widened,
        among_cold: cold.clone().among_cold(&start),
        known: truth(Items::Known),
        all: truth(Items::All),
    };
    let model = search.run()?;
    Ok(model.settings.content.map(|settings| (settings, evaluate::cold_quality(&model, cold, K))))
}

fn regression(widened: &Widened, sharpness: f32) -> Regression {
    Regression::new(widened, sharpness, LANDMARKS, MOST_FITTED_ITEMS)
}

fn mapped<'a>(widened: &'a Widened, regression: &Regression, reg: f32, rare_users: f32) -> Result<Mapped<'a>, Error> {
    Ok(Mapped::new(widened, regression.solve(reg)?, rare_users))
}

fn score(truth: &Truth, model: &Model) -> f64 {
    Estimate::of(truth.scores(model, usize::MAX, K, false).into_iter()).mean
}

/// The first of the best.
fn best<T: Copy>(choices: &[T], mut score: impl FnMut(T) -> Result<f64, Error>) -> Result<T, Error> {
    let scored = choices.iter().map(|&choice| Ok((score(choice)?, choice))).collect::<Result<Vec<_>, Error>>()?;
    Ok(scored.into_iter().reduce(|a, b| if b.0 > a.0 { b } else { a }).expect("there are choices").1)
}

struct Search<'a> {
    widened: &'a Widened,
    among_cold: Truth,
    known: Truth,
    all: Truth,
}

impl Search<'_> {
    /// First what orders new items among themselves, and then how they stand against the rest.
    fn run(&self) -> Result<Model, Error> {
        let widened = self.widened;
        let mut it = ContentSettings { rare_users: 0.0, ..USUAL };
        let links = widened.is_lifted().then(|| lift::links(widened, USUAL.rare_users));
        let model = |mapped: &Mapped, settings: ContentSettings| match &links {
            Some(links) => mapped.lifted(links, settings, settings.boost),
            None => mapped.unlifted(settings),
        };
        let judge = |regression: &Regression, settings: ContentSettings| {
            Ok(score(&self.among_cold, &model(&mapped(widened, regression, settings.reg, 0.0)?, settings)))
        };
        let mut fitted = regression(widened, it.sharpness);
        let weights: &[f32] = if links.is_some() { &[1.0, 0.0, 0.3, 2.0, 4.0] } else { &[0.0] };
        it.link_weight = best(weights, |link_weight| judge(&fitted, ContentSettings { link_weight, ..it }))?;
        it.reg = best(&[it.reg, 0.03, 0.1, 1.5, 6.0, 25.0], |reg| judge(&fitted, ContentSettings { reg, ..it }))?;
        it.sharpness = best(&[it.sharpness, 1.0, 4.0], |sharpness| judge(&regression(widened, sharpness), it))?;
        fitted = regression(widened, it.sharpness);
        let mapped = mapped(widened, &fitted, it.reg, USUAL.rare_users)?;
        let Some(links) = &links else { return Ok(mapped.unlifted(it)) };

        let fair = lift::within_fair_share(MOST_BOOST, |boost| mapped.lifted(links, it, boost));
        it.boost = fair.content.as_ref().map_or(it.boost, |content| content.scale.boost);
        it.most_boost = HEADROOM * it.boost;
        // Embeddings that say little about taste get little room.
        let without = score(&self.all, &mapped.lifted(links, it, 0.0));
        while it.boost > 0.01 && score(&self.all, &model(&mapped, it)) < (1.0 - TOLERANCE) * without {
            it.boost *= 0.7;
            it.most_boost = it.boost;
        }
        let least = (1.0 - TOLERANCE) * score(&self.known, &model(&mapped, it));
        let is_harmless =
            |&rare_users: &f32| score(&self.known, &model(&mapped, ContentSettings { rare_users, ..it })) >= least;
        it.rare_users = [USUAL.rare_users, 0.5].into_iter().find(is_harmless).unwrap_or(0.0);
        Ok(model(&mapped, it))
    }
}

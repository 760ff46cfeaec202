//! Learns from what people took next: how much the signals of order count, and a ranker for the best items.
//!
//! The examples come from a model that was fitted without their events. Each part is judged on users that it did not
//! learn from, and is left out unless it earns its cost.

mod blend;
mod cases;
mod network;
mod signs;
mod softmax;

use std::sync::Arc;

use alsike_engine::events::EventLog;
use alsike_engine::model::Model;
use alsike_engine::ranker::{NEW_POOL, Network, Ranker};
use alsike_engine::settings::{SequenceWeights, Settings};
use rayon::prelude::*;

use crate::als::{Als, Finish};
use crate::assemble::TrainingSet;
use crate::error::Error;
use crate::metrics::Estimate;
use crate::sequence;
use crate::tune::K;
use cases::{Candidates, Case, Cuts, Example, examples};
use network::List;
use signs::Signs;

/// Order is tried from this [sign](Signs::order) of it on, and is beyond doubt from the next.
const SOME_ORDER: f64 = 1.1;
const CLEAR_ORDER: f64 = 1.5;
const LEAST_REPEATS: f64 = 0.01;
/// With fewer cases there is no fitting of weights, and with fewer than the next no ranker.
const LEAST_CASES: usize = 100;
const LEAST_RANKER_CASES: usize = 500;
/// With this many, the network of repeats gains too little from the judging cases to be fitted again.
const AMPLE_CASES: usize = 5000;
/// The weights are fitted on this many cases, each with this many candidates.
const BLEND_CASES: usize = 5000;
const BLEND_POOL: usize = 128;
const ITERATIONS: usize = 5;
/// What makes lists slower has to add this share of NDCG.
const LEAST_GAIN: f64 = 0.01;
/// And this many paired standard errors.
const LEAST_ERRORS: f64 = 1.5;

/// NDCG on the next step of held-out users.
#[derive(Clone, Copy, Debug, Default)]
pub struct Gains {
    pub cases: usize,
    /// On new items: without order, with its signals, and with the ranker too. What was not tried repeats the one before.
    pub new_items: [f64; 3],
    /// On all items, with the user's own ranked too.
    pub with_repeats: Option<f64>,
}

fn ndcg(mut ranked: Vec<(f32, bool)>, wanted: usize) -> f64 {
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
    let gain = |place: usize| 1.0 / (place as f64 + 2.0).log2();
    let hits = ranked.iter().take(K).enumerate().filter(|(_, (_, is_wanted))| *is_wanted);
    hits.map(|(place, _)| gain(place)).sum::<f64>() / (0..wanted.min(K)).map(gain).sum::<f64>()
}

fn ranked(logits: Vec<f32>, candidates: &Candidates) -> Vec<(f32, bool)> {
    logits.into_iter().zip(candidates.is_wanted.iter().copied()).collect()
}

/// For each judging example in which a new item was wanted.
fn on_new_items(examples: &[Example], new: Option<&Network>) -> Vec<f64> {
    let ranker = Ranker { new: new.cloned(), own: None };
    let judging = examples.par_iter().filter(|example| example.judges && example.new.wanted > 0);
    judging.map(|it| ndcg(ranked(ranker.of_new(&it.new.features), &it.new), it.new.wanted)).collect()
}

fn mean(scores: &[f64]) -> f64 {
    Estimate::of(scores.iter().copied()).mean
}

fn earns(after: &[f64], before: &[f64]) -> bool {
    let gain = Estimate::paired(after, before);
    gain.mean > (LEAST_ERRORS * gain.error).max(LEAST_GAIN * mean(before))
}

/// Learns from the teaching examples, and perhaps from the judging ones too.
fn new_item_network(examples: &[Example], with_judges: bool, seed: u64) -> Network {
    let teaching = examples.iter().filter(|example| with_judges || !example.judges);
    network::fit(teaching.map(|it| List { candidates: &it.new, rivals: Vec::new() }).collect(), seed)
}

/// The network for users' own items, which compete with the new ones of `ranker`; and its NDCG on both.
fn own_item_network(examples: &[Example], ranker: &Ranker, seed: u64) -> (Network, f64) {
    let new_items = |example: &Example| ranked(ranker.of_new(&example.new.features), &example.new);
    let fit = |with_judges: bool| {
        let teaching = examples.iter().filter(|example| with_judges || !example.judges);
        network::fit(teaching.map(|it| List { candidates: &it.own, rivals: new_items(it) }).collect(), seed)
    };
    let judged = fit(false);
    let score = |it: &Example| {
        let both = [new_items(it), ranked(judged.logits(&it.own.features), &it.own)];
        ndcg(both.concat(), it.new.wanted + it.own.wanted)
    };
    let scores: Vec<f64> = examples.par_iter().filter(|example| example.judges).map(score).collect();
    (if examples.len() < AMPLE_CASES { fit(true) } else { judged }, mean(&scores))
}

/// Sets the parts of `settings` that are about order. They are those for `log`, which may be a sample.
pub(crate) fn learn(log: &EventLog, settings: &mut Settings) -> Result<Option<Gains>, Error> {
    let seed = settings.seed;
    let signs = Signs::of(log, seed);
    let has_repeats = signs.repeats >= LEAST_REPEATS;
    let has_order = signs.order >= SOME_ORDER;
    if !has_order && !has_repeats {
        return Ok(None);
    }
    settings.steps_are_baskets = signs.has_baskets;
    let is_clear = signs.order >= CLEAR_ORDER;
    let cuts = Cuts::new(log, seed);
    let plain = match fitted(cuts.before(log), settings) {
        Err(Error::NoLikes) => return Ok(None),
        fitted => fitted?,
    };
    let cases = cuts.cases(log, &plain);
    if cases.len() < LEAST_CASES {
        settings.sequence = is_clear.then_some(blend::USUAL);
        return Ok(None);
    }

    let judging = || cases.par_iter().filter(|case| case.judges);
    let without_order = on_new_items(&examples(&plain, judging(), K, false), None);
    let mut ordered = plain.clone();
    if has_order {
        ordered.sequence = Some(Arc::new(sequence::fit(&plain)?));
        ordered.settings.sequence = Some(blend_weights(&ordered, &cases));
    }
    let mut all = examples(&ordered, &cases, NEW_POOL, has_repeats);
    let with_order = on_new_items(&all, None);

    let has_enough = cases.len() >= LEAST_RANKER_CASES;
    let judged = has_enough.then(|| new_item_network(&all, false, seed));
    let with_ranker = judged.map(|network| on_new_items(&all, Some(&network)));
    let with_ranker = with_ranker.filter(|scores| earns(scores, &with_order) && earns(scores, &without_order));
    // Few cases cannot show a gain, so clear order is then kept unless they show harm.
    let harm = Estimate::paired(&without_order, &with_order);
    let is_trusted = is_clear && !has_enough && harm.mean <= harm.error;
    let keeps_order = with_ranker.is_some() || earns(&with_order, &without_order) || is_trusted;
    if has_order && !keeps_order && has_repeats {
        all = examples(&plain, &cases, NEW_POOL, true);
    }

    let mut ranker = Ranker { new: with_ranker.as_ref().map(|_| new_item_network(&all, true, seed)), own: None };
    let (own, with_repeats) = (has_repeats && has_enough).then(|| own_item_network(&all, &ranker, seed)).unzip();
    ranker.own = own;
    settings.sequence = ordered.settings.sequence.filter(|_| keeps_order);
    settings.ranker = Some(ranker).filter(|ranker| ranker.new.is_some() || ranker.own.is_some());
    let second = if keeps_order { &with_order } else { &without_order };
    let new_items = [&without_order, second, with_ranker.as_ref().unwrap_or(second)].map(|scores| mean(scores));
    Ok(Some(Gains { cases: judging().count(), new_items, with_repeats }))
}

fn fitted(log: EventLog, settings: &Settings) -> Result<Model, Error> {
    let data = TrainingSet::new(log, settings);
    let (calibration, problem) = data.problem(settings)?;
    let mut als = Als::new(problem, settings);
    let iterations = settings.iterations.min(ITERATIONS);
    for iteration in 1..=iterations {
        als.iterate(if iteration == iterations { Finish::Plain } else { Finish::Quick })?;
    }
    let neighbours = settings.neighbours.map(|blend| data.links(settings, blend.links));
    Ok(data.model(settings, calibration, als.into_factors(), neighbours))
}

fn blend_weights(model: &Model, cases: &[Case]) -> SequenceWeights {
    let mut model = model.clone();
    model.settings.sequence = Some(blend::USUAL);
    let teaching: Vec<&Case> = cases.iter().filter(|case| !case.judges).take(BLEND_CASES).collect();
    blend::fit(&Vec::from_iter(examples(&model, teaching, BLEND_POOL, false).iter().map(|example| &example.new)))
}

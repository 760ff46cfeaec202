//! Learns what follows what.

use alsike_engine::model::{Factors, Model};
use alsike_engine::sequence::{Reach, Sequence, Steps};
use alsike_engine::settings::{Objective, RegScaling, Settings};
use alsike_engine::sparse::Sparse;
use alsike_engine::weighting::{Calibration, ValueKind};

use crate::als::{Als, Finish, Problem};
use crate::error::Error;

const NEXT: Reach =
    Reach { steps: 3, events: 48, decay: 0.5, backward: 0.0, source_power: 0.7, target_power: 0.2, links: 100 };
const SOON: Reach = Reach { steps: 16, events: 64, decay: 0.85, source_power: 0.5, target_power: 0.5, ..NEXT };
/// The counts that are factorised.
const NEAR: Reach = Reach { decay: 0.7, backward: 0.4, source_power: 0.0, target_power: 0.0, links: 200, ..SOON };
const MOST_FACTORS: usize = 96;
const ITERATIONS: usize = 6;

pub(crate) fn fit(model: &Model) -> Result<Sequence, Error> {
    let steps = Steps::new(model, model.settings.steps_are_baskets);
    let Factors { users: sources, items: targets, .. } = factorised(steps.links(NEAR), model.settings.seed)?;
    Ok(Sequence {
        next: steps.links(NEXT),
        soon: steps.links(SOON),
        sources: sources.factors,
        targets: targets.factors,
    })
}

/// ALS with items on both sides, on the square roots of `counts`.
fn factorised(mut counts: Sparse, seed: u64) -> Result<Factors, Error> {
    let items = counts.pattern.rows();
    let links = counts.values.len().max(1) as f32;
    counts.values.iter_mut().for_each(|count| *count = count.sqrt());
    let mean = (counts.values.iter().map(|&value| f64::from(value)).sum::<f64>() / f64::from(links)) as f32;
    counts.values.iter_mut().for_each(|value| *value /= mean);
    let density = links / (items as f32 * items as f32);
    let objective = Objective {
        explicit: false,
        nonnegative: false,
        alpha: (1.0 / density.sqrt()).clamp(2.0, 100.0),
        reg: (0.06 * density.sqrt()).min(0.01),
        reg_scaling: RegScaling::Frequency,
        bias_reg: 1.0,
    };
    let settings = Settings { seed, ..Settings::plain((items / 2).clamp(2, MOST_FACTORS), objective) };
    let calibration = Calibration::new(ValueKind::Counts, None, None);
    let mut als = Als::new(Problem { by_user: counts, items, calibration }, &settings);
    for iteration in 1..=ITERATIONS {
        als.iterate(if iteration == ITERATIONS { Finish::Plain } else { Finish::Quick })?;
    }
    Ok(std::sync::Arc::into_inner(als.into_factors()).expect("nothing else holds them"))
}

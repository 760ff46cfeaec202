//! Trains one network of the ranker.

use alsike_engine::ranker::{Features, HIDDEN, INPUTS, Inputs, Layers, Network, Parameters, compressed};
use bytemuck::Zeroable;
use rayon::prelude::*;

use super::cases::Candidates;
use super::softmax::{Adam, to_slopes};
use crate::split::hash;

const EPOCHS: usize = 8;
const TOP_RATE: f32 = 0.01;
const WEIGHT_DECAY: f32 = 0.2;
const BATCH: usize = 64;
/// A batch is always summed in so many parts, so that the result does not depend on the number of threads.
const PARTS: usize = 4;
const SAMPLED_ROWS: usize = 20_000;

/// A list to learn from, and the items of fixed logits that it competes with.
pub(super) struct List<'a> {
    pub candidates: &'a Candidates,
    pub rivals: Vec<(f32, bool)>,
}

/// Makes each feature about 1 in size, compresses it, and standardises the result.
fn inputs(lists: &[List]) -> Inputs {
    let rows = || lists.iter().flat_map(|list| &list.candidates.features);
    let sample: Vec<&Features> = rows().step_by(rows().count().div_ceil(SAMPLED_ROWS).max(1) | 1).collect();
    let mut inputs = Inputs::zeroed();
    for at in 0..INPUTS {
        let mut sizes: Vec<f32> = sample.iter().map(|row| row[at].abs()).filter(|&size| size > 1e-9).collect();
        let middle = sizes.len() / 2;
        if middle == 0 {
            continue;
        }
        inputs.gains[at] = 1.0 / *sizes.select_nth_unstable_by(middle, f32::total_cmp).1;
        let values = || sample.iter().map(|row| compressed(row[at] * inputs.gains[at]));
        let mean = values().sum::<f32>() / sample.len() as f32;
        let deviation = (values().map(|value| (value - mean).powi(2)).sum::<f32>() / sample.len() as f32).sqrt();
        inputs.scales[at] = if deviation > 1e-3 { 1.0 / deviation.max(0.05) } else { 0.0 };
        inputs.shifts[at] = mean * inputs.scales[at];
    }
    inputs
}

fn numbers(layers: &mut Layers) -> &mut [f32] {
    bytemuck::cast_slice_mut(std::slice::from_mut(layers))
}

pub(super) fn fit(mut lists: Vec<List>, seed: u64) -> Network {
    lists.retain(|list| {
        !list.candidates.features.is_empty()
            && (list.candidates.is_wanted.contains(&true) || list.rivals.iter().any(|rival| rival.1))
    });
    let inputs = inputs(&lists);
    let standardised =
        |list: &List| Vec::from_iter(list.candidates.features.iter().map(|features| inputs.of(features)));
    let rows: Vec<Vec<Features>> = lists.par_iter().map(standardised).collect();

    let uniform = |a, b| (hash(seed, a, b) >> 40) as f32 / (1 << 23) as f32 - 1.0;
    let mut layers = Layers::zeroed();
    layers.inner = std::array::from_fn(|input| std::array::from_fn(|unit| 0.25 * uniform(input, unit)));
    layers.outer = std::array::from_fn(|unit| 0.05 * uniform(HIDDEN + INPUTS, unit));
    let mut adam = Adam::new(numbers(&mut layers).len());

    let steps = EPOCHS * lists.len().div_ceil(BATCH);
    let mut order: Vec<usize> = (0..lists.len()).collect();
    let mut done = 0;
    for epoch in 0..EPOCHS {
        order.sort_by_cached_key(|&list| hash(seed, list, epoch));
        for batch in order.chunks(BATCH) {
            let gradient_of = |part: &[usize]| {
                let mut gradient = Layers::zeroed();
                for &at in part {
                    let slopes =
                        |logits: &mut [f32]| to_slopes(logits, &lists[at].candidates.is_wanted, &lists[at].rivals);
                    layers.add_gradient(&rows[at], slopes, &mut gradient);
                }
                gradient
            };
            let mut gradient = Layers::zeroed();
            for mut part in batch.par_chunks(BATCH / PARTS).map(gradient_of).collect::<Vec<_>>() {
                numbers(&mut gradient).iter_mut().zip(numbers(&mut part)).for_each(|(sum, slope)| *sum += *slope);
            }
            let rate = TOP_RATE * (1.0 - done as f32 / steps as f32);
            adam.step(numbers(&mut layers), numbers(&mut gradient), rate);
            let hidden = layers.inner.as_flattened_mut().iter_mut().chain(&mut layers.outer);
            hidden.for_each(|weight| *weight *= 1.0 - rate * WEIGHT_DECAY);
            done += 1;
        }
    }
    Network::new(Parameters { inputs, layers })
}

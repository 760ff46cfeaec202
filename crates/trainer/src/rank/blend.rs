//! Fits the weights of the signals, which is one small convex problem.

use alsike_engine::settings::SequenceWeights;

use super::cases::Candidates;
use super::softmax::{Adam, to_slopes};

/// Where the fit starts, and what is used when there is too little data to fit.
pub(super) const USUAL: SequenceWeights = SequenceWeights { links: [0.5; 4], factors: [1.0; 2] };
/// Taste, and the six with learned weights. They are the first of a candidate's features.
const TERMS: usize = 7;
const STEPS: usize = 150;
const RATE: f32 = 0.1;
/// The pull towards the start, as if by this many lists. It decides only where the lists do not.
const PRIOR: f32 = 1.0;
/// Taste keeps at least this share of the weight, since it alone knows new items and the whole history.
const LEAST_TASTE: f32 = 0.02;

pub(super) fn fit(lists: &[&Candidates]) -> SequenceWeights {
    let terms = |list: &&Candidates| {
        Vec::from_iter(list.features.iter().map(|it| *it.first_chunk::<TERMS>().expect("they fit")))
    };
    let lists: Vec<_> =
        lists.iter().filter(|list| list.is_wanted.contains(&true)).map(|it| (terms(it), &it.is_wanted)).collect();
    let start: Vec<f32> = [1.0].into_iter().chain(USUAL.links).chain(USUAL.factors).collect();
    let mut weights = start.clone();
    let mut adam = Adam::new(TERMS);
    let mut slopes = Vec::new();
    for step in 0..STEPS {
        // Each step takes a tenth of the lists.
        let mut gradient: Vec<f32> =
            weights.iter().zip(&start).map(|(now, start)| PRIOR / 10.0 * (now - start)).collect();
        for (terms, is_wanted) in lists.iter().skip(step % 10).step_by(10) {
            slopes.clear();
            slopes.extend(terms.iter().map(|terms| terms.iter().zip(&weights).map(|(a, b)| a * b).sum::<f32>()));
            to_slopes(&mut slopes, is_wanted, &[]);
            for (terms, slope) in terms.iter().zip(&slopes) {
                gradient.iter_mut().zip(terms).for_each(|(sum, term)| *sum += slope * term);
            }
        }
        adam.step(&mut weights, &gradient, 2.0 * RATE * (1.0 - step as f32 / STEPS as f32));
        weights.iter_mut().for_each(|weight| *weight = weight.max(0.0));
    }
    let taste = weights[0].max(LEAST_TASTE * weights.iter().sum::<f32>()).max(1e-3);
    let relative = |at: usize| weights[at] / taste;
    SequenceWeights {
        links: std::array::from_fn(|at| relative(1 + at)),
        factors: std::array::from_fn(|at| relative(5 + at)),
    }
}

//! Preconditioned conjugate gradients.

use super::equation::Effort;
use super::system::BoundSystem;
use crate::matrix::{BLOCK, Block, Stored, floats, floats_mut};
use crate::simd::Lanes;

pub(super) struct ConjugateGradient {
    pub residual: Vec<Block>,
    /// A coordinate whose entry is zero is left as it is.
    pub preconditioner: Vec<Block>,
    direction: Vec<Block>,
    product: Vec<Block>,
}

impl ConjugateGradient {
    pub fn new(blocks: usize) -> Self {
        let vector = || vec![Block::default(); blocks];
        Self { residual: vector(), preconditioner: vector(), direction: vector(), product: vector() }
    }

    /// Moves `solution` so as to cancel `self.residual`.
    #[inline(always)]
    pub fn run<L: Lanes, B: Stored>(&mut self, system: &BoundSystem<L, B>, effort: Effort, solution: &mut [Block]) {
        let Self { residual, preconditioner, direction, product } = self;
        let lanes = system.lanes;
        let (steps, relaxation, tolerance) = match effort {
            Effort::Steps { steps, relaxation } => (steps, relaxation, None),
            Effort::Tolerance(tolerance) => (most_steps(solution.len()), 1.0, Some(tolerance)),
        };
        direction.fill(Block::default());
        let mut previous_error = f32::INFINITY;
        for step in 1..=steps {
            for ((out, scale), residual) in
                floats_mut(product).iter_mut().zip(floats(preconditioner)).zip(floats(residual))
            {
                *out = scale * residual;
            }
            let error = lanes.dot(product, residual);
            let enough = match tolerance {
                Some(tolerance) => tolerance * tolerance * size(lanes, solution, preconditioner),
                None => 0.0,
            };
            if error <= enough + 1e-30 {
                break;
            }
            lanes.add_scaled(product, error / previous_error, direction);
            std::mem::swap(product, direction);
            let curvature = match step == steps {
                true => system.curvature::<false>(direction, product),
                false => system.curvature::<true>(direction, product),
            };
            let length = error / curvature;
            if !length.is_finite() {
                break;
            }
            lanes.add_scaled(solution, relaxation * length, direction);
            lanes.add_scaled(residual, -length, product);
            previous_error = error;
        }
    }
}

/// The squared size of `solution`, in the measure that the error is in.
#[inline(always)]
fn size<L: Lanes>(lanes: L, solution: &[Block], preconditioner: &[Block]) -> f32 {
    let mut sums = lanes.splat(0.0);
    for (values, scales) in solution.iter().zip(preconditioner) {
        for (values, scales) in values.0.iter().zip(&scales.0) {
            let mut diagonal = *scales;
            diagonal.iter_mut().for_each(|scale| *scale = if *scale > 0.0 { 1.0 / *scale } else { 0.0 });
            let values = lanes.load(values);
            sums = lanes.mul_add(lanes.mul(values, values), lanes.load(&diagonal), sums);
        }
    }
    lanes.sum(sums)
}

/// Exact arithmetic would end within one step for each coordinate; rounding may take more.
pub(crate) fn most_steps(blocks: usize) -> usize {
    2 * BLOCK * blocks
}

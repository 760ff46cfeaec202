//! Solves one user or item, given the factors `Y` of the other side:
//!
//! ```text
//! (g·YᵀY + Σ w·y·yᵀ + λ·I) x = Σ b·y          sums over the row's events, each of value v
//!
//! implicit: g = 1, w = α·|v|, b = 1 + α·v if v > 0, else 0
//! explicit: g = 0, w = 1,     b = v - mean - the other side's bias; x and y gain a coordinate, the bias and 1
//! ```

mod conjugate;
mod equation;
mod nonnegative;
mod system;

use crate::matrix::{Block, Stored, floats, floats_mut};
use crate::simd::{Lanes, with_lanes};
use conjugate::ConjugateGradient;
pub(crate) use conjugate::most_steps;
pub use equation::{Effort, Equation, Gram, SparseRow};
use nonnegative::CoordinateDescent;
use system::System;

/// The memory for solving rows, reused from one to the next.
pub struct RowSolver {
    system: System,
    conjugate: ConjugateGradient,
    descent: CoordinateDescent,
    /// The factors and then, for an explicit objective, one block that holds the bias.
    solution: Vec<Block>,
    /// Shaped like `solution`; empty for zero.
    prior: Vec<Block>,
}

impl RowSolver {
    pub fn new<B: Stored>(equation: &Equation<B>) -> Self {
        let blocks = equation.factors.blocks_per_row() + usize::from(equation.objective.explicit);
        Self {
            system: System::new(blocks),
            conjugate: ConjugateGradient::new(blocks),
            descent: CoordinateDescent::default(),
            prior: Vec::new(),
            solution: vec![Block::default(); blocks],
        }
    }

    /// Makes the penalty of an explicit objective pull towards these values from now on.
    pub fn pull_towards(&mut self, factors: &[Block], bias: f32) {
        self.prior.resize(factors.len() + 1, Block::default());
        self.prior[..factors.len()].copy_from_slice(factors);
        self.prior[factors.len()].0[0][0] = bias;
    }

    /// Improves `factors` and `bias`, starting from their present values.
    pub fn solve<B: Stored>(
        &mut self,
        equation: &Equation<B>,
        events: SparseRow,
        effort: Effort,
        (factors, bias): (&mut [Block], &mut f32),
    ) {
        with_lanes!(|lanes| self.solve_with(lanes, equation, events, effort, (&mut *factors, &mut *bias)))
    }

    #[inline(always)]
    fn solve_with<L: Lanes, B: Stored>(
        &mut self,
        lanes: L,
        equation: &Equation<B>,
        events: SparseRow,
        effort: Effort,
        (factors, bias): (&mut [Block], &mut f32),
    ) {
        let Self { system, conjugate, descent, solution, prior } = self;
        if system.load(equation, events) == 0 {
            factors.fill(Block::default());
            *bias = 0.0;
            return;
        }
        solution[..factors.len()].copy_from_slice(factors);
        if let Some(tail) = solution.get_mut(factors.len()) {
            tail.0[0][0] = *bias;
        }
        let system = system.bind(lanes, equation);
        system.residual(solution, prior, &mut conjugate.residual);
        if equation.objective.nonnegative {
            descent.run(&system, &mut conjugate.residual, effort, solution);
        } else {
            system.invert_diagonal(&mut conjugate.preconditioner);
            conjugate.run(&system, effort, solution);
        }
        factors.copy_from_slice(&solution[..factors.len()]);
        *bias = solution.get(factors.len()).map_or(0.0, |tail| tail.0[0][0]);
    }

    /// Splits the score that the solved row `factors` gives to the vector `target` among its events.
    ///
    /// With `A·x = Σ b·y`, that score is `Σ b·yᵀ(A⁻¹·y_target)`.
    pub fn contributions(
        &mut self,
        equation: &Equation,
        events: SparseRow,
        factors: &[Block],
        target: &[Block],
    ) -> Vec<f32> {
        let Self { system, conjugate, solution, .. } = self;
        system.load(equation, events);
        solution.fill(Block::default());
        conjugate.residual[..factors.len()].copy_from_slice(target);
        if let Some(tail) = conjugate.residual.get_mut(factors.len()) {
            tail.0[0][0] = 1.0;
        }
        with_lanes!(|lanes| {
            let system = system.bind(lanes, equation);
            system.invert_diagonal(&mut conjugate.preconditioner);
            if equation.objective.nonnegative {
                // A factor held at zero takes no part in the equation.
                for (scale, &factor) in floats_mut(&mut conjugate.preconditioner).iter_mut().zip(floats(factors)) {
                    *scale *= f32::from(factor > 0.0);
                }
            }
            conjugate.run(&system, Effort::EXACT, solution);
        });
        let bias = solution.get(factors.len()).map_or(0.0, |tail| tail.0[0][0]);
        let share = |(&column, &value): (&u32, &f32)| {
            let overlap = crate::simd::dot(equation.factors.row(column as usize), solution) + bias;
            equation.weight_and_target(column, value).1 * overlap
        };
        events.0.iter().zip(events.1).map(share).collect()
    }
}

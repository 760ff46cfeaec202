//! Solves one user or item, given the factors `Y` of the other side:
//!
//! ```text
//! (g·YᵀY + Σ w·y·yᵀ + λ·I) x = Σ b·y          sums over the row's events, each of value v
//!
//! implicit: g = 1, w = α·|v|, b = 1 + α·v if v > 0, else 0
//! explicit: g = 0, w = 1,     b = v - mean - the other side's bias; x and y gain a coordinate, the bias and 1
//! ```

mod conjugate;
mod nonnegative;
mod system;

use crate::matrix::{Block, Matrix, Stored, floats, floats_mut, view, zeros};
use crate::settings::Objective;
use crate::simd::{Lanes, with_lanes};
use conjugate::Conjugate;
pub(crate) use conjugate::most_steps;
use nonnegative::Descent;
use system::System;

/// `YᵀY`. Training rotates the factors until it is diagonal, which takes the matrix product out of every step.
pub struct Gram {
    diagonal: Vec<Block>,
    full: Option<Matrix>,
}

impl Gram {
    pub fn diagonal(values: &[f32]) -> Self {
        let mut diagonal = zeros(values.len());
        floats_mut(&mut diagonal)[..values.len()].copy_from_slice(values);
        Self { diagonal, full: None }
    }

    pub fn new(matrix: Matrix) -> Self {
        let width = matrix.width();
        let gram = Self::diagonal(&(0..width).map(|at| matrix.values(at)[at]).collect::<Vec<_>>());
        let is_diagonal = (0..width).all(|at| matrix.values(at)[..at].iter().all(|&value| value == 0.0));
        Self { full: (!is_diagonal).then_some(matrix), ..gram }
    }

    pub fn of(factors: &Matrix) -> Self {
        // Summed in pieces, since an `f32` sum over millions of rows would drift.
        let pieces =
            factors.blocks().chunks(4096 * factors.blocks_per_row()).map(|blocks| view(blocks, factors.width()));
        let zero = ndarray::Array2::<f64>::zeros((factors.width(), factors.width()));
        let sum = pieces.fold(zero, |sum, rows| sum + rows.t().dot(&rows).mapv(f64::from));
        Self::new(Matrix::from_fn(factors.width(), factors.width(), |row, column| sum[(row, column)] as f32))
    }

    pub fn get(&self, row: usize, column: usize) -> f32 {
        match &self.full {
            Some(full) => full.values(row)[column],
            None if row == column => floats(&self.diagonal)[row],
            None => 0.0,
        }
    }
}

/// The side that is held fixed, and the loss.
pub struct Equation<'a, B = Block> {
    pub objective: Objective,
    pub factors: &'a Matrix<B>,
    /// How many of those rows have no events, and so do not add to the penalty.
    pub ignored_rows: usize,
    /// Empty unless the objective is explicit.
    pub biases: &'a [f32],
    pub mean_rating: f32,
    pub gram: &'a Gram,
}

impl<B: Stored> Equation<'_, B> {
    #[inline(always)]
    fn fitted_rows(&self) -> usize {
        self.factors.rows() - self.ignored_rows
    }

    /// `(w, b)` for one event.
    #[inline(always)]
    pub fn weight_and_target(&self, column: u32, value: f32) -> (f32, f32) {
        if self.objective.explicit {
            return (1.0, value - self.mean_rating - self.biases[column as usize]);
        }
        let weight = self.objective.alpha * value.abs();
        (weight, if value > 0.0 { 1.0 + weight } else { 0.0 })
    }

    /// Starts fetching rows that will be needed soon.
    pub fn prefetch(&self, columns: &[u32]) {
        system::prefetch(self.factors.blocks(), self.factors.blocks_per_row(), columns)
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Effort {
    /// A few steps from the row's present value, with the whole move stretched by `relaxation`.
    Steps { steps: usize, relaxation: f32 },
    /// Until the error is about this share of the solution.
    Tolerance(f32),
}

impl Effort {
    /// For a row that is solved once, at request time.
    pub const EXACT: Self = Self::Tolerance(2e-5);
}

/// A row's events: ascending rows of the fixed side, and the value of each.
pub type Events<'a> = (&'a [u32], &'a [f32]);

/// The memory for solving rows, reused from one to the next.
pub struct RowSolver {
    system: System,
    conjugate: Conjugate,
    descent: Descent,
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
            conjugate: Conjugate::new(blocks),
            descent: Descent::default(),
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
        events: Events,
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
        events: Events,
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
        events: Events,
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

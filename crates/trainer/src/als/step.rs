//! The part of a half-step that needs the events: solving rows.

use alsike_engine::matrix::{Matrix, PackedBlock, Stored};
use alsike_engine::model::Side;
use alsike_engine::settings::Objective;
use alsike_engine::solver::{Effort, Equation, Gram, RowSolver};
use alsike_engine::sparse::Sparse;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::basis::transform;

/// Rows that one task rotates and then solves.
pub(super) const TASK_ROWS: usize = 256;
/// The first events of a row are fetched this many rows ahead.
const ROWS_AHEAD: usize = 2;
const EVENTS_AHEAD: usize = 16;

/// The loss, and how far a row goes towards its least.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Goal {
    pub objective: Objective,
    pub mean_rating: f32,
    /// Rows of the fixed side that have no events.
    pub ignored_rows: usize,
    #[serde(with = "EffortFields")]
    pub effort: Effort,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Effort")]
enum EffortFields {
    Steps { steps: usize, relaxation: f32 },
    Tolerance(f32),
}

/// The factors of the side that is held fixed.
#[derive(Clone, Copy)]
pub enum Fixed<'a> {
    Packed(&'a Matrix<PackedBlock>),
    Exact(&'a Matrix),
}

/// All that solving a row takes, besides its events and its present value.
#[derive(Clone, Copy)]
pub struct Step<'a> {
    pub goal: Goal,
    pub fixed: Fixed<'a>,
    /// Those of the fixed side.
    pub biases: &'a [f32],
    pub gram: &'a Gram,
    /// A square matrix, by rows, that takes a present value to the basis of the fixed side.
    pub rotation: Option<&'a [f32]>,
    /// What each row is pulled towards, if not zero.
    pub prior: Option<&'a Side>,
}

impl Step<'_> {
    pub(super) fn solve(&self, events: &Sparse, solved: &mut Side) {
        match self.fixed {
            Fixed::Packed(factors) => self.solve_given(factors, events, solved),
            Fixed::Exact(factors) => self.solve_given(factors, events, solved),
        }
    }

    fn solve_given<B: Stored>(&self, factors: &Matrix<B>, events: &Sparse, solved: &mut Side) {
        let Self { goal: Goal { objective, mean_rating, ignored_rows, effort }, biases, gram, rotation, prior, .. } =
            *self;
        let equation = Equation { objective, factors, ignored_rows, biases, mean_rating, gram };
        let stride = factors.blocks_per_row();
        let count = solved.factors.rows();
        let mut bias_parts: Vec<&mut [f32]> = solved.biases.chunks_mut(TASK_ROWS).collect();
        bias_parts.resize_with(count.div_ceil(TASK_ROWS), Default::default);
        let tasks = solved.factors.blocks_mut().par_chunks_mut(TASK_ROWS * stride).zip(bias_parts).enumerate();
        tasks.with_max_len(4).for_each_init(
            || (RowSolver::new(&equation), Vec::new()),
            |(solver, scratch), (task, (blocks, biases))| {
                if let Some(rotation) = rotation {
                    transform(blocks, rotation, scratch);
                }
                for (at, factors) in blocks.chunks_exact_mut(stride).enumerate() {
                    let row = task * TASK_ROWS + at;
                    let coming = events.pattern.row((row + ROWS_AHEAD).min(count - 1));
                    equation.prefetch(&coming[..coming.len().min(EVENTS_AHEAD)]);
                    if let Some(prior) = prior {
                        solver.pull_towards(prior.factors.row(row), prior.biases[row]);
                    }
                    solver.solve(&equation, events.row(row), effort, (factors, biases.get_mut(at).unwrap_or(&mut 0.0)));
                }
            },
        );
    }
}

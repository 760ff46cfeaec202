//! Alternating least squares: items given users, then users given items.

use std::sync::Arc;

use alsike_engine::matrix::{Matrix, PackedBlock, Stored, all_finite};
use alsike_engine::model::{Factors, Side};
use alsike_engine::settings::{Objective, Settings};
use alsike_engine::solver::{Effort, Equation, Gram, RowSolver};
use alsike_engine::sparse::Sparse;
use ndarray::{Array1, Array2};
use rayon::prelude::*;

use crate::basis::{Basis, column_penalties, gram, transform};
use crate::split::hash;
use crate::{Error, prior};

/// Rows that one task rotates and then solves.
const TASK_ROWS: usize = 256;
/// The first events of a row are fetched this many rows ahead.
const ROWS_AHEAD: usize = 2;
const EVENTS_AHEAD: usize = 16;
/// Conjugate-gradient steps for each row. More gain less than another iteration does.
const STEPS: usize = 2;
/// After the first iteration each step points where the next will, so going farther saves iterations.
const RELAXATION: f32 = 1.4;
const LAST_RELAXATION: f32 = 1.25;
/// Stored users agree with users solved at request time to about this share.
const FINAL_TOLERANCE: f32 = 2e-3;

/// The values that the solver sees.
pub struct Problem {
    pub by_user: Sparse,
    pub items: usize,
    pub mean_rating: f32,
}

/// How an iteration ends.
#[derive(Clone, Copy, PartialEq)]
pub enum Finish {
    /// With a step that is good for the next iteration.
    Quick,
    /// With a plain step, good enough to judge the model by.
    Plain,
    /// With each user solved as a request would solve them.
    Exact,
}

/// One side's events and the penalty of each of its rows.
struct Rows {
    events: Sparse,
    penalties: Vec<f32>,
}

impl Rows {
    fn new(events: Sparse, objective: &Objective, other_rows: usize) -> Self {
        let penalty = |row| objective.penalty(objective.counted(events.row(row).1) as f32, other_rows);
        Self { penalties: (0..events.pattern.rows()).into_par_iter().map(penalty).collect(), events }
    }
}

pub struct Als {
    objective: Objective,
    mean_rating: f32,
    users: Rows,
    items: Rows,
    factors: Arc<Factors>,
    /// Each side's factors at half the size, for the other side's step to read.
    packed_users: Matrix<PackedBlock>,
    packed_items: Matrix<PackedBlock>,
    item_prior: bool,
    iterations: usize,
}

impl Als {
    pub fn new(Problem { by_user, items, mean_rating }: Problem, settings: &Settings) -> Self {
        let (users, width, objective) = (by_user.pattern.rows(), settings.factors, settings.objective);
        let scale = 1.0 / (width as f32).sqrt();
        let random = |row: usize, column: usize| {
            let uniform = (hash(settings.seed, row, column) >> 40) as f32 / (1 << 24) as f32;
            scale * if objective.nonnegative { 2.0 * uniform } else { 2.0 * uniform - 1.0 }
        };
        let side =
            |factors: Matrix| Side { biases: vec![0.0; factors.rows() * usize::from(objective.explicit)], factors };
        let factors = Factors {
            users: side(Matrix::from_fn(users, width, random)),
            items: side(Matrix::zeros(items, width)),
            item_gram: Gram::diagonal(&vec![0.0; width]),
        };
        Self {
            objective,
            mean_rating,
            items: Rows::new(by_user.transpose(items), &objective, users),
            users: Rows::new(by_user, &objective, items),
            factors: Arc::new(factors),
            packed_users: Matrix::zeros(users, width),
            packed_items: Matrix::zeros(items, width),
            item_prior: settings.item_prior && objective.explicit,
            iterations: 0,
        }
    }

    /// The factors so far. They must be dropped before the next iteration.
    pub fn factors(&self) -> Arc<Factors> {
        self.factors.clone()
    }

    pub fn into_factors(self) -> Arc<Factors> {
        self.factors
    }

    pub fn iterate(&mut self, finish: Finish) -> Result<(), Error> {
        let Factors { users, items, item_gram } =
            Arc::get_mut(&mut self.factors).expect("earlier factors were dropped");
        let (objective, mean_rating, is_first) = (self.objective, self.mean_rating, self.iterations == 0);
        let steps = |relaxation| match is_first || objective.nonnegative {
            true => Effort::Steps { steps: STEPS, relaxation: 1.0 },
            false => Effort::Steps { steps: STEPS, relaxation },
        };
        let step = |effort, prior| HalfStep { objective, mean_rating, effort, prior, balance: !is_first };

        let prior = (self.item_prior && !is_first).then(|| prior::of_items(items, users, &self.items.events.pattern));
        let effort = steps(if finish == Finish::Quick { RELAXATION } else { LAST_RELAXATION });
        step(effort, prior).run((items, &self.items), (users, &self.users), Some(&mut self.packed_users))?;
        let (effort, packed) = match finish {
            Finish::Quick => (steps(RELAXATION), Some(&mut self.packed_items)),
            Finish::Plain => (steps(1.0), Some(&mut self.packed_items)),
            Finish::Exact => (Effort::Tolerance(FINAL_TOLERANCE), None),
        };
        *item_gram = step(effort, None).run((users, &self.users), (items, &self.items), packed)?;
        self.iterations += 1;
        let is_finite = |side: &Side| side.factors.is_finite() && all_finite(&side.biases);
        if finish == Finish::Quick || is_finite(users) && is_finite(items) { Ok(()) } else { Err(Error::Diverged) }
    }
}

struct HalfStep {
    objective: Objective,
    mean_rating: f32,
    effort: Effort,
    /// What the solved side is pulled towards, if not zero.
    prior: Option<Side>,
    balance: bool,
}

impl HalfStep {
    /// Solves one side given the other, which is read from `packed` if that is given. Returns its Gram matrix.
    fn run(
        mut self,
        (solved, rows): (&mut Side, &Rows),
        (fixed, fixed_rows): (&mut Side, &Rows),
        mut packed: Option<&mut Matrix<PackedBlock>>,
    ) -> Result<Gram, Error> {
        let (width, fixed_gram) = (fixed.factors.width(), gram(&fixed.factors));
        // A rotation would make factors negative.
        let basis = match self.objective.nonnegative {
            true => None,
            false => Some(Basis::new(&fixed_gram, &self.scales((solved, rows), (fixed, fixed_rows)))?),
        };
        let task = TASK_ROWS * fixed.factors.blocks_per_row();
        let copies: Vec<_> = match &mut packed {
            Some(packed) => packed.blocks_mut().chunks_mut(task).collect(),
            None => fixed.factors.blocks().chunks(task).map(|_| &mut [][..]).collect(),
        };
        fixed.factors.blocks_mut().par_chunks_mut(task).zip(copies).for_each_init(
            Vec::new,
            |scratch, (blocks, copy)| {
                if let Some(basis) = &basis {
                    transform(blocks, &basis.for_fixed, scratch);
                }
                copy.iter_mut().zip(&*blocks).for_each(|(packed, block)| *packed = block.into());
            },
        );

        if let Some((basis, prior)) = basis.as_ref().zip(self.prior.as_mut()) {
            let tasks = prior.factors.blocks_mut().par_chunks_mut(task);
            tasks.for_each_init(Vec::new, |scratch, blocks| transform(blocks, &basis.for_solved, scratch));
        }

        let gram = match &basis {
            Some(basis) => Gram::diagonal(&basis.gram_diagonal),
            None => Gram::new(Matrix::from_fn(width, width, |row, column| fixed_gram[(row, column)] as f32)),
        };
        let rotation = basis.as_ref().map(|basis| &basis.for_solved);
        match packed {
            Some(packed) => self.solve_rows(solved, &rows.events, rotation, (packed, &fixed.biases, &gram)),
            None => self.solve_rows(solved, &rows.events, rotation, (&fixed.factors, &fixed.biases, &gram)),
        }
        Ok(gram)
    }

    /// Stretching a column on one side and shrinking it on the other changes only the penalty, which is least when
    /// both sides pay alike. ALS by itself is slow to get there.
    fn scales(&self, (solved, rows): (&Side, &Rows), (fixed, fixed_rows): (&Side, &Rows)) -> Array1<f64> {
        if !self.balance {
            return Array1::ones(fixed.factors.width());
        }
        let ratios = column_penalties(&solved.factors, &rows.penalties)
            / column_penalties(&fixed.factors, &fixed_rows.penalties);
        ratios.mapv(|ratio| if ratio.is_normal() { ratio.powf(0.25).clamp(0.1, 10.0) } else { 1.0 })
    }

    fn solve_rows<B: Stored>(
        &self,
        solved: &mut Side,
        events: &Sparse,
        rotation: Option<&Array2<f32>>,
        (factors, biases, gram): (&Matrix<B>, &[f32], &Gram),
    ) {
        let equation = Equation { objective: self.objective, factors, biases, mean_rating: self.mean_rating, gram };
        let (stride, count) = (factors.blocks_per_row(), solved.factors.rows());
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
                    if let Some(prior) = &self.prior {
                        solver.pull_towards(prior.factors.row(row), prior.biases[row]);
                    }
                    solver.solve(
                        &equation,
                        events.row(row),
                        self.effort,
                        (factors, biases.get_mut(at).unwrap_or(&mut 0.0)),
                    );
                }
            },
        );
    }
}

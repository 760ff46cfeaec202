//! The part of a half-step that needs all factors and no events: rescaling, rotating and packing.

use alsike_engine::matrix::{Matrix, PackedBlock};
use alsike_engine::model::Side;
use alsike_engine::settings::Settings;
use alsike_engine::solver::{Effort, Gram};
use ndarray::Array1;
use rayon::prelude::*;

use super::events::{Events, Half};
use super::step::{Fixed, Goal, Step, TASK_ROWS};
use crate::basis::{Basis, column_penalties, gram, transform};

/// What the loop keeps of one side besides its factors.
pub(super) struct SideState {
    half: Half,
    penalties: Vec<f32>,
    /// The factors at half the size, for the other side's step to read.
    packed: Matrix<PackedBlock>,
}

impl SideState {
    pub fn new(half: Half, counted: &[u32], other_rows: usize, settings: &Settings) -> Self {
        let penalties = counted.iter().map(|&count| settings.objective.penalty(count as f32, other_rows)).collect();
        Self { half, penalties, packed: Matrix::zeros(counted.len(), settings.factors) }
    }
}

pub(super) struct HalfStep {
    pub goal: Goal,
    /// What the solved side is pulled towards, if not zero.
    pub prior: Option<Side>,
    pub balance: bool,
}

impl HalfStep {
    /// Solves one side given the other, and returns the other's Gram matrix.
    pub fn run<E: Events>(
        mut self,
        events: &E,
        (solved, solved_state): (&mut Side, &SideState),
        (fixed, fixed_state): (&mut Side, &mut SideState),
    ) -> Result<Gram, E::Error> {
        let width = fixed.factors.width();
        let fixed_gram = gram(&fixed.factors);
        // A rotation would make factors negative.
        let basis = match self.goal.objective.nonnegative {
            true => None,
            false => Some(Basis::new(&fixed_gram, &self.scales((solved, solved_state), (fixed, fixed_state)))?),
        };
        self.change_basis(basis.as_ref(), fixed, fixed_state);
        let gram = match &basis {
            Some(basis) => Gram::diagonal(&basis.gram_diagonal),
            None => Gram::new(Matrix::from_fn(width, width, |row, column| fixed_gram[(row, column)] as f32)),
        };
        let step = Step {
            goal: self.goal,
            fixed: if self.packs() { Fixed::Packed(&fixed_state.packed) } else { Fixed::Exact(&fixed.factors) },
            biases: &fixed.biases,
            gram: &gram,
            rotation: basis.as_ref().map(|basis| &basis.for_solved[..]),
            prior: self.prior.as_ref(),
        };
        events.solve(solved_state.half, &step, solved)?;
        Ok(gram)
    }

    /// Rounding the fixed side would undo a solve to a tolerance.
    fn packs(&self) -> bool {
        matches!(self.goal.effort, Effort::Steps { .. })
    }

    /// Stretching a column on one side and shrinking it on the other changes only the penalty, which is least when
    /// both sides pay alike. ALS by itself is slow to get there.
    fn scales(
        &self,
        (solved, solved_state): (&Side, &SideState),
        (fixed, fixed_state): (&Side, &SideState),
    ) -> Array1<f64> {
        if !self.balance {
            return Array1::ones(fixed.factors.width());
        }
        let ratios = column_penalties(&solved.factors, &solved_state.penalties)
            / column_penalties(&fixed.factors, &fixed_state.penalties);
        ratios.mapv(|ratio| if ratio.is_normal() { ratio.powf(0.25).clamp(0.1, 10.0) } else { 1.0 })
    }

    /// Moves the fixed side, its packed copy and the prior. The solved side is moved as it is solved.
    fn change_basis(&mut self, basis: Option<&Basis>, fixed: &mut Side, fixed_state: &mut SideState) {
        let task = TASK_ROWS * fixed.factors.blocks_per_row();
        let packs = self.packs();
        let copies = fixed_state.packed.blocks_mut().par_chunks_mut(task);
        let tasks = fixed.factors.blocks_mut().par_chunks_mut(task).zip(copies);
        tasks.for_each_init(Vec::new, |scratch, (blocks, copy)| {
            if let Some(basis) = basis {
                transform(blocks, &basis.for_fixed, scratch);
            }
            if packs {
                copy.iter_mut().zip(&*blocks).for_each(|(packed, block)| *packed = block.into());
            }
        });
        if let Some((basis, prior)) = basis.zip(self.prior.as_mut()) {
            let tasks = prior.factors.blocks_mut().par_chunks_mut(task);
            tasks.for_each_init(Vec::new, |scratch, blocks| transform(blocks, &basis.for_solved, scratch));
        }
    }
}

//! Coordinate descent, which never raises the loss when it stops a factor at zero.
//!
//! Most factors are zero and stay so. Only the open coordinates, which are positive or would rise, get a row of `A`.

use super::equation::Effort;
use super::system::BoundSystem;
use crate::matrix::{BLOCK, Block, Stored, floats, floats_mut};
use crate::simd::{LANES, Lanes};

/// Sweeps that do about as much as one conjugate-gradient step.
const SWEEPS_PER_STEP: usize = 3;
const MAX_SWEEPS: usize = 2000;

#[derive(Default)]
pub(super) struct CoordinateDescent {
    open: Vec<usize>,
    /// A row of `A` for each of `open`.
    matrix: Vec<Block>,
}

impl CoordinateDescent {
    /// Moves `solution` so as to cancel `residual`.
    #[inline(always)]
    pub fn run<L: Lanes, B: Stored>(
        &mut self,
        system: &BoundSystem<L, B>,
        residual: &mut [Block],
        effort: Effort,
        solution: &mut [Block],
    ) {
        let (rounds, sweeps, tolerance) = match effort {
            Effort::Steps { steps, .. } => (1, steps * SWEEPS_PER_STEP, 1e-4),
            // A sweep moves less than the error that remains.
            Effort::Tolerance(tolerance) => (usize::MAX, MAX_SWEEPS, tolerance / 20.0),
        };
        let blocks = solution.len();
        let width = system.equation.factors.width();
        let bias = (blocks > system.stride).then_some(system.stride * BLOCK);
        self.open.clear();
        for _ in 0..rounds {
            let before = self.open.len();
            for at in (0..width).chain(bias) {
                let may_move = at >= width || floats(solution)[at] > 0.0 || floats(residual)[at] > 0.0;
                if may_move && !self.open[..before].contains(&at) {
                    self.open.push(at);
                }
            }
            if self.open.len() == before {
                break;
            }
            self.matrix.resize(self.matrix.len().max(self.open.len() * blocks), Block::default());
            form_rows(system, &self.open[before..], &mut self.matrix[before * blocks..], blocks);
            for _ in 0..sweeps {
                if self.sweep(system.lanes, width, residual, floats_mut(solution)) <= tolerance * tolerance {
                    break;
                }
            }
        }
    }

    /// Gives the squared move, as a share of the squared solution.
    #[inline(always)]
    fn sweep<L: Lanes>(&self, lanes: L, width: usize, residual: &mut [Block], solution: &mut [f32]) -> f32 {
        let mut moved = 0.0;
        let mut size = f32::MIN_POSITIVE;
        for (&at, row) in self.open.iter().zip(self.matrix.chunks_exact(residual.len())) {
            let diagonal = floats(row)[at];
            let free = solution[at] + floats(residual)[at] * (1.0 / diagonal);
            let value = if at < width { free.max(0.0) } else { free };
            let change = value - std::mem::replace(&mut solution[at], value);
            lanes.add_scaled(residual, -change, row);
            moved += diagonal * change * change;
            size += diagonal * value * value;
        }
        moved / size
    }
}

/// Writes out these ascending rows of `A`, with `blocks` blocks to a row.
#[inline(always)]
fn form_rows<L: Lanes, B: Stored>(
    system: &BoundSystem<L, B>,
    coordinates: &[usize],
    matrix: &mut [Block],
    blocks: usize,
) {
    let lanes = system.lanes;
    for (&at, out) in coordinates.iter().zip(matrix.chunks_exact_mut(blocks)) {
        system.shared_row(at, out);
    }
    for group in system.groups {
        let rows = system.rows(group);
        let weights = lanes.load(&group.weights);
        let mut values = [[[0.0; LANES]; 2]; LANES];
        let mut loaded = usize::MAX;
        for (&at, out) in coordinates.iter().zip(matrix.chunks_exact_mut(blocks)) {
            if at / BLOCK != loaded {
                loaded = at / BLOCK;
                for (values, row) in values.iter_mut().zip(&rows) {
                    // Past the factors comes the bias, whose coordinate is 1 in every row.
                    let [low, high] = if loaded < row.len() { row[loaded].load(lanes) } else { [lanes.splat(1.0); 2] };
                    *values = [lanes.store(low), lanes.store(high)];
                }
            }
            let column = std::array::from_fn(|event| values[event].as_flattened()[at % BLOCK]);
            system.add_rows(&rows, lanes.mul(weights, lanes.load(&column)), out);
        }
    }
}

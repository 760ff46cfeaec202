//! Coordinate descent, which never raises the loss when it stops a factor at zero.

use super::Effort;
use super::system::Bound;
use crate::matrix::{BLOCK, Block, Stored, floats, floats_mut};
use crate::simd::{LANES, Lanes};

/// Sweeps that do about as much as one conjugate-gradient step.
const SWEEPS_PER_STEP: usize = 3;
const MAX_SWEEPS: usize = 2000;

#[inline(always)]
pub(super) fn descend<L: Lanes, B: Stored>(
    system: &Bound<L, B>,
    matrix: &mut Vec<Block>,
    residual: &mut [Block],
    effort: Effort,
    solution: &mut [Block],
) {
    let (blocks, width) = (solution.len(), system.equation.factors.width());
    form_matrix(system, matrix, blocks);
    let (sweeps, tolerance) = match effort {
        Effort::Steps { steps, .. } => (steps * SWEEPS_PER_STEP, 1e-4),
        // A sweep moves less than the error that remains.
        Effort::Tolerance(tolerance) => (MAX_SWEEPS, tolerance / 20.0),
    };
    let bias = (blocks > system.stride).then_some(system.stride * BLOCK);
    let solution = floats_mut(solution);
    for _ in 0..sweeps {
        let (mut moved, mut size) = (0.0, 0.0);
        for at in (0..width).chain(bias) {
            let row = &matrix[at * blocks..][..blocks];
            let diagonal = floats(row)[at];
            let free = solution[at] + floats(residual)[at] / diagonal;
            let value = if at < width { free.max(0.0) } else { free };
            let change = value - std::mem::replace(&mut solution[at], value);
            if change != 0.0 {
                system.lanes.add_scaled(residual, -change, row);
            }
            moved += diagonal * change * change;
            size += diagonal * value * value;
        }
        if moved <= tolerance * tolerance * size {
            break;
        }
    }
}

/// Writes out `A`, with `blocks` blocks to a row.
#[inline(always)]
fn form_matrix<L: Lanes, B: Stored>(system: &Bound<L, B>, matrix: &mut Vec<Block>, blocks: usize) {
    let (lanes, padded_width) = (system.lanes, system.stride * BLOCK);
    matrix.resize((padded_width + 1) * blocks, Block::default());
    for (at, row) in matrix.chunks_exact_mut(blocks).enumerate() {
        system.shared_row(at, row);
    }
    for group in system.groups {
        let (rows, weights) = (system.rows(group), lanes.load(&group.weights));
        for block in 0..system.stride {
            let mut values = [[[0.0; LANES]; 2]; LANES];
            for (values, row) in values.iter_mut().zip(&rows) {
                let [low, high] = row[block].load(lanes);
                *values = [lanes.store(low), lanes.store(high)];
            }
            for at in 0..BLOCK {
                let scales = lanes.mul(weights, lanes.load(&std::array::from_fn(|i| values[i].as_flattened()[at])));
                system.add_rows(&rows, scales, &mut matrix[(block * BLOCK + at) * blocks..][..blocks]);
            }
        }
        if blocks > system.stride {
            system.add_rows(&rows, weights, &mut matrix[padded_width * blocks..]);
        }
    }
}

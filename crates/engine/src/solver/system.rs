//! One row's matrix `A` and right-hand side, applied eight events at a time and never formed.

use super::equation::{Equation, SparseRow, prefetch};
use crate::matrix::{BLOCK, Block, Matrix, Stored, floats, floats_mut};
use crate::simd::{LANES, Lanes};

/// How many groups ahead rows are fetched.
const LOOK_AHEAD: usize = 2;

/// Eight events. The last group of a row is filled up with events of no weight.
#[derive(Clone, Copy, Default)]
pub(super) struct Group {
    columns: [u32; LANES],
    pub weights: [f32; LANES],
    targets: [f32; LANES],
}

pub(super) struct System {
    groups: Vec<Group>,
    total_weight: f32,
    /// The diagonal terms of `A` that do not come from events.
    diagonal: Vec<Block>,
    penalty: f32,
}

impl System {
    pub fn new(blocks: usize) -> Self {
        Self { groups: Vec::new(), total_weight: 0.0, diagonal: vec![Block::default(); blocks], penalty: 0.0 }
    }

    /// Takes a row's events, and says how many pull the solution away from zero.
    #[inline(always)]
    pub fn load<B: Stored>(&mut self, equation: &Equation<B>, (columns, values): SparseRow) -> usize {
        let objective = &equation.objective;
        self.groups.clear();
        let mut weights = [0.0; LANES];
        for (columns, values) in columns.chunks(LANES).zip(values.chunks(LANES)) {
            let mut group = Group { columns: [columns[0]; LANES], ..Group::default() };
            if let (Some(columns), Some(values)) = (columns.as_array::<LANES>(), values.as_array::<LANES>()) {
                group.fill(equation, columns, values);
            } else {
                group.fill(equation, columns, values);
            }
            weights.iter_mut().zip(group.weights).for_each(|(sum, weight)| *sum += weight);
            self.groups.push(group);
        }
        self.total_weight = weights.iter().sum();

        let counted = objective.counted(values);
        self.penalty = objective.penalty(counted as f32, equation.fitted_rows());
        let gram_share = f32::from(!objective.explicit && equation.gram.full.is_none());
        for (slot, gram) in floats_mut(&mut self.diagonal).iter_mut().zip(floats(&equation.gram.diagonal)) {
            *slot = gram_share * gram + self.penalty;
        }
        if let Some(tail) = self.diagonal.get_mut(equation.gram.diagonal.len()) {
            tail.0[0][0] = objective.bias_reg;
        }
        counted
    }

    #[inline(always)]
    pub fn bind<'a, L: Lanes, B: Stored>(&'a self, lanes: L, equation: &'a Equation<B>) -> BoundSystem<'a, L, B> {
        let fixed = equation.factors.blocks();
        let stride = equation.factors.blocks_per_row();
        BoundSystem { lanes, equation, system: self, groups: &self.groups, fixed, stride }
    }
}

impl Group {
    /// Called apart for full groups, where the known length lets it vectorise.
    #[inline(always)]
    fn fill<B: Stored>(&mut self, equation: &Equation<B>, columns: &[u32], values: &[f32]) {
        for (lane, (&column, &value)) in columns.iter().zip(values).enumerate().take(LANES) {
            self.columns[lane] = column;
            (self.weights[lane], self.targets[lane]) = equation.weight_and_target(column, value);
        }
    }
}

/// A loaded system with all that applying it takes.
pub(super) struct BoundSystem<'a, L, B> {
    pub lanes: L,
    pub equation: &'a Equation<'a, B>,
    pub groups: &'a [Group],
    system: &'a System,
    fixed: &'a [B],
    pub stride: usize,
}

impl<L: Lanes, B: Stored> BoundSystem<'_, L, B> {
    #[inline(always)]
    pub fn rows(&self, group: &Group) -> [&[B]; LANES] {
        let mut rows = [&self.fixed[..self.stride]; LANES];
        for (row, &column) in rows.iter_mut().zip(&group.columns) {
            *row = &self.fixed[column as usize * self.stride..][..self.stride];
        }
        rows
    }

    /// `yᵀ·vector` for each of the eight rows.
    #[inline(always)]
    fn dots(&self, rows: &[&[B]; LANES], vector: &[Block]) -> L::Floats {
        let lanes = self.lanes;
        let mut sums = [lanes.splat(0.0); LANES];
        for (at, block) in vector[..self.stride].iter().enumerate() {
            let [low, high] = block.load(lanes);
            for (sum, row) in sums.iter_mut().zip(rows) {
                let [row_low, row_high] = row[at].load(lanes);
                *sum = lanes.mul_add(row_high, high, lanes.mul_add(row_low, low, *sum));
            }
        }
        let dots = lanes.sums(sums);
        match vector.get(self.stride) {
            Some(tail) => lanes.add(dots, lanes.splat(tail.0[0][0])),
            None => dots,
        }
    }

    /// `out += Σ scale·y` over the eight rows.
    #[inline(always)]
    pub fn add_rows(&self, rows: &[&[B]; LANES], scales: L::Floats, out: &mut [Block]) {
        let lanes = self.lanes;
        let mut splats = [scales; LANES];
        for (splat, scale) in splats.iter_mut().zip(lanes.store(scales)) {
            *splat = lanes.splat(scale);
        }
        for (at, block) in out[..self.stride].iter_mut().enumerate() {
            let [mut low, mut high] = block.load(lanes);
            for (&scale, row) in splats.iter().zip(rows) {
                let [row_low, row_high] = row[at].load(lanes);
                (low, high) = (lanes.mul_add(scale, row_low, low), lanes.mul_add(scale, row_high, high));
            }
            *block = Block([lanes.store(low), lanes.store(high)]);
        }
        if let Some(tail) = out.get_mut(self.stride) {
            tail.0[0][0] += lanes.sum(scales);
        }
    }

    #[inline(always)]
    fn look_ahead(&self, from: usize) {
        if let Some(group) = self.groups.get(from + LOOK_AHEAD) {
            prefetch(self.fixed, self.stride, &group.columns);
        }
    }

    /// Whether the row's events overflow the cache, so that later passes have to fetch them again.
    #[inline(always)]
    fn is_long(&self) -> bool {
        self.groups.len() * LANES * self.stride * size_of::<B>() > 128 << 10
    }

    /// Row `at` of `g·YᵀY + λ·I`.
    #[inline(always)]
    pub fn shared_row(&self, at: usize, out: &mut [Block]) {
        match self.full_gram().filter(|full| at < full.rows()) {
            Some(full) => out.copy_from_slice(full.row(at)),
            None => out.fill(Block::default()),
        }
        if let Some(slot) = floats_mut(out).get_mut(at) {
            *slot += floats(&self.system.diagonal)[at];
        }
    }

    #[inline(always)]
    fn full_gram(&self) -> Option<&Matrix> {
        self.equation.gram.full.as_ref().filter(|_| !self.equation.objective.explicit)
    }

    /// `out = sign · (g·YᵀY + λ·I)·vector`
    #[inline(always)]
    fn apply_shared(&self, vector: &[Block], sign: f32, out: &mut [Block]) {
        for ((out, value), diagonal) in
            floats_mut(out).iter_mut().zip(floats(vector)).zip(floats(&self.system.diagonal))
        {
            *out = sign * diagonal * value;
        }
        if let Some(full) = self.full_gram() {
            for (row, &value) in floats(vector)[..full.width()].iter().enumerate().filter(|(_, value)| **value != 0.0) {
                self.lanes.add_scaled(out, sign * value, full.row(row));
            }
        }
    }

    /// `out = Σ b·y + λ·prior - A·solution`
    #[inline(always)]
    pub fn residual(&self, solution: &[Block], prior: &[Block], out: &mut [Block]) {
        let lanes = self.lanes;
        self.apply_shared(solution, -1.0, out);
        for ((out, prior), penalty) in floats_mut(out).iter_mut().zip(floats(prior)).zip(floats(&self.system.diagonal))
        {
            *out += penalty * prior;
        }
        for (at, group) in self.groups.iter().enumerate() {
            self.look_ahead(at);
            let rows = self.rows(group);
            let weights = lanes.mul(lanes.load(&group.weights), lanes.splat(-1.0));
            self.add_rows(&rows, lanes.mul_add(weights, self.dots(&rows, solution), lanes.load(&group.targets)), out);
        }
    }

    /// Returns `vectorᵀ·A·vector`, and sets `out = A·vector` if `PRODUCT`. Without it the work is half.
    #[inline(always)]
    pub fn curvature<const PRODUCT: bool>(&self, vector: &[Block], out: &mut [Block]) -> f32 {
        let lanes = self.lanes;
        self.apply_shared(vector, 1.0, out);
        let shared = lanes.dot(vector, out);
        let mut squares = lanes.splat(0.0);
        let is_long = self.is_long();
        for (at, group) in self.groups.iter().enumerate() {
            if is_long {
                self.look_ahead(at);
            }
            let rows = self.rows(group);
            let dots = self.dots(&rows, vector);
            let scales = lanes.mul(lanes.load(&group.weights), dots);
            squares = lanes.mul_add(scales, dots, squares);
            if PRODUCT {
                self.add_rows(&rows, scales, out);
            }
        }
        shared + lanes.sum(squares)
    }

    /// The inverse of the diagonal that `A` would have if the row's events were typical of the fixed side.
    #[inline(always)]
    pub fn invert_diagonal(&self, out: &mut [Block]) {
        let Equation { objective, gram, factors, .. } = self.equation;
        let gram_share = f32::from(!objective.explicit) + self.system.total_weight / self.equation.fitted_rows() as f32;
        let out = floats_mut(out);
        for (out, gram) in out.iter_mut().zip(floats(&gram.diagonal)) {
            *out = 1.0 / (gram_share * gram + self.system.penalty);
        }
        // Padding stays out of the solve, and so stays zero.
        out[factors.width()..].fill(0.0);
        if let Some(bias) = out.get_mut(self.stride * BLOCK) {
            *bias = 1.0 / (self.system.total_weight + objective.bias_reg);
        }
    }
}

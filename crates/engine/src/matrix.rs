//! Dense rows, padded with zeros to whole SIMD blocks.

use std::marker::PhantomData;

use bytemuck::{Pod, Zeroable, cast_slice, cast_slice_mut};
use memmap2::MmapMut;
use ndarray::{ArrayView2, s};
use rayon::prelude::*;

pub use crate::simd::Block;
use crate::simd::{LANES, Lanes, add_scaled, inverse_norm};

pub const BLOCK: usize = 2 * LANES;

/// A [`Block`] rounded to 16 bits a value. Training is bound by fetching rows, and these are half the size.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(32))]
pub struct PackedBlock([u32; LANES]);

impl From<&Block> for PackedBlock {
    /// Each word is read twice: whole, and shifted up. The upper half is rounded knowing what lies below it.
    #[inline]
    fn from(Block([first, second]): &Block) -> Self {
        Self(std::array::from_fn(|i| {
            let low = (first[i].to_bits().wrapping_add(0x8000)) >> 16;
            // The smallest magnitude is kept clear of subnormals, which are slow to multiply.
            let magnitude = second[i].abs().max(1e-18).to_bits();
            (second[i].to_bits() & 0x8000_0000) | ((magnitude + 0x8000 - low) & 0x7fff_0000) | low
        }))
    }
}

/// A way to store sixteen values.
pub trait Stored: Pod + Send + Sync {
    fn load<L: Lanes>(&self, lanes: L) -> [L::Floats; 2];
}

impl Stored for Block {
    #[inline(always)]
    fn load<L: Lanes>(&self, lanes: L) -> [L::Floats; 2] {
        [lanes.load(&self.0[0]), lanes.load(&self.0[1])]
    }
}

impl Stored for PackedBlock {
    #[inline(always)]
    fn load<L: Lanes>(&self, lanes: L) -> [L::Floats; 2] {
        lanes.unpack(&self.0)
    }
}

#[inline(always)]
pub fn floats(blocks: &[Block]) -> &[f32] {
    cast_slice(blocks)
}

#[inline(always)]
pub fn floats_mut(blocks: &mut [Block]) -> &mut [f32] {
    cast_slice_mut(blocks)
}

/// A vector of `width` zeros.
pub fn zeros(width: usize) -> Vec<Block> {
    vec![Block::default(); width.div_ceil(BLOCK)]
}

/// Whole rows of this width, without their padding.
pub fn view(blocks: &[Block], width: usize) -> ArrayView2<'_, f32> {
    let stride = width.next_multiple_of(BLOCK);
    let padded = ArrayView2::from_shape((blocks.len() * BLOCK / stride, stride), floats(blocks));
    padded.expect("whole rows").slice_move(s![.., ..width])
}

/// Zeroed, page-aligned memory on huge pages where the system has them, since rows are fetched at random.
pub struct Pages<T> {
    map: MmapMut,
    element: PhantomData<T>,
}

impl<T: Pod> Pages<T> {
    pub fn zeroed(len: usize) -> Self {
        let map = MmapMut::map_anon(len * size_of::<T>()).expect("out of memory");
        #[cfg(target_os = "linux")]
        map.advise(memmap2::Advice::HugePage).ok();
        Self { map, element: PhantomData }
    }

    #[inline(always)]
    pub fn as_slice(&self) -> &[T] {
        cast_slice(&self.map)
    }

    #[inline(always)]
    pub fn as_mut_slice(&mut self) -> &mut [T] {
        cast_slice_mut(&mut self.map)
    }
}

pub struct Matrix<B = Block> {
    pages: Pages<B>,
    rows: usize,
    width: usize,
}

impl<B: Stored> Matrix<B> {
    pub fn zeros(rows: usize, width: usize) -> Self {
        Self { pages: Pages::zeroed(rows * width.div_ceil(BLOCK)), rows, width }
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn width(&self) -> usize {
        self.width
    }

    #[inline(always)]
    pub fn blocks_per_row(&self) -> usize {
        self.width.div_ceil(BLOCK)
    }

    #[inline(always)]
    pub fn blocks(&self) -> &[B] {
        self.pages.as_slice()
    }

    pub fn blocks_mut(&mut self) -> &mut [B] {
        self.pages.as_mut_slice()
    }

    /// The rows as they lie in memory, padding included.
    pub fn words(&self) -> &[u32] {
        cast_slice(self.blocks())
    }

    pub fn words_mut(&mut self) -> &mut [u32] {
        cast_slice_mut(self.blocks_mut())
    }

    #[inline(always)]
    pub fn row(&self, row: usize) -> &[B] {
        &self.blocks()[row * self.blocks_per_row()..][..self.blocks_per_row()]
    }

    pub fn row_mut(&mut self, row: usize) -> &mut [B] {
        let stride = self.blocks_per_row();
        &mut self.blocks_mut()[row * stride..][..stride]
    }
}

impl<B: Stored> Clone for Matrix<B> {
    fn clone(&self) -> Self {
        let mut copy = Self::zeros(self.rows, self.width);
        copy.blocks_mut().copy_from_slice(self.blocks());
        copy
    }
}

impl Matrix {
    pub fn from_fn(rows: usize, width: usize, value: impl Fn(usize, usize) -> f32 + Sync) -> Self {
        let mut matrix = Self::zeros(rows, width);
        let stride = matrix.blocks_per_row().max(1);
        matrix.blocks_mut().par_chunks_mut(stride).enumerate().for_each(|(row, blocks)| {
            for (column, slot) in floats_mut(blocks)[..width].iter_mut().enumerate() {
                *slot = value(row, column);
            }
        });
        matrix
    }

    /// A copy of the rows that `source` gives, and zeros where it gives none.
    pub fn gathered<'a>(rows: usize, width: usize, source: impl Fn(usize) -> Option<&'a [Block]>) -> Self {
        let mut matrix = Self::zeros(rows, width);
        (0..rows)
            .filter_map(|row| Some((row, source(row)?)))
            .for_each(|(row, it)| matrix.row_mut(row).copy_from_slice(it));
        matrix
    }

    /// The rows that `source` gives, each scaled to length 1.
    pub fn directions<'a>(rows: usize, width: usize, source: impl Fn(usize) -> &'a [Block]) -> Self {
        let mut matrix = Self::zeros(rows, width);
        (0..rows).for_each(|row| add_scaled(matrix.row_mut(row), inverse_norm(source(row)), source(row)));
        matrix
    }

    pub fn view(&self) -> ArrayView2<'_, f32> {
        view(self.blocks(), self.width)
    }

    /// A row without its padding.
    pub fn values(&self, row: usize) -> &[f32] {
        &floats(self.row(row))[..self.width]
    }

    pub fn is_finite(&self) -> bool {
        self.blocks().par_chunks(4096).all(|blocks| all_finite(floats(blocks)))
    }
}

/// Does not stop early, so that it vectorises.
pub fn all_finite(values: &[f32]) -> bool {
    values.iter().fold(true, |finite, value| finite & value.is_finite())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::simd::Portable;

    #[test]
    fn packing_keeps_eight_bits() {
        let matrix = Matrix::from_fn(200, BLOCK, |row, column| ((row * BLOCK + column) as f32).sin() * row as f32);
        for block in matrix.blocks() {
            let unpacked = PackedBlock::from(block).load(Portable);
            for (packed, exact) in unpacked.as_flattened().iter().zip(block.0.as_flattened()) {
                assert!((packed - exact).abs() <= exact.abs() / 256.0 + 2e-18, "{packed} for {exact}");
            }
        }
    }
}

//! Compressed sparse rows. Offsets are `usize`, so the number of entries is not held to 2^32.

use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;

use crate::simd::prefetch;

/// How many entries ahead a loop over scattered places fetches.
pub(crate) const AHEAD: usize = 32;

#[inline(always)]
pub(crate) fn prefetch_at<T>(values: &[T], at: Option<&u32>) {
    if let Some(value) = at.and_then(|&at| values.get(at as usize)) {
        prefetch(std::slice::from_ref(value));
    }
}

/// Which columns each row holds, in ascending order.
#[derive(Debug, PartialEq)]
pub struct CsrIndices {
    pub offsets: Vec<usize>,
    pub columns: Vec<u32>,
}

impl Default for CsrIndices {
    fn default() -> Self {
        Self { offsets: vec![0], columns: Vec::new() }
    }
}

impl CsrIndices {
    pub fn rows(&self) -> usize {
        self.offsets.len() - 1
    }

    #[inline]
    pub fn range(&self, row: usize) -> Range<usize> {
        self.offsets[row]..self.offsets[row + 1]
    }

    #[inline]
    pub fn row(&self, row: usize) -> &[u32] {
        &self.columns[self.range(row)]
    }

    pub fn push_row(&mut self, columns: impl IntoIterator<Item = u32>) {
        self.columns.extend(columns);
        self.offsets.push(self.columns.len());
    }

    /// Swaps rows and columns, carrying along `value(entry)` for each entry.
    pub fn transpose<T: Copy + Default + Send>(
        &self,
        columns: usize,
        value: impl Fn(usize) -> T + Sync,
    ) -> (Self, Vec<T>) {
        let offsets = offsets_of(&self.columns, columns);
        let mut rows = vec![0; self.columns.len()];
        let mut values = vec![T::default(); self.columns.len()];
        // Each thread owns a span of columns and picks its entries out of every row.
        let spans = balanced_spans(&offsets, rayon::current_num_threads());
        let sizes = || spans.iter().map(|span| offsets[span.end] - offsets[span.start]);
        (&spans, split_mut(&mut rows, sizes()), split_mut(&mut values, sizes())).into_par_iter().for_each(
            |(span, rows, values)| {
                let mut next: Vec<usize> = offsets[span.clone()].iter().map(|at| at - offsets[span.start]).collect();
                for row in 0..self.rows() {
                    let held = self.row(row);
                    let first = held.partition_point(|&column| (column as usize) < span.start);
                    for (entry, &column) in (self.offsets[row] + first..).zip(&held[first..]) {
                        let Some(slot) = next.get_mut(column as usize - span.start) else { break };
                        rows[*slot] = row as u32;
                        values[*slot] = value(entry);
                        *slot += 1;
                    }
                }
            },
        );
        (Self { offsets, columns: rows }, values)
    }
}

/// Where each key's entries would start if `keys` were sorted, and then the total.
pub fn offsets_of(keys: &[u32], distinct: usize) -> Vec<usize> {
    let mut offsets = vec![0; distinct + 1];
    for (at, &key) in keys.iter().enumerate() {
        prefetch_at(&offsets, keys.get(at + AHEAD));
        offsets[key as usize + 1] += 1;
    }
    for key in 0..distinct {
        offsets[key + 1] += offsets[key];
    }
    offsets
}

/// Cuts the rows into `parts` spans with about as many entries each.
pub(crate) fn balanced_spans(offsets: &[usize], parts: usize) -> Vec<Range<usize>> {
    let rows = offsets.len() - 1;
    let start = |part: usize| match part {
        _ if part == parts => rows,
        _ => offsets[..rows].partition_point(|&offset| offset < offsets[rows] / parts * part),
    };
    (0..parts).map(|part| start(part)..start(part + 1)).collect()
}

pub(crate) fn split_mut<T>(mut values: &mut [T], sizes: impl Iterator<Item = usize>) -> Vec<&mut [T]> {
    sizes.map(|size| values.split_off_mut(..size).expect("sizes add up to the length")).collect()
}

#[derive(Debug, Default, PartialEq)]
pub struct Sparse {
    pub pattern: Arc<CsrIndices>,
    pub values: Vec<f32>,
}

impl Sparse {
    #[inline]
    pub fn row(&self, row: usize) -> (&[u32], &[f32]) {
        (self.pattern.row(row), &self.values[self.pattern.range(row)])
    }

    pub fn transpose(&self, columns: usize) -> Self {
        let (pattern, values) = self.pattern.transpose(columns, |entry| self.values[entry]);
        Self { pattern: Arc::new(pattern), values }
    }
}

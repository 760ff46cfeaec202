//! Each item's embeddings, side by side in one row.

use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::ids::{Ids, Item};
use crate::matrix::{BLOCK, Block, Matrix, all_finite, floats_mut};
use crate::simd::dot;

/// One embedding column of the catalogue.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Space {
    pub name: String,
    pub width: usize,
}

#[derive(Debug, thiserror::Error)]
pub enum VectorError {
    #[error("has {found} numbers, but those of the column `{}` have {}", space.name, space.width)]
    Width { found: usize, space: Space },
    #[error("has a number that is missing or not finite")]
    NotFinite,
}

impl Space {
    /// Writes `values` at length 1, since only their direction counts. Zeros stay zeros, and mean "no embedding".
    pub fn write(&self, values: &[f32], out: &mut [Block]) -> Result<(), VectorError> {
        if values.len() != self.width {
            return Err(VectorError::Width { found: values.len(), space: self.clone() });
        }
        if !all_finite(values) {
            return Err(VectorError::NotFinite);
        }
        let length = values.iter().map(|&value| f64::from(value).powi(2)).sum::<f64>().sqrt().max(f64::MIN_POSITIVE);
        floats_mut(out).iter_mut().zip(values).for_each(|(slot, &value)| *slot = (f64::from(value) / length) as f32);
        Ok(())
    }
}

pub struct Embeddings {
    /// Every item that can be ranked: those with events, and those with an embedding.
    pub items: Arc<Ids>,
    pub spaces: Vec<Space>,
    /// Each space starts on a block, and is of length 1 or all zeros.
    pub rows: Matrix,
}

impl Embeddings {
    /// The width of a row that holds all of `spaces`.
    pub fn width(spaces: &[Space]) -> usize {
        spaces.split_last().map_or(0, |(last, others)| Self::blocks_of(spaces, others.len()).start * BLOCK + last.width)
    }

    /// Where in a row one space lies.
    pub fn blocks_of(spaces: &[Space], space: usize) -> Range<usize> {
        let start = spaces[..space].iter().map(|space| space.width.div_ceil(BLOCK)).sum();
        start..start + spaces[space].width.div_ceil(BLOCK)
    }

    pub fn has(&self, item: Item) -> bool {
        is_present(self.rows.row(item.row()))
    }

    /// Those of `items`, with zeros for any that has none.
    pub fn select(&self, items: Arc<Ids>) -> Self {
        let rows = Matrix::gathered(items.len(), self.rows.width(), |row| {
            self.items.find(items.get(row as u32)).map(|known| self.rows.row(known as usize))
        });
        Self { items, spaces: self.spaces.clone(), rows }
    }

    /// The rows of `items`, each scaled to length 1 over all its spaces.
    pub fn directions(&self, items: &[Item]) -> Matrix {
        Matrix::directions(items.len(), self.rows.width(), |at| self.rows.row(items[at].row()))
    }
}

pub(crate) fn is_present(embedding: &[Block]) -> bool {
    dot(embedding, embedding) > 0.0
}

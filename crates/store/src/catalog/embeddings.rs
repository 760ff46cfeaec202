//! Finds a catalogue's columns of embeddings, and reads them.

use std::borrow::Cow;
use std::sync::Arc;

use alsike_engine::content::{Embeddings, Space};
use alsike_engine::ids::Ids;
use alsike_engine::matrix::Matrix;
use rayon::prelude::*;

use super::cells::{FieldCells, Located};
use alsike_tables::error::Result;
use alsike_tables::names;
use alsike_tables::table::Cell;

/// Under another name, a shorter list of numbers is more likely sizes or coordinates.
const LEAST_UNNAMED_WIDTH: usize = 8;
/// This many cells decide whether a column holds embeddings.
const SAMPLE: usize = 100;

/// A list of numbers as Parquet, JSON, PostgreSQL or NumPy writes it.
fn vector(cell: Cell<'_>) -> Option<Cow<'_, [f32]>> {
    match cell {
        Cell::Vector(values) => Some(values.into()),
        Cell::Text(text) => {
            let inner = text.strip_prefix(['[', '{', '('])?.strip_suffix([']', '}', ')'])?;
            let words = inner.split([',', ' ', '\n', '\r']).filter(|word| !word.is_empty());
            words.map(|word| word.trim_matches('"').parse().ok()).collect::<Option<Vec<f32>>>().map(Cow::from)
        }
        _ => None,
    }
}

/// The space of a column, if it holds embeddings. `is_recorded` says that `enrich` made it as one.
pub(super) fn space(cells: &FieldCells, name: &str, is_recorded: bool) -> Option<Space> {
    let sample: Vec<_> = cells.present().take(SAMPLE).map(|it| vector(it.cell)).collect();
    let vectors: Vec<_> = sample.iter().flatten().filter(|values| !values.is_empty()).collect();
    let mut widths: Vec<usize> = vectors.iter().map(|values| values.len()).collect();
    widths.sort_unstable();
    let width = *widths.get(widths.len() / 2).filter(|&&width| width > 1)?;
    let normalized = names::normalized(name);
    let is_named = is_recorded
        || ["embed", "vector"].iter().any(|word| normalized.contains(word))
        || names::is_among(name, "emb vec");
    let has_fractions = vectors.iter().any(|values| values.iter().any(|value| value.fract() != 0.0));
    let is_mostly = |count: usize| 2 * count > sample.len();
    let looks_so =
        width >= LEAST_UNNAMED_WIDTH && has_fractions && is_mostly(widths.iter().filter(|&&it| it == width).count());
    (is_named || looks_so).then(|| Space { name: name.into(), width })
}

/// The embedding columns.
pub(super) struct EmbeddingColumns<'a>(pub Vec<(Space, FieldCells<'a>)>);

impl EmbeddingColumns<'_> {
    /// `None` for a cell that is blank or an empty list.
    fn values<'a>(cell: Option<Located<'a>>) -> Result<Option<(Located<'a>, Cow<'a, [f32]>)>> {
        let Some(it) = cell.filter(|it| !it.is_missing()) else { return Ok(None) };
        let values =
            vector(it.cell).ok_or_else(|| it.error("is not a list of numbers, as the other embeddings are"))?;
        Ok((!values.is_empty()).then_some((it, values)))
    }

    /// Also true of a cell that cannot be read, so that [`read`](Self::read) reports it.
    pub fn has_any(&self, source_row: usize) -> bool {
        self.0.iter().any(|(_, cells)| {
            Self::values(cells.get(source_row))
                .map_or(true, |it| it.is_some_and(|(_, values)| values.iter().any(|&value| value != 0.0)))
        })
    }

    /// `source_rows` has each item's row of the files.
    pub fn read(&self, items: Arc<Ids>, source_rows: &[Option<usize>]) -> Result<Embeddings> {
        let spaces: Vec<Space> = self.0.iter().map(|(space, _)| space.clone()).collect();
        let mut rows = Matrix::zeros(items.len(), Embeddings::width(&spaces));
        let stride = rows.blocks_per_row();
        let fill = |(out, source_row): (&mut [_], &Option<usize>)| {
            self.0.iter().enumerate().try_for_each(|(at, (space, cells))| {
                let Some((it, values)) = Self::values(source_row.and_then(|row| cells.get(row)))? else {
                    return Ok(());
                };
                space
                    .write(&values, &mut out[Embeddings::blocks_of(&spaces, at)])
                    .map_err(|error| it.error(&error.to_string()))
            })
        };
        let failed = rows.blocks_mut().par_chunks_mut(stride).zip(source_rows).map(fill).find_first(Result::is_err);
        failed.unwrap_or(Ok(())).map(|()| Embeddings { items, spaces, rows })
    }
}

//! Some rows of one side with all their events, as one machine of a cluster holds them.

use std::sync::Arc;

use alsike_engine::matrix::Matrix;
use alsike_engine::model::Side;
use alsike_engine::outliers::Outliers;
use alsike_engine::sparse::{CsrIndices, Sparse};

use super::step::Step;
use crate::prior;

pub struct RowSet {
    /// Which row of the side each row of `events` is.
    pub rows: Vec<u32>,
    pub events: Sparse,
}

#[derive(Default)]
struct Builder {
    rows: Vec<u32>,
    pattern: CsrIndices,
    values: Vec<f32>,
}

impl Builder {
    fn push(&mut self, row: u32, columns: impl Iterator<Item = u32>, values: impl Iterator<Item = f32>) {
        self.rows.push(row);
        self.pattern.push_row(columns);
        self.values.extend(values);
    }

    fn finish(self) -> RowSet {
        RowSet { rows: self.rows, events: Sparse { pattern: Arc::new(self.pattern), values: self.values } }
    }
}

/// The events that items are solved from, each times its user's [weight](Outliers::user_weights).
pub(super) fn by_item(by_user: &Sparse, items: usize, outliers: &Outliers) -> Sparse {
    let weights = outliers.user_weights(by_user);
    if weights.iter().all(|&weight| weight == 1.0) {
        return by_user.transpose(items);
    }
    let mut ordinary = Builder::default();
    for (user, weight) in weights.into_iter().enumerate() {
        let (columns, values) = if weight > 0.0 { by_user.row(user) } else { Default::default() };
        ordinary.push(user as u32, columns.iter().copied(), values.iter().map(|value| weight * value));
    }
    ordinary.finish().events.transpose(items)
}

impl RowSet {
    /// These users' events as rows of items, which are dealt in turn into `parts` sets for [`Self::joined`].
    pub fn dealt(&self, items: usize, parts: usize, outliers: &Outliers) -> impl Iterator<Item = Self> {
        let transposed = by_item(&self.events, items, outliers);
        (0..parts).map(move |part| {
            let mut set = Builder::default();
            for row in (part..items).step_by(parts).filter(|&row| !transposed.pattern.row(row).is_empty()) {
                let (columns, values) = transposed.row(row);
                set.push(row as u32, columns.iter().map(|&own| self.rows[own as usize]), values.iter().copied());
            }
            set.finish()
        })
    }

    /// Brings together the events that `parts` hold of each row. Their order makes no difference.
    pub fn joined(parts: &[Self]) -> Self {
        let mut pieces: Vec<_> =
            parts.iter().flat_map(|part| part.rows.iter().enumerate().map(move |(at, &row)| (row, part, at))).collect();
        pieces.sort_by_key(|&(row, ..)| row);
        let mut set = Builder::default();
        let mut events = Vec::new();
        for of_row in pieces.chunk_by(|a, b| a.0 == b.0) {
            events.clear();
            for (columns, values) in of_row.iter().map(|&(_, part, at)| part.events.row(at)) {
                events.extend(columns.iter().copied().zip(values.iter().copied()));
            }
            events.sort_by_key(|&(column, _)| column);
            set.push(of_row[0].0, events.iter().map(|event| event.0), events.iter().map(|event| event.1));
        }
        set.finish()
    }

    /// The same rows, in sets of little more than `events` events.
    pub fn sliced(&self, events: usize) -> impl Iterator<Item = Self> {
        let mut rows = self.rows.iter().enumerate();
        std::iter::from_fn(move || {
            let mut set = Builder::default();
            while set.values.len() < events
                && let Some((at, &row)) = rows.next()
            {
                let (columns, values) = self.events.row(at);
                set.push(row, columns.iter().copied(), values.iter().copied());
            }
            (!set.rows.is_empty()).then(|| set.finish())
        })
    }

    /// These rows after `step`, which starts from their values in `whole`.
    pub fn solve(&self, step: &Step, whole: &Side) -> Side {
        let mut solved = self.pick(whole);
        let prior = step.prior.map(|prior| self.pick(prior));
        Step { prior: prior.as_ref(), ..*step }.solve(&self.events, &mut solved);
        solved
    }

    /// These items' part of [`Events::sum_raters`](super::Events::sum_raters).
    pub fn sum_raters(&self, users: &Side) -> Side {
        prior::sum_raters(users, &self.events.pattern)
    }

    fn pick(&self, whole: &Side) -> Side {
        let row = |at: usize| Some(whole.factors.row(self.rows[at] as usize));
        let factors = Matrix::gathered(self.rows.len(), whole.factors.width(), row);
        Side { factors, biases: self.rows.iter().filter_map(|&row| whole.biases.get(row as usize)).copied().collect() }
    }
}

/// Copies the rows of `part` over these `rows` of `whole`.
pub fn place(part: &Side, rows: &[u32], whole: &mut Side) {
    for (at, &row) in rows.iter().enumerate() {
        whole.factors.row_mut(row as usize).copy_from_slice(part.factors.row(at));
    }
    rows.iter().zip(&part.biases).for_each(|(&row, &bias)| whole.biases[row as usize] = bias);
}

#[cfg(test)]
mod tests {
    use super::*;

    fn users(rows: impl Iterator<Item = u32>) -> RowSet {
        let mut set = Builder::default();
        for user in rows {
            let items = || (0..20).filter(move |item| (user * 7 + item * item) % 3 == 0);
            set.push(user, items(), items().map(|item| (user * 100 + item) as f32));
        }
        set.finish()
    }

    #[test]
    fn dealing_and_joining_is_a_transpose() {
        let by_item = users(0..30).events.transpose(20);
        let mut shards = vec![users((1..30).step_by(2).rev()), users(0..0)];
        shards.extend(users((0..30).step_by(2)).sliced(25));
        let mut items = Vec::new();
        for part in 0..3 {
            let set = RowSet::joined(&Vec::from_iter(
                shards.iter().filter_map(|shard| shard.dealt(20, 3, &Outliers::default()).nth(part)),
            ));
            for (at, &item) in set.rows.iter().enumerate() {
                assert_eq!(set.events.row(at), by_item.row(item as usize));
            }
            items.extend(set.rows);
        }
        items.sort_unstable();
        assert_eq!(items, Vec::from_iter(0..20));
    }
}

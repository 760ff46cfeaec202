//! Puts the shards' histories in the order of users, without holding any twice.

use std::sync::Arc;

use alsike_engine::histories::Histories;
use alsike_engine::sparse::{CsrIndices, Sparse};
use alsike_engine::time::Millis;

pub struct HistoriesBuilder {
    pattern: CsrIndices,
    totals: Vec<f32>,
    last_times: Vec<Millis>,
    missing: usize,
}

impl HistoriesBuilder {
    /// `pairs` counts each user's items.
    pub fn new(pairs: &[u32]) -> Self {
        let mut offsets = vec![0];
        pairs.iter().for_each(|&count| offsets.push(offsets[offsets.len() - 1] + count as usize));
        let missing = offsets[pairs.len()];
        let pattern = CsrIndices { offsets, columns: vec![0; missing] };
        Self { pattern, totals: vec![0.0; missing], last_times: Vec::new(), missing }
    }

    /// `None` if a user has another number of items than was announced.
    pub fn place(&mut self, users: &[u32], shard: &Histories) -> Option<()> {
        if self.last_times.len() < shard.last_times.len() {
            self.last_times = vec![0; self.totals.len()];
        }
        for (at, &user) in users.iter().enumerate() {
            let from = shard.totals.pattern.range(at);
            let to = self.pattern.range(user as usize);
            self.missing = self.missing.checked_sub(from.len()).filter(|_| from.len() == to.len())?;
            self.pattern.columns[to.clone()].copy_from_slice(shard.totals.pattern.row(at));
            self.totals[to.clone()].copy_from_slice(&shard.totals.values[from.clone()]);
            if !self.last_times.is_empty() {
                self.last_times[to].copy_from_slice(shard.last_times.get(from)?);
            }
        }
        Some(())
    }

    /// `None` if some users never came.
    pub fn finish(self) -> Option<Histories> {
        let totals = Sparse { pattern: Arc::new(self.pattern), values: self.totals };
        (self.missing == 0).then_some(Histories { totals, last_times: self.last_times })
    }
}

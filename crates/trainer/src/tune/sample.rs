//! A part of a large log that is quick to search on.

use std::borrow::Cow;

use alsike_engine::events::EventLog;
use alsike_engine::settings::Objective;

use crate::split::{hash, is_drawn};

/// A log of up to this many events is searched whole.
const WHOLE_UP_TO: f64 = 2e6;
/// A larger log gives at least this share of its users, until the sample has `MOST_EVENTS`.
const LEAST_SHARE: f64 = 0.1;
const MOST_EVENTS: f64 = 6e6;

pub(super) struct Sample<'a> {
    pub log: Cow<'a, EventLog>,
    pub share: f64,
}

impl<'a> Sample<'a> {
    /// Takes users whole, so that histories are as long as they really are.
    pub fn of(log: &'a EventLog, seed: u64) -> Self {
        let events = log.len() as f64;
        let share = (WHOLE_UP_TO / events).max(LEAST_SHARE).min(MOST_EVENTS / events);
        if share >= 1.0 {
            return Self { log: Cow::Borrowed(log), share: 1.0 };
        }
        let drawn: Vec<bool> = (0..log.users.len()).map(|user| is_drawn(hash(seed, user, 1), share)).collect();
        // An item that one drawn user has would cost a row in every fit, and teach nothing.
        let mut users = vec![0u8; log.items.len()];
        for pair in (0..drawn.len()).filter(|&user| drawn[user]).flat_map(|user| log.pairs(user)) {
            let count = &mut users[log.columns.items[pair.start] as usize];
            *count = count.saturating_add(1);
        }
        Self { log: Cow::Owned(log.select(|user, at| drawn[user] && users[log.columns.items[at] as usize] > 1)), share }
    }

    /// What to multiply `reg` by for the whole log.
    ///
    /// Since the two sides can trade scale, what counts is the product of a user's and an item's penalty. It has to
    /// grow with the number of users, as the rest of the loss does.
    pub fn reg_correction(&self, whole: &EventLog, objective: &Objective) -> f32 {
        let per_user = |log: &EventLog| {
            let (users, items, events) = (log.users.len(), log.items.len(), log.len() as f32);
            objective.penalty(events / users as f32, items) * objective.penalty(events / items as f32, users)
                / users as f32
        };
        (per_user(&self.log) / per_user(whole)).sqrt()
    }
}

//! A part of a large log that is quick to search on.

use std::borrow::Cow;

use alsike_engine::events::EventLog;
use alsike_engine::settings::Objective;
use serde::{Deserialize, Serialize};

use crate::split::{hash, is_drawn};

/// A log of up to this many events is searched whole.
const WHOLE_UP_TO: f64 = 2e6;
/// A larger log gives at least this share of its users, until the sample has `MOST_EVENTS`.
const LEAST_SHARE: f64 = 0.1;
const MOST_EVENTS: f64 = 6e6;

/// How large a log is.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Size {
    pub users: usize,
    pub items: usize,
    pub events: usize,
}

impl Size {
    pub fn of(log: &EventLog) -> Self {
        Self { users: log.users.len(), items: log.items.len(), events: log.len() }
    }

    fn sampled_share(self) -> f64 {
        let events = self.events as f64;
        (WHOLE_UP_TO / events).max(LEAST_SHARE).min(MOST_EVENTS / events)
    }

    /// Whether the search on a log of this size looks at the user in row `user`.
    pub fn samples(self, seed: u64, user: usize) -> bool {
        is_drawn(hash(seed, user, 1), self.sampled_share())
    }
}

/// `log` and the size of the `whole` that it was drawn from, less enormous users and the items that only they have.
pub(crate) fn without_enormous_users(log: &EventLog, whole: Size) -> (Cow<'_, EventLog>, Size) {
    let is_enormous = log.enormous_users();
    if !(0..log.users.len()).any(&is_enormous) {
        return (Cow::Borrowed(log), whole);
    }
    let rest = log.select(|user, _| !is_enormous(user));
    let whole = Size {
        users: whole.users - (log.users.len() - rest.users.len()),
        items: whole.items - (log.items.len() - rest.items.len()),
        events: whole.events - (log.len() - rest.len()),
    };
    (Cow::Owned(rest), whole)
}

pub(crate) struct Sample<'a> {
    pub log: Cow<'a, EventLog>,
    pub share: f64,
}

impl<'a> Sample<'a> {
    /// Takes users whole, so that histories are as long as they really are.
    pub fn of(log: &'a EventLog, whole: Size, seed: u64) -> Self {
        let share = whole.sampled_share();
        let holds_only_drawn = log.len() < whole.events;
        if share >= 1.0 {
            return Self { log: Cow::Borrowed(log), share: 1.0 };
        }
        let drawn: Vec<bool> = (0..log.users.len()).map(|user| holds_only_drawn || whole.samples(seed, user)).collect();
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
    pub fn reg_correction(&self, whole: Size, objective: &Objective) -> f32 {
        let per_user = |Size { users, items, events }| {
            let events = events as f32;
            objective.penalty(events / users as f32, items) * objective.penalty(events / items as f32, users)
                / users as f32
        };
        (per_user(Size::of(&self.log)) / per_user(whole)).sqrt()
    }
}

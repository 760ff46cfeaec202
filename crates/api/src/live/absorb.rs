//! Brings the live state into a log for training, so that each event counts once.

use alsike_engine::events::{Additions, Event, EventLog, MAX_EVENTS};
use alsike_engine::time::{DAY, Millis, UNDATED};
use alsike_engine::weighting::{ValueKind, weighted};
use alsike_store::events::types::{event_value, unlisted_event_weight};
use foldhash::{HashMap, HashSet};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::{Deletion, LiveEvent, State, now};
use crate::Result;
use alsike_store::models::Absorbed;
use alsike_tables::Error;

pub const NOBODY_LEFT: &str = "has no events but those of deleted users";

/// An export may give an event its date alone, in another zone. A row that is older still is another event.
const EXPORT_SLACK: Millis = 2 * DAY;

#[derive(Default, Serialize, Deserialize)]
pub struct Absorption {
    pub absorbed: Absorbed,
    /// Live events that the files hold too.
    pub copies: usize,
    /// Rows of the files that belong to deleted users.
    pub forgotten: usize,
}

/// Exports often keep whole seconds, so times are compared in those.
pub(super) fn reaches(files_reach: Option<Millis>, time: Millis) -> bool {
    files_reach.is_none_or(|reach| reach.div_euclid(1000) >= time.div_euclid(1000))
}

/// The latest time of `log`. A stray date in the future would make every live event look exported.
pub fn files_reach(log: &EventLog, now: Millis) -> Option<Millis> {
    log.columns.times.par_iter().copied().filter(|&time| time != UNDATED && time <= now + DAY).max()
}

/// Drops the earlier events of deleted users from `log`, and adds the live events that it lacks.
pub fn absorb(log: EventLog, state: &mut State, plain: bool) -> Result<(EventLog, Absorption)> {
    let (files_reach, position) = (files_reach(&log, now()), state.position()?);
    let absorbed = Absorbed { position, events: 0, files_reach, files_read: now() };
    let Some(through) = absorbed.position.as_ref().map(|position| position.sequence) else {
        return Ok((log, Absorption { absorbed, ..Absorption::default() }));
    };
    let marks = state.deletions(0)?;
    match absorb_changes(
        log,
        absorbed,
        &marks,
        |take| {
            let mut range = 0..through;
            while let Some(page) = state.next_events(&mut range)? {
                take(&page)?;
            }
            Ok(())
        },
        plain,
    )? {
        (log, _) if log.is_empty() => Err(Error::table("the input", NOBODY_LEFT).into()),
        absorbed => Ok(absorbed),
    }
}

/// Like [`absorb`], for a log of some of the users. `pages` hands over their live events, in order.
pub fn absorb_changes(
    mut log: EventLog,
    absorbed: Absorbed,
    marks: &[Deletion],
    pages: impl FnOnce(&mut dyn FnMut(&[(i64, LiveEvent)]) -> alsike_state::Result<()>) -> alsike_state::Result<()>,
    plain: bool,
) -> Result<(EventLog, Absorption)> {
    let (files_reach, tomorrow) = (absorbed.files_reach, absorbed.files_read + DAY);
    let mut report = Absorption { absorbed, ..Absorption::default() };
    let deleted_at: HashMap<usize, Millis> =
        marks.iter().filter_map(|mark| Some((log.users.find(&mark.user)? as usize, mark.time))).collect();
    // An undated row is older than any deletion; and no row can be shown to be newer by a date in the future.
    let keep =
        |user: usize, time: Millis| deleted_at.get(&user).is_none_or(|&deleted| deleted < time && time <= tomorrow);
    let rows_of = |user: usize| log.offsets[user]..log.offsets[user + 1];
    let dropped = |&user: &usize| rows_of(user).filter(|&at| !keep(user, log.columns.get(at).time)).count();
    report.forgotten = deleted_at.keys().map(dropped).sum();

    let is_copy = |event: &LiveEvent| {
        let Some((user, item)) = log.users.find(&event.user).zip(log.items.find(&event.item)) else { return false };
        let rows = rows_of(user as usize);
        let items = &log.columns.items[rows.clone()];
        let pair =
            rows.start + items.partition_point(|&it| it < item)..rows.start + items.partition_point(|&it| it <= item);
        let is_reached = reaches(files_reach, event.time);
        let may_be_it = |time: Millis| time == UNDATED || time >= event.time.saturating_sub(EXPORT_SLACK);
        let shows_it =
            |time: Millis| is_reached && may_be_it(time) || time.div_euclid(1000) == event.time.div_euclid(1000);
        pair.rev().map(|at| log.columns.get(at).time).any(|time| keep(user as usize, time) && shows_it(time))
    };
    let (mut more, mut kinds) = (Additions::default(), log.meaning.kinds.clone());
    let has_kinds = kinds.iter().any(|kind| !kind.is_empty());
    pages(&mut |page| {
        for (_, event) in page {
            if is_copy(event) {
                report.copies += 1;
                continue;
            }
            let mut value = event_value(event.value, event.event.as_deref(), log.meaning.rating_scale);
            let name = event
                .event
                .as_deref()
                .filter(|_| log.meaning.values == ValueKind::Counts)
                .unwrap_or_default()
                .to_lowercase();
            if has_kinds && kinds.len() <= u8::MAX.into() && !kinds.contains(&name) {
                kinds.push(name.clone());
            }
            // A type that the log cannot hold goes into the value, and the event counts as one with none.
            let kind = kinds.iter().position(|kind| *kind == name).unwrap_or_else(|| {
                value = weighted(value, unlisted_event_weight(&name, has_kinds, plain));
                0
            });
            let added = Event { item: more.items.intern(&event.item), value, time: event.time, kind: kind as u8 };
            more.events.push((more.users.intern(&event.user), added));
        }
        Ok(())
    })?;
    if log.meaning.values == ValueKind::Ratings {
        // Of ratings with one time the log keeps the highest, but here it is known which came last.
        let mut seen = HashSet::default();
        more.events.reverse();
        more.events.retain(|(user, event)| seen.insert((*user, event.item, event.time)));
        more.events.reverse();
    }
    report.absorbed.events = more.events.len();
    match log.len() - report.forgotten + more.events.len() {
        events if events > MAX_EVENTS => {
            return Err(
                Error::table("the input", format!("has more than {MAX_EVENTS} events, with the live ones")).into()
            );
        }
        _ if report.forgotten + more.events.len() == 0 => return Ok((log, report)),
        _ => log.meaning.kinds = kinds,
    }
    Ok((log.amended(keep, more), report))
}

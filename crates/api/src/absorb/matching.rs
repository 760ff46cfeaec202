//! Matches one user's live events with one item to the files' rows of that pair, one to one.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use alsike_store::events::event_id::{EventId, Scheme};
use alsike_tables::time::{DAY, HOUR, MINUTE, MOST_AHEAD, MOST_BEHIND, Millis, UNDATED};
use foldhash::HashMap;

/// Where most people live, local time is no further behind than this.
const USUALLY_BEHIND: Millis = 8 * HOUR;
/// Two systems stamp one event up to this far apart, and mostly within the second.
const MOST_DELAY: Millis = 15 * MINUTE;
const USUAL_DELAY: Millis = 2 * MINUTE;

/// A row or a live event.
#[derive(Clone, Copy)]
pub(super) struct Sighting {
    pub time: Millis,
    pub id: EventId,
    pub nature: Nature,
}

/// What two sightings of one event agree in.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Nature {
    /// 0 for an event with no type.
    pub kind: u8,
    /// A rating's value as bits, or else whether the event counts against the item.
    pub value: u32,
    /// Whether it is what a row with no type stands for: a purchase, its return, or a rating.
    pub is_purchase: bool,
}

/// What is known of the files' times.
#[derive(Clone, Copy)]
pub(super) struct Clock {
    pub is_local: bool,
    /// The latest time in them.
    pub reach: Option<Millis>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Precision {
    Undated,
    Date,
    Instant,
}

/// Rows that are this near go first, so that an event does not take the row of the one before it.
#[derive(Clone, Copy, PartialEq)]
enum Distance {
    Near,
    InAnotherZone,
}

impl Clock {
    fn precision(self, time: Millis) -> Precision {
        match time {
            UNDATED => Precision::Undated,
            _ if self.is_local && time % DAY == 0 => Precision::Date,
            _ => Precision::Instant,
        }
    }

    /// The times that a row may have if it is the event at `time`, the earliest first.
    fn windows(self, time: Millis, precision: Precision, distance: Distance) -> Vec<RangeInclusive<Millis>> {
        // An earlier row is likelier to be an earlier event while the files end before this one.
        let is_reached = |time: Millis| self.reach.is_some_and(|reach| reach >= time);
        let midnight = time - time.rem_euclid(DAY);
        let latest = time + MOST_AHEAD + MOST_DELAY;
        let earliest = match (precision, distance) {
            (Precision::Undated, _) => return vec![UNDATED..=UNDATED],
            (Precision::Date, Distance::Near) => return vec![midnight..=midnight],
            (Precision::Instant, Distance::Near) => return vec![time - MOST_DELAY..=time + MOST_DELAY],
            (Precision::Date, _) if is_reached(midnight) => time - DAY - MOST_BEHIND,
            (Precision::Date, _) => time - DAY - USUALLY_BEHIND,
            (Precision::Instant, _) if !self.is_local => time,
            (Precision::Instant, _) if is_reached(time) => time - MOST_BEHIND - MOST_DELAY,
            (Precision::Instant, _) => {
                let local_times = (time - MOST_BEHIND..time).step_by(30 * MINUTE as usize);
                return local_times.map(|it| it - USUAL_DELAY..=it + USUAL_DELAY).chain([time..=latest]).collect();
            }
        };
        vec![earliest..=latest]
    }
}

/// The rows that no event has taken yet, by all that decides whether one may.
struct FreeRows(BTreeMap<(Nature, Scheme, Precision), BTreeSet<(Millis, usize)>>);

impl FreeRows {
    /// Takes the earliest row that fits, which for events in the order of time matches as many as can be.
    fn take(
        &mut self,
        event: &Sighting,
        clock: Clock,
        distance: Distance,
        fits: impl Fn(Nature) -> bool,
    ) -> Option<usize> {
        // Two ids of one scheme that differ are two events.
        let groups = self.0.iter_mut().filter(|((nature, scheme, _), _)| *scheme != event.id.scheme() && fits(*nature));
        let earliest = groups.filter_map(|(&(.., precision), rows)| {
            let mut windows = clock.windows(event.time, precision, distance).into_iter();
            let row = windows.find_map(|it| rows.range((*it.start(), 0)..=(*it.end(), usize::MAX)).next().copied())?;
            Some((row, rows))
        });
        let (row, rows) = earliest.min_by_key(|(row, _)| *row)?;
        rows.remove(&row);
        Some(row.1)
    }
}

/// For each of `events`, which are in the order of time and all have ids, the row that is a copy of it.
pub(super) fn copies(rows: &[Sighting], events: &[Sighting], clock: Clock) -> Vec<Option<usize>> {
    let mut by_id: HashMap<u64, usize> =
        rows.iter().zip(0..).filter_map(|(row, at)| Some((row.id.key()?, at))).collect();
    let mut matched: Vec<Option<usize>> = events.iter().map(|event| by_id.remove(&event.id.key()?)).collect();

    let mut is_taken = vec![false; rows.len()];
    matched.iter().flatten().for_each(|&at| is_taken[at] = true);
    let mut free = FreeRows(BTreeMap::new());
    for (at, row) in rows.iter().enumerate().filter(|(at, _)| !is_taken[*at]) {
        free.0.entry((row.nature, row.id.scheme(), clock.precision(row.time))).or_default().insert((row.time, at));
    }

    // A row with no type is a purchase. An event with none is most likely one too, but may be any row's.
    let same_type = |event: Nature, row: Nature| event == row;
    let purchases = |event: Nature, row: Nature| {
        event.value == row.value && (event.kind == 0 || row.kind == 0) && event.is_purchase && row.is_purchase
    };
    let no_type = |event: Nature, row: Nature| event.value == row.value && event.kind == 0;
    let rules: [&dyn Fn(Nature, Nature) -> bool; 3] = [&same_type, &purchases, &no_type];
    for rule in rules {
        for distance in [Distance::Near, Distance::InAnotherZone] {
            for (event, slot) in events.iter().zip(&mut matched).filter(|(_, slot)| slot.is_none()) {
                *slot = free.take(event, clock, distance, |row| rule(event.nature, row));
            }
        }
    }
    matched
}

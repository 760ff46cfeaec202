//! Applies to the log what the state has learned: deleted users, logins, and the events that lists led to.

use alsike_engine::time::{DAY, Millis};

use super::page::{ListId, ShownList, parse_lists};
use super::write::{EARLIEST_EXPOSURE, Tally, add_results, delete_pages};
use super::{Progress, ShownLog};
use crate::database::Parameter::{Integer, Text};
use crate::database::{Database, Outcome};
use crate::error::Result;
use crate::events::LiveEvent;
use crate::lineage::Position;
use crate::state::State;

/// By this long after a page, every replica that works has recorded it.
pub const LATEST_FLUSH: Millis = 700;
const EVENTS_AT_ONCE: usize = 500;
/// An event with no `list_id` is looked for on this many of its user's latest pages, within these times.
const SEARCHED_PAGES: usize = 100;
const CLICK_WINDOW: Millis = DAY / 24;
const PURCHASE_WINDOW: Millis = 7 * DAY;

/// What an event is to a report.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Act {
    Click,
    Purchase,
    Refund,
}

impl Act {
    /// What an event with this `revenue` earns. A refund takes money back, whichever sign it was sent with.
    pub fn earnings(self, revenue: Option<f64>) -> f64 {
        match self {
            Self::Click => 0.0,
            Self::Purchase => revenue.unwrap_or(0.0),
            Self::Refund => -revenue.unwrap_or(0.0).abs(),
        }
    }
}

/// The list that `event` names, if that was its own user's or nobody's, with the time when it was shown.
fn named_list(database: &mut dyn Database, event: &LiveEvent) -> Outcome<Option<(Millis, ShownList<'static>)>> {
    let Some(Ok(ListId { time, nonce, row })) = event.list.as_deref().map(str::parse) else { return Ok(None) };
    let sql = "SELECT lists FROM alsike_shown WHERE time = $1 AND nonce = $2 AND (user_id = $3 OR user_id IS NULL)";
    let key = [Integer(time), Integer(nonce.into()), Text(Some(&event.user))];
    let page = database.rows(sql, &key, |row| Ok(parse_lists(row.text(0)?.unwrap_or_default())?))?.pop();
    Ok(page.and_then(|lists| Some((time, lists.into_iter().nth(row)?))))
}

/// The last list that showed the event's item to its user.
fn latest_list(
    database: &mut dyn Database,
    event: &LiveEvent,
    act: Act,
) -> Outcome<Option<(Millis, ShownList<'static>)>> {
    let end = event.counted_time();
    let start = end - if act == Act::Click { CLICK_WINDOW } else { PURCHASE_WINDOW };
    let sql = format!(
        "SELECT time, lists FROM alsike_shown WHERE user_id = $1 AND time >= $2 AND time <= $3
         ORDER BY time DESC LIMIT {SEARCHED_PAGES}"
    );
    let quoted = serde_json::to_string(&event.item)?;
    let mut found = None;
    database.query(&sql, &[Text(Some(&event.user)), Integer(start), Integer(end)], &mut |row| {
        if let Some(text) = row.text(1)?.filter(|text| found.is_none() && text.contains(&quoted)) {
            let list = parse_lists(text)?.into_iter().find(|list| list.items.iter().any(|item| *item == event.item));
            found = Some(row.integer(0)?).zip(list);
        }
        Ok(())
    })?;
    Ok(found)
}

fn move_pages(database: &mut dyn Database, visitor: &str, user: &str) -> Outcome<()> {
    let ids = [Text(Some(user)), Text(Some(visitor))];
    database.execute("UPDATE alsike_shown SET user_id = $1 WHERE user_id = $2", &ids)?;
    let copy = format!(
        "INSERT INTO alsike_exposures SELECT $1, experiment, variant, time, clicked FROM alsike_exposures AS own
         WHERE own.user_id = $2 ON CONFLICT {EARLIEST_EXPOSURE}"
    );
    database.execute(&copy, &ids)?;
    let clicks = "UPDATE alsike_exposures SET clicked = 1 WHERE user_id = $1
                  AND experiment IN (SELECT experiment FROM alsike_exposures AS own WHERE own.user_id = $2 AND own.clicked = 1)";
    database.execute(clicks, &ids)?;
    database.execute("DELETE FROM alsike_exposures WHERE user_id = $1", &ids[1..]).map(drop)
}

impl ShownLog {
    /// Erases the deleted users of a state that is at `head`, and gives visitors' pages to those whom they have become.
    pub fn follow_people(&mut self, state: &mut State, head: &Position) -> Result<()> {
        let progress = self.with(false, |database| Progress::read(database, "").map(Some))?;
        if progress.is_none_or(|progress| progress.people_read >= head.sequence) {
            return Ok(());
        }
        self.write(false, |database, progress| {
            for deletion in state.deletions(progress.people_read)? {
                let earlier = [Text(Some(&deletion.user)), Integer(deletion.time)];
                delete_pages(database, progress, "user_id = $1 AND time <= $2", &earlier)?;
                database.execute("DELETE FROM alsike_exposures WHERE user_id = $1 AND time <= $2", &earlier)?;
            }
            for merge in state.merges(head, progress.people_read)? {
                move_pages(database, &merge.visitor, &merge.user)?;
            }
            progress.people_read = head.sequence;
            Ok(())
        })
    }

    /// Credits some more of the events up to the number `through` to the lists that led to them. Each event is credited
    /// once, however many replicas do this. Says whether any are left.
    pub fn follow_events(
        &mut self,
        state: &mut State,
        through: i64,
        act: &dyn Fn(&str) -> Option<Act>,
    ) -> Result<bool> {
        let Some(before) = self.with(false, |database| Progress::read(database, "").map(Some))? else {
            return Ok(false);
        };
        let mut unread = before.events_read..through;
        let Some(events) = state.next_few_events(&mut unread, EVENTS_AT_ONCE)? else { return Ok(false) };
        let mut tally = Tally::new();
        let mut clicked = Vec::new();
        // Looked up with no lock, so that pages are recorded meanwhile.
        self.with(false, |database| {
            for (_, event) in &events {
                let Some(act) = act(event.event.as_deref().unwrap_or_default()) else { continue };
                let named = named_list(database, event)?;
                let found = if named.is_some() { named } else { latest_list(database, event, act)? };
                let Some((time, list)) = found else { continue };
                let counts = tally.entry(list.slot(time)).or_default();
                counts.clicks += i64::from(act == Act::Click);
                counts.purchases += i64::from(act == Act::Purchase);
                counts.revenue += act.earnings(event.revenue);
                clicked.extend((act == Act::Click && list.arm.experiment != 0).then_some((&event.user, list.arm)));
            }
            Ok(())
        })?;
        self.write(false, |database, progress| {
            if progress.events_read != before.events_read {
                return Ok(true);
            }
            progress.events_read = unread.start;
            for (user, arm) in clicked {
                let sql = "UPDATE alsike_exposures SET clicked = 1 WHERE user_id = $1 AND experiment = $2";
                database.execute(sql, &[Text(Some(user)), Integer(arm.experiment)])?;
            }
            add_results(database, &tally).map(|()| !unread.is_empty())
        })
    }
}

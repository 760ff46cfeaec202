//! Applies to the log what the state has learned: deleted users, logins, and the events that lists led to.

use alsike_engine::time::Millis;

use super::credit::{Act, Crediting};
use super::write::{EARLIEST_EXPOSURE, delete_pages};
use super::{Progress, ShownLog};
use crate::database::Parameter::{Integer, Text};
use crate::database::{Database, Outcome};
use crate::error::Result;
use crate::events::Deed;
use crate::lineage::Position;
use crate::state::State;

/// By this long after a page, every replica that works has recorded it.
pub const LATEST_FLUSH: Millis = 700;
const EVENTS_AT_ONCE: usize = 500;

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
        act: &dyn Fn(Deed) -> Option<Act>,
    ) -> Result<bool> {
        let Some(before) = self.with(false, |database| Progress::read(database, "").map(Some))? else {
            return Ok(false);
        };
        let mut unread = before.events_read..through;
        let Some(events) = state.next_few_events(&mut unread, EVENTS_AT_ONCE)? else { return Ok(false) };
        let mut crediting = Crediting::default();
        // Looked up with no lock, so that pages are recorded meanwhile.
        self.with(false, |database| {
            let mut acts = events.iter().filter_map(|(_, event)| Some((event, act(event.deed())?)));
            acts.try_for_each(|(event, act)| crediting.add(database, event, act))
        })?;
        self.write(false, |database, progress| {
            if progress.events_read != before.events_read {
                return Ok(true);
            }
            progress.events_read = unread.start;
            crediting.store(database).map(|()| !unread.is_empty())
        })
    }
}

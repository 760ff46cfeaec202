//! Adding pages to the log, and dropping old ones.

use std::collections::BTreeMap;

use alsike_engine::time::Millis;

use super::page::ShownPage;
use super::{Progress, ShownLog, sequence_before};
use crate::assignments::Arm;
use crate::database::Parameter::{Integer, Real, Text};
use crate::database::{Database, Outcome, Parameter};
use crate::error::Result;

const PRUNED_AT_ONCE: usize = 5000;
/// Keeps whichever variant a user saw first.
pub(super) const EARLIEST_EXPOSURE: &str = "(user_id, experiment) DO UPDATE
    SET variant = excluded.variant, time = excluded.time WHERE excluded.time < alsike_exposures.time";

/// What results are counted by.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Slot {
    pub scenario: String,
    /// Since 1970, in UTC.
    pub day: i64,
    pub arm: Arm,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Counts {
    pub lists: i64,
    /// Lists that were shown and could not be recorded.
    pub lost: i64,
    pub clicks: i64,
    pub purchases: i64,
    pub revenue: f64,
}

impl std::ops::AddAssign for Counts {
    fn add_assign(&mut self, more: Self) {
        self.lists += more.lists;
        self.lost += more.lost;
        self.clicks += more.clicks;
        self.purchases += more.purchases;
        self.revenue += more.revenue;
    }
}

pub type Tally = BTreeMap<Slot, Counts>;

pub(super) fn add_results(database: &mut dyn Database, tally: &Tally) -> Outcome<()> {
    let rows = tally.iter().flat_map(|(Slot { scenario, day, arm }, counts)| {
        let numbers =
            [*day, arm.experiment, arm.variant as i64, counts.lists, counts.lost, counts.clicks, counts.purchases];
        [Text(Some(scenario))].into_iter().chain(numbers.map(Integer)).chain([Real(Some(counts.revenue))])
    });
    let sums = ["lists", "lost", "clicks", "purchases", "revenue"];
    let sums = sums.map(|name| format!("{name} = alsike_results.{name} + excluded.{name}")).join(", ");
    let update = format!("(scenario, day, experiment, variant) DO UPDATE SET {sums}");
    database.insert_or(&update, "alsike_results", 9, &Vec::from_iter(rows)).map(drop)
}

fn add_exposures(database: &mut dyn Database, pages: &[ShownPage]) -> Outcome<()> {
    let mut seen: Vec<(&str, i64, Millis, usize)> = Vec::new();
    for (page, user) in pages.iter().filter_map(|page| Some((page, page.user.as_deref()?))) {
        let arms = page.slots.iter().map(|slot| slot.arm).filter(|arm| arm.experiment != 0);
        seen.extend(arms.map(|arm| (user, arm.experiment, page.time, arm.variant)));
    }
    seen.sort_unstable();
    seen.dedup_by_key(|&mut (user, experiment, ..)| (user, experiment));
    let rows = seen.into_iter().flat_map(|(user, experiment, time, variant)| {
        [Text(Some(user)), Integer(experiment), Integer(variant as i64), Integer(time), Integer(0)]
    });
    database.insert_or(EARLIEST_EXPOSURE, "alsike_exposures", 5, &Vec::from_iter(rows)).map(drop)
}

/// Deletes the pages that pass a condition, and gives their number.
pub(super) fn delete_pages(
    database: &mut dyn Database,
    progress: &mut Progress,
    condition: &str,
    parameters: &[Parameter],
) -> Outcome<usize> {
    let sql = format!("DELETE FROM alsike_shown WHERE {condition} RETURNING bytes");
    let sizes = database.rows(&sql, parameters, |row| row.integer(0))?;
    progress.bytes -= sizes.iter().sum::<i64>();
    Ok(sizes.len())
}

impl ShownLog {
    /// Stores `pages`, adds `lost` to the results, and notes that `recorder` is alive. A batch that is sent again after a
    /// commit whose answer was lost counts once.
    pub fn record(&mut self, recorder: &str, pages: &[ShownPage], lost: &Tally) -> Result<()> {
        self.write(true, |database, progress| {
            let alive = [Text(Some(recorder)), Integer(crate::now())];
            database.insert_or("(name) DO UPDATE SET seen = excluded.seen", "alsike_recorders", 2, &alive)?;
            let rows = pages.iter().flat_map(|page| {
                let key = [Integer(page.time), Integer(page.nonce.into())];
                [
                    key[0],
                    key[1],
                    Text(page.user.as_deref()),
                    Integer(page.bytes() as i64),
                    Text(Some(&page.lists)),
                    Text(None),
                ]
            });
            if database.insert("alsike_shown", 6, &Vec::from_iter(rows))? == 0 && !pages.is_empty() {
                return Ok(());
            }
            add_exposures(database, pages)?;
            let mut tally = lost.clone();
            for page in pages {
                // Its user may have been deleted, or may have logged in, while it waited.
                progress.people_read = progress.people_read.min(sequence_before(page.time));
                progress.bytes += page.bytes() as i64;
                for slot in &page.slots {
                    match tally.get_mut(slot) {
                        Some(counts) => counts.lists += 1,
                        None => tally.entry(slot.clone()).or_default().lists += 1,
                    }
                }
            }
            add_results(database, &tally)
        })
    }

    /// Notes that `recorder` has stopped with nothing left to record.
    pub fn sign_off(&mut self, recorder: &str) -> Result<()> {
        let sql = "DELETE FROM alsike_recorders WHERE name = $1";
        self.write(false, |database, _| database.execute(sql, &[Text(Some(recorder))]).map(drop))
    }

    /// Drops some of the pages from before `oldest`, or of the earliest if all take more than `most_bytes`. Says
    /// whether it dropped any.
    pub fn prune(&mut self, oldest: Millis, most_bytes: u64) -> Result<bool> {
        let earliest = format!("SELECT time, bytes FROM alsike_shown ORDER BY time LIMIT {PRUNED_AT_ONCE}");
        let last_dropped = self.with(false, |database| {
            let mut excess = Progress::read(database, "")?.bytes.saturating_sub_unsigned(most_bytes);
            let first =
                database.rows("SELECT time FROM alsike_shown ORDER BY time LIMIT 1", &[], |row| row.integer(0))?;
            if excess <= 0 && first.iter().all(|&time| time >= oldest) {
                return Ok(None);
            }
            let pages = database.rows(&earliest, &[], |row| Ok((row.integer(0)?, row.integer(1)?)))?;
            let is_dropped = |&(time, bytes): &(Millis, i64)| {
                excess -= bytes;
                excess + bytes > 0 || time < oldest
            };
            Ok(pages.into_iter().take_while(is_dropped).last())
        })?;
        let Some((time, _)) = last_dropped else { return Ok(false) };
        self.write(
            false,
            |database, progress| Ok(delete_pages(database, progress, "time <= $1", &[Integer(time)])? > 0),
        )
    }

    /// Drops the users of all but these experiments, apart from any that started from `newest` on.
    pub fn retain_exposures(&mut self, experiments: &[i64], newest: Millis) -> Result<()> {
        let kept = Vec::from_iter(experiments.iter().chain(&[0]).map(i64::to_string)).join(",");
        let sql = format!("DELETE FROM alsike_exposures WHERE experiment NOT IN ({kept}) AND experiment < $1");
        self.write(false, |database, _| database.execute(&sql, &[Integer(newest)]).map(drop))
    }
}

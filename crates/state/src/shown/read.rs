//! What reports and exports read from the log.

use alsike_engine::time::Millis;

use super::ShownLog;
use super::page::{ListId, ShownList, parse_lists};
use super::write::{Counts, Slot, Tally};
use crate::assignments::Arm;
use crate::database::Parameter::{Integer, Text};
use crate::database::{Outcome, Row};
use crate::error::Result;

/// A recorder that has not been heard of for so long has crashed.
const SILENCE: Millis = 10_000;
const PAGE_ROWS: usize = 5000;

/// The first time that a user saw any variant of an experiment.
#[derive(Clone, Copy)]
pub struct Exposure {
    pub arm: Arm,
    pub time: Millis,
    /// Whether they have clicked on any of its lists.
    pub clicked: bool,
}

impl Exposure {
    fn of(row: &dyn Row) -> Outcome<Self> {
        Ok(Self { arm: Arm::at(row, 1)?, time: row.integer(3)?, clicked: row.integer(4)? != 0 })
    }
}

fn counts(row: &dyn Row, first: usize) -> Outcome<Counts> {
    Ok(Counts {
        lists: row.integer(first)?,
        lost: row.integer(first + 1)?,
        clicks: row.integer(first + 2)?,
        purchases: row.integer(first + 3)?,
        revenue: row.real(first + 4)?.unwrap_or(0.0),
    })
}

impl ShownLog {
    /// All that has been counted for a scenario.
    pub fn results(&mut self, scenario: &str) -> Result<Tally> {
        let entry = |row: &dyn Row| {
            Ok((Slot { scenario: scenario.into(), day: row.integer(1)?, arm: Arm::at(row, 2)? }, counts(row, 4)?))
        };
        let sql = "SELECT * FROM alsike_results WHERE scenario = $1";
        self.with(false, |database| Ok(database.rows(sql, &[Text(Some(scenario))], entry)?.into_iter().collect()))
    }

    /// The sums of each scenario.
    pub fn totals(&mut self) -> Result<Vec<(String, Counts)>> {
        let sums =
            ["lists", "lost", "clicks", "purchases"].map(|name| format!("CAST(SUM({name}) AS BIGINT)")).join(",");
        let sql = format!("SELECT scenario, {sums}, SUM(revenue) FROM alsike_results GROUP BY scenario");
        self.with(false, |database| database.rows(&sql, &[], |row| Ok((row.required_text(0)?, counts(row, 1)?))))
    }

    /// How many servers have stopped since `start` without recording their last pages.
    pub fn crashes(&mut self, start: Millis) -> Result<i64> {
        let sql = "SELECT COUNT(*) FROM alsike_recorders WHERE seen >= $1 AND seen < $2";
        let times = [Integer(start.saturating_sub(SILENCE / 2)), Integer(crate::now() - SILENCE)];
        self.with(false, |database| Ok(database.rows(sql, &times, |row| row.integer(0))?.iter().sum()))
    }

    pub fn exposures_of(&mut self, user: &str) -> Result<Vec<Exposure>> {
        let sql = "SELECT * FROM alsike_exposures WHERE user_id = $1";
        self.with(false, |database| database.rows(sql, &[Text(Some(user))], Exposure::of))
    }

    /// Hands over each user of an experiment, in no order and with none kept in memory.
    pub fn scan_exposures(&mut self, experiment: i64, mut take: impl FnMut(&str, Exposure)) -> Result<()> {
        self.with(false, |database| {
            database.query("SELECT * FROM alsike_exposures WHERE experiment = $1", &[Integer(experiment)], &mut |row| {
                take(row.text(0)?.unwrap_or_default(), Exposure::of(row)?);
                Ok(())
            })
        })
    }

    /// The lists of the first pages after that of `after`, each with its user. Empty once there are no more.
    pub fn next_lists(&mut self, after: Option<ListId>) -> Result<Vec<(ListId, Option<String>, ShownList<'static>)>> {
        let sql =
            format!("SELECT * FROM alsike_shown WHERE (time, nonce) > ($1, $2) ORDER BY time, nonce LIMIT {PAGE_ROWS}");
        let key = after.map_or([0, 0], |id| [id.time, id.nonce.into()]).map(Integer);
        let mut lists = Vec::new();
        self.with(false, |database| {
            database.query(&sql, &key, &mut |page| {
                for (row, list) in parse_lists(page.text(4)?.unwrap_or_default())?.into_iter().enumerate() {
                    let id = ListId { time: page.integer(0)?, nonce: page.integer(1)?.try_into()?, row };
                    lists.push((id, page.text(2)?.map(String::from), list));
                }
                Ok(())
            })
        })?;
        Ok(lists)
    }
}

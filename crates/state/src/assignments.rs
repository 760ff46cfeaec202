//! The variants that users have kept from the time before they logged in.

use crate::database::Parameter::{Integer, Text};
use crate::database::{Database, Outcome, Row};
use crate::error::Result;
use crate::state::State;

/// One variant of one experiment.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Arm {
    /// The time of its start, or 0 for none.
    pub experiment: i64,
    /// Its place among the experiment's.
    pub variant: usize,
}

impl Arm {
    pub(crate) fn at(row: &dyn Row, first_column: usize) -> Outcome<Self> {
        Ok(Self { experiment: row.integer(first_column)?, variant: row.integer(first_column + 1)?.try_into()? })
    }
}

pub(crate) fn store(database: &mut dyn Database, user: &str, arm: Arm, sequence: i64) -> Outcome<()> {
    let row = [Text(Some(user)), Integer(arm.experiment), Integer(arm.variant as i64), Integer(sequence)];
    let update = "(user_id, experiment) DO UPDATE SET variant = excluded.variant, sequence = excluded.sequence";
    database.insert_or(update, "alsike_assignments", row.len(), &row).map(drop)
}

impl State {
    /// Those after the number `after`, each with its user. Only a state with documents can have any.
    pub fn assignments(&mut self, after: i64) -> Result<Vec<(String, Arm)>> {
        let sql = "SELECT * FROM alsike_assignments WHERE sequence > $1";
        let assignment = |row: &dyn Row| Ok((row.required_text(0)?, Arm::at(row, 1)?));
        self.with(false, |database| database.rows(sql, &[Integer(after)], assignment))
    }

    pub fn drop_assignments(&mut self, experiment: i64) -> Result<()> {
        let sql = "DELETE FROM alsike_assignments WHERE experiment = $1";
        self.write(|transaction| transaction.database.execute(sql, &[Integer(experiment)]).map(drop))
    }
}

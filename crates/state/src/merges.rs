//! Visitors who logged in, and whose events are a user's from then on.

use serde::{Deserialize, Serialize};

use crate::assignments::{self, Arm};
use crate::database::Parameter::{Integer, Text};
use crate::database::{Database, Outcome, Row};
use crate::error::Result;
use crate::lineage::Position;
use crate::state::State;

/// `user` has not been merged into anyone.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Merge {
    pub visitor: String,
    pub user: String,
    pub sequence: i64,
}

/// The user whose events those of `id` are.
fn owner(database: &mut dyn Database, id: &str) -> Outcome<String> {
    let sql = "SELECT user_id FROM alsike_merges WHERE visitor_id = $1";
    Ok(database.rows(sql, &[Text(Some(id))], |row| row.required_text(0))?.pop().unwrap_or(id.into()))
}

/// Every id of the person who has this one.
pub(crate) fn all_ids(database: &mut dyn Database, id: &str) -> Outcome<Vec<String>> {
    let user = owner(database, id)?;
    let sql = "SELECT visitor_id FROM alsike_merges WHERE user_id = $1";
    let mut ids = database.rows(sql, &[Text(Some(&user))], |row| row.required_text(0))?;
    ids.push(user);
    Ok(ids)
}

/// Gives the events after the number `after` to their owners, since some are still on their way at a login.
pub(crate) fn redirect(database: &mut dyn Database, after: i64) -> Outcome<()> {
    const OWNER: &str = "(SELECT m.user_id FROM alsike_merges AS m WHERE m.visitor_id = alsike_events.user_id)";
    let sql = format!("UPDATE alsike_events SET user_id = {OWNER} WHERE sequence > $1 AND {OWNER} IS NOT NULL");
    database.execute(&sql, &[Integer(after)]).map(drop)
}

impl State {
    /// Makes the visitor's events the user's, for good. False if they are already another user's.
    pub fn merge(&mut self, visitor: &str, user: &str) -> Result<bool> {
        self.merge_into_arms(visitor, user, &[])
    }

    /// Like [`merge`](Self::merge), and the user is in these `arms` from then on.
    pub fn merge_into_arms(&mut self, visitor: &str, user: &str, arms: &[Arm]) -> Result<bool> {
        self.write(|transaction| {
            let sequence = transaction.next_sequence();
            let database = &mut *transaction.database;
            let user = owner(database, user)?;
            let present_owner = owner(database, visitor)?;
            if present_owner == user || present_owner != visitor {
                return Ok(present_owner == user);
            }
            let ids = [Text(Some(&user)), Text(Some(visitor))];
            for table in ["alsike_events", "alsike_merges"] {
                database.execute(&format!("UPDATE {table} SET user_id = $1 WHERE user_id = $2"), &ids)?;
            }
            database.execute("INSERT INTO alsike_merges VALUES ($1, $2, $3)", &[ids[1], ids[0], Integer(sequence)])?;
            arms.iter().try_for_each(|&arm| assignments::store(database, &user, arm, sequence))?;
            Ok(true)
        })
    }

    /// Whether the visitor has become another user. Only a state with documents may be asked.
    pub fn is_merged(&mut self, visitor: &str) -> Result<bool> {
        self.with(false, |database| Ok(owner(database, visitor)? != visitor))
    }

    /// Those after the number `after`, in order, of a state that has come at least as far as `head`.
    pub fn merges(&mut self, head: &Position, after: i64) -> Result<Vec<Merge>> {
        if head.is_of_format_1() {
            return Ok(Vec::new());
        }
        let merge = |row: &dyn Row| {
            Ok(Merge { visitor: row.required_text(0)?, user: row.required_text(1)?, sequence: row.integer(2)? })
        };
        let sql = "SELECT * FROM alsike_merges WHERE sequence > $1 ORDER BY sequence";
        self.with(false, |database| database.rows(sql, &[Integer(after)], merge))
    }
}

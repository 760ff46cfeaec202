//! Tells whether a state still holds all that it held at some earlier position.
//!
//! Numbers alone cannot: they follow the clock, so a restored state passes any lost position with its next write. So
//! each process writes under a name of its own, and `alsike_lineage` keeps each name's last number. That is a version
//! vector. A process that finds its own last write gone writes no more, so its entry never hides the gap.

use serde::{Deserialize, Serialize};

use crate::database::Parameter::{Integer, Text};
use crate::database::{Database, Outcome, Row};
use crate::error::Mismatch;

/// A point in the life of one state.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Position {
    /// Chosen at random when the state was made.
    pub state_id: String,
    /// The number of the last write.
    pub sequence: i64,
    /// The process that made it. Empty in format 1.
    pub writer: String,
    /// The number at which the state was last accepted. What was read from it before then may no longer hold.
    pub accepted: i64,
    /// The number of the last event that was pruned.
    pub pruned: i64,
    /// The number of the last change to a document, or 0 if there has been none.
    pub documents: i64,
}

impl Position {
    /// Whether the state's tables are still those of format 1, which its next write changes.
    pub(crate) fn is_of_format_1(&self) -> bool {
        self.writer.is_empty()
    }
}

fn accepted_name(state_id: &str) -> String {
    format!("accepted {state_id}")
}

/// `ending` may lock the row.
pub(crate) fn head(database: &mut dyn Database, ending: &str) -> Outcome<Position> {
    let position = |row: &dyn Row| {
        let first = Position { state_id: row.required_text(1)?, sequence: row.integer(2)?, ..Position::default() };
        if row.integer(0)? == 1 {
            return Ok(first);
        }
        let documents = if row.integer(0)? == 2 { 0 } else { row.integer(6)? };
        Ok(Position {
            writer: row.required_text(3)?,
            accepted: row.integer(4)?,
            pruned: row.integer(5)?,
            documents,
            ..first
        })
    };
    let found = database.rows(&format!("SELECT * FROM alsike_state{ending}"), &[], position)?.pop();
    Ok(found.ok_or("its table alsike_state is empty")?)
}

fn reaches(database: &mut dyn Database, name: &str, sequence: i64) -> Outcome<bool> {
    let sql = "SELECT 1 FROM alsike_lineage WHERE name = $1 AND sequence >= $2";
    Ok(!database.rows(sql, &[Text(Some(name)), Integer(sequence)], |_| Ok(()))?.is_empty())
}

fn record(database: &mut dyn Database, name: &str, sequence: i64) -> Outcome<()> {
    let sql =
        "INSERT INTO alsike_lineage VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET sequence = excluded.sequence";
    database.execute(sql, &[Text(Some(name)), Integer(sequence)]).map(drop)
}

/// Fails with a [`Mismatch`] unless the state at `head` went through `earlier`, or was accepted in its place.
pub(crate) fn check(database: &mut dyn Database, head: &Position, earlier: &Position) -> Outcome<()> {
    let is_same_state = head.state_id == earlier.state_id;
    let went_through = match &earlier.writer {
        _ if !is_same_state || head.sequence < earlier.sequence => false,
        writer if writer.is_empty() || *writer == head.writer => true,
        writer => !head.writer.is_empty() && reaches(database, writer, earlier.sequence)?,
    };
    if went_through || head.accepted > 0 && reaches(database, &accepted_name(&earlier.state_id), earlier.sequence)? {
        return Ok(());
    }
    Err(if is_same_state { Mismatch::Earlier } else { Mismatch::Another }.into())
}

/// Moves the state's one row from `before` to `after`.
pub(crate) fn advance(database: &mut dyn Database, before: &Position, after: &Position) -> Outcome<()> {
    // The row itself speaks for the latest writer, so a lone server adds nothing to its commits.
    if before.writer != after.writer {
        record(database, &before.writer, before.sequence)?;
    }
    let Position { state_id, sequence, writer, accepted, pruned, documents } = after;
    database.execute(
        "UPDATE alsike_state SET state_id = $1, sequence = $2, writer = $3, accepted = $4, pruned = $5, documents = $6",
        &[
            Text(Some(state_id)),
            Integer(*sequence),
            Text(Some(writer)),
            Integer(*accepted),
            Integer(*pruned),
            Integer(*documents),
        ],
    )?;
    Ok(())
}

/// Lets the state stand in for its own past and for that of the `replaced` positions.
pub(crate) fn accept(database: &mut dyn Database, head: &mut Position, replaced: &[Position]) -> Outcome<()> {
    head.sequence = replaced.iter().map(|position| position.sequence).fold(head.sequence, i64::max);
    head.accepted = head.sequence;
    for position in replaced.iter().chain([&*head]) {
        record(database, &accepted_name(&position.state_id), head.accepted)?;
    }
    Ok(())
}

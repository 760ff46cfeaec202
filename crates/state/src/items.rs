//! The stored changes to items.

use std::collections::BTreeMap;

use crate::database::Parameter::{Integer, Text};
use crate::database::{Outcome, Row};
use crate::error::Result;
use crate::item_change::{ItemChange, ItemEdit};
use crate::state::{State, Transaction};

const IDS_PER_QUERY: usize = 200;
const SELECT: &str = "SELECT item_id, change FROM alsike_items";

fn item_row(row: &dyn Row) -> Outcome<(String, ItemChange)> {
    Ok((row.required_text(0)?, serde_json::from_str(&row.required_text(1)?)?))
}

/// No item is named twice.
fn store(transaction: &mut Transaction, changes: &[(String, ItemChange)]) -> Outcome<()> {
    let texts =
        changes.iter().map(|(_, change)| serde_json::to_string(change)).collect::<serde_json::Result<Vec<_>>>()?;
    let rows = changes.iter().zip(&texts);
    let row = rows.flat_map(|((id, _), text)| [Text(Some(id)), Integer(transaction.next_sequence()), Text(Some(text))]);
    let values: Vec<_> = row.collect();
    let update = "(item_id) DO UPDATE SET sequence = excluded.sequence, change = excluded.change";
    transaction.database.insert_or(update, "alsike_items", 3, &values).map(drop)
}

impl State {
    /// Changes what is stored for each item, in order, all or none, and with no other writer in between.
    pub fn edit_items(&mut self, edits: Vec<(String, ItemEdit)>) -> Result<()> {
        self.write(|transaction| {
            let mut changes = BTreeMap::new();
            for edits in edits.chunks(IDS_PER_QUERY) {
                let marks = Vec::from_iter((1..=edits.len()).map(|number| format!("${number}"))).join(",");
                let ids = Vec::from_iter(edits.iter().map(|(id, _)| Text(Some(id))));
                changes.extend(transaction.database.rows(
                    &format!("{SELECT} WHERE item_id IN ({marks})"),
                    &ids,
                    item_row,
                )?);
            }
            edits.into_iter().for_each(|(id, edit)| changes.entry(id).or_default().apply(edit));
            store(transaction, &Vec::from_iter(changes))
        })
    }

    /// Hands items' fields back to the catalogue. Hidden and removed items stay so, and an item that was put stays
    /// whole unless the catalogue lists it.
    pub fn prune_item_fields(&mut self, is_listed: impl Fn(&str) -> bool) -> Result<usize> {
        self.write(|transaction| {
            let mut changes = transaction.database.rows(SELECT, &[], item_row)?;
            changes.retain(|(id, change)| *change != change.without_fields() && (!change.replaced || is_listed(id)));
            changes.iter_mut().for_each(|(_, change)| *change = change.without_fields());
            store(transaction, &changes)?;
            Ok(changes.len())
        })
    }

    /// With no upper bound: an item that is changed again takes a later number, and would be missed.
    pub fn item_changes(&mut self, after: i64) -> Result<Vec<(String, ItemChange)>> {
        let sql = format!("{SELECT} WHERE sequence > $1 ORDER BY sequence");
        self.with(false, |database| database.rows(&sql, &[Integer(after)], item_row))
    }
}

//! The stored changes to items.

use crate::database::Parameter::{Integer, Text};
use crate::database::{Outcome, Row};
use crate::error::Result;
use crate::item_change::ItemChange;
use crate::state::{State, Transaction};

const SELECT: &str = "SELECT item_id, change FROM alsike_items";

fn item_row(row: &dyn Row) -> Outcome<(String, ItemChange)> {
    Ok((row.required_text(0)?, serde_json::from_str(&row.required_text(1)?)?))
}

fn store(transaction: &mut Transaction, id: &str, change: &ItemChange) -> Outcome<()> {
    let sql = "INSERT INTO alsike_items VALUES ($1, $2, $3)
               ON CONFLICT (item_id) DO UPDATE SET sequence = excluded.sequence, change = excluded.change";
    let sequence = transaction.next_sequence();
    let json = serde_json::to_string(change)?;
    transaction.database.execute(sql, &[Text(Some(id)), Integer(sequence), Text(Some(&json))]).map(drop)
}

impl State {
    /// Changes what is stored for an item, with no other writer in between.
    pub fn edit_item(&mut self, id: &str, edit: impl FnOnce(&mut ItemChange)) -> Result<()> {
        self.write(|transaction| {
            let stored =
                transaction.database.rows(&format!("{SELECT} WHERE item_id = $1"), &[Text(Some(id))], item_row)?;
            let mut change = stored.into_iter().next().map(|(_, change)| change).unwrap_or_default();
            edit(&mut change);
            store(transaction, id, &change)
        })
    }

    /// Hands items' fields back to the catalogue. Hidden and removed items stay so, and an item that was put stays
    /// whole unless the catalogue lists it.
    pub fn prune_item_fields(&mut self, is_listed: impl Fn(&str) -> bool) -> Result<usize> {
        self.write(|transaction| {
            let mut changes = transaction.database.rows(SELECT, &[], item_row)?;
            changes.retain(|(id, change)| *change != change.without_fields() && (!change.replaced || is_listed(id)));
            changes.iter().try_for_each(|(id, change)| store(transaction, id, &change.without_fields()))?;
            Ok(changes.len())
        })
    }

    /// With no upper bound: an item that is changed again takes a later number, and would be missed.
    pub fn item_changes(&mut self, after: i64) -> Result<Vec<(String, ItemChange)>> {
        let sql = format!("{SELECT} WHERE sequence > $1 ORDER BY sequence");
        self.with(false, |database| database.rows(&sql, &[Integer(after)], item_row))
    }
}

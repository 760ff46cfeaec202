//! Small named texts that all replicas share: scenarios, experiments and the key of tokens.

use std::collections::BTreeMap;

use crate::database::Parameter::Text;
use crate::database::{Database, Outcome, Row};
use crate::error::Result;
use crate::lineage::Position;
use crate::state::State;

/// By kind and name.
pub type Documents = BTreeMap<(String, String), String>;

fn all(database: &mut dyn Database) -> Outcome<Documents> {
    let document = |row: &dyn Row| Ok(((row.required_text(0)?, row.required_text(1)?), row.required_text(2)?));
    Ok(database.rows("SELECT * FROM alsike_documents", &[], document)?.into_iter().collect())
}

impl State {
    /// Of a state that has come at least as far as `head`.
    pub fn documents(&mut self, head: &Position) -> Result<Documents> {
        if head.documents == 0 { Ok(Documents::new()) } else { self.with(false, all) }
    }

    /// Stores what `edit` makes of the documents, with no other writer in between.
    pub fn edit_documents(&mut self, edit: impl FnOnce(&mut Documents)) -> Result<()> {
        self.write(|transaction| {
            let before = all(transaction.database)?;
            let mut after = before.clone();
            edit(&mut after);
            for (kind, name) in before.keys().filter(|&key| before.get(key) != after.get(key)) {
                let sql = "DELETE FROM alsike_documents WHERE kind = $1 AND name = $2";
                transaction.database.execute(sql, &[Text(Some(kind)), Text(Some(name))])?;
            }
            for ((kind, name), body) in after.iter().filter(|&(key, body)| before.get(key) != Some(body)) {
                transaction.database.insert("alsike_documents", 3, &[kind, name, body].map(|it| Text(Some(it))))?;
            }
            if after != before {
                transaction.head.documents = transaction.next_sequence();
            }
            Ok(())
        })
    }
}

//! The state's tables, and the way from each format to the next.

use crate::database::Parameter::Text;
use crate::database::{Database, Outcome};

pub(crate) const FORMAT_VERSION: i64 = 3;

/// A new state takes every step, so that it cannot differ from a migrated one.
const STEPS: [&str; FORMAT_VERSION as usize] = [
    "CREATE TABLE alsike_state (format_version BIGINT NOT NULL, state_id TEXT NOT NULL, sequence BIGINT NOT NULL);
     CREATE TABLE alsike_events (
         sequence {key} PRIMARY KEY, user_id TEXT, item_id TEXT, value DOUBLE PRECISION, event TEXT,
         time BIGINT NOT NULL, received BIGINT NOT NULL, event_id TEXT);
     CREATE UNIQUE INDEX alsike_events_by_id ON alsike_events (event_id) WHERE event_id IS NOT NULL;
     CREATE INDEX alsike_events_by_user ON alsike_events (user_id);
     CREATE TABLE alsike_items (item_id TEXT PRIMARY KEY, sequence BIGINT NOT NULL, change TEXT NOT NULL);
     CREATE INDEX alsike_items_by_sequence ON alsike_items (sequence);
     CREATE TABLE alsike_forgotten (user_id TEXT PRIMARY KEY, sequence BIGINT NOT NULL, time BIGINT NOT NULL);
     CREATE INDEX alsike_forgotten_by_sequence ON alsike_forgotten (sequence);",
    // PostgreSQL publishes updates only of tables that have a key.
    "{key_of_state}
     ALTER TABLE alsike_state ADD COLUMN writer TEXT NOT NULL DEFAULT '';
     ALTER TABLE alsike_state ADD COLUMN accepted BIGINT NOT NULL DEFAULT 0;
     ALTER TABLE alsike_state ADD COLUMN pruned BIGINT NOT NULL DEFAULT 0;
     CREATE TABLE alsike_lineage (name TEXT PRIMARY KEY, sequence BIGINT NOT NULL);
     ALTER TABLE alsike_events ADD COLUMN basket_id TEXT;
     ALTER TABLE alsike_events ADD COLUMN revenue DOUBLE PRECISION;
     ALTER TABLE alsike_events ADD COLUMN list_id TEXT;
     CREATE TABLE alsike_merges (visitor_id TEXT PRIMARY KEY, user_id TEXT NOT NULL, sequence BIGINT NOT NULL);
     CREATE INDEX alsike_merges_by_user ON alsike_merges (user_id);
     CREATE INDEX alsike_merges_by_sequence ON alsike_merges (sequence);",
    "ALTER TABLE alsike_state ADD COLUMN documents BIGINT NOT NULL DEFAULT 0;
     ALTER TABLE alsike_events ADD COLUMN flags BIGINT NOT NULL DEFAULT 0;
     CREATE TABLE alsike_documents (kind TEXT, name TEXT, body TEXT NOT NULL, PRIMARY KEY (kind, name));
     CREATE TABLE alsike_assignments (
         user_id TEXT, experiment BIGINT, variant BIGINT NOT NULL, sequence BIGINT NOT NULL, PRIMARY KEY (user_id, experiment));
     CREATE INDEX alsike_assignments_by_sequence ON alsike_assignments (sequence);",
];

pub(crate) fn random_name() -> String {
    crate::secret::<8>()
}

/// 0 if there are no tables.
pub(crate) fn format_version(database: &mut dyn Database) -> Outcome<i64> {
    if !database.has_table("alsike_state")? {
        return Ok(0);
    }
    match database.rows("SELECT format_version FROM alsike_state", &[], |row| row.integer(0))?[..] {
        [version @ 1..=FORMAT_VERSION] => Ok(version),
        [newer] => {
            Err(format!("it has format version {newer}, which is newer than this alsike reads; upgrade alsike").into())
        }
        _ => Err("its table alsike_state is damaged".into()),
    }
}

/// Makes the tables, or brings them to the current format, in one transaction.
pub(crate) fn migrate(database: &mut dyn Database) -> Outcome<()> {
    let dialect = database.dialect();
    database.run(dialect.begin_creating)?;
    let found = format_version(database)?;
    // SQLite, which locks no rows, neither needs the key nor can add it.
    let key_of_state =
        if dialect.for_update.is_empty() { "" } else { "ALTER TABLE alsike_state ADD PRIMARY KEY (state_id);" };
    for step in &STEPS[found as usize..] {
        database.run(&step.replace("{key}", dialect.key_type).replace("{key_of_state}", key_of_state))?;
    }
    if found == 0 {
        let sql = "INSERT INTO alsike_state (format_version, state_id, sequence) VALUES (0, $1, 0)";
        database.execute(sql, &[Text(Some(&random_name()))])?;
    }
    database.run(&format!("UPDATE alsike_state SET format_version = {FORMAT_VERSION}"))?;
    database.commit()
}

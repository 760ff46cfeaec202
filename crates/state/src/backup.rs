//! Copies a state to a SQLite file and back, whichever database it is in.

use std::path::Path;

use crate::database::{Database, Outcome, Parameter, Row};
use crate::error::Result;
use crate::events::{deletions, erase};
use crate::lineage::{self, Position};
use crate::location::StateLocation;
use crate::shown::ShownLog;
use crate::state::State;

#[derive(Clone, Copy)]
pub(crate) enum ColumnKind {
    Integer,
    Real,
    Text,
}

use ColumnKind::{Integer, Real, Text};

/// Every table but `alsike_state`, with its columns.
const TABLES: [(&str, &[ColumnKind]); 7] = [
    ("alsike_events", &[Integer, Text, Text, Real, Text, Integer, Integer, Text, Text, Real, Text, Integer]),
    ("alsike_items", &[Text, Integer, Text]),
    ("alsike_forgotten", &[Text, Integer, Integer]),
    ("alsike_merges", &[Text, Text, Integer]),
    ("alsike_lineage", &[Text, Integer]),
    ("alsike_documents", &[Text, Text, Text]),
    ("alsike_assignments", &[Text, Integer, Integer, Integer]),
];
const BUFFERED_VALUES: usize = 8000;

enum Stored {
    Number(Parameter<'static>),
    Text(Option<String>),
}

impl Stored {
    fn read(row: &dyn Row, column: usize, kind: ColumnKind) -> Outcome<Self> {
        Ok(match kind {
            Integer if column >= row.width() => Self::Number(Parameter::Integer(0)),
            Real if column >= row.width() => Self::Number(Parameter::Real(None)),
            Text if column >= row.width() => Self::Text(None),
            Integer => Self::Number(Parameter::Integer(row.integer(column)?)),
            Real => Self::Number(Parameter::Real(row.real(column)?)),
            Text => Self::Text(row.text(column)?.map(String::from)),
        })
    }

    fn parameter(&self) -> Parameter<'_> {
        match self {
            Self::Number(number) => *number,
            Self::Text(text) => Parameter::Text(text.as_deref()),
        }
    }
}

/// Replaces the rows of these tables in `target`. An earlier format may lack some.
pub(crate) fn copy_tables(
    source: &mut dyn Database,
    target: &mut dyn Database,
    tables: &[(&str, &[ColumnKind])],
) -> Outcome<()> {
    for &(table, kinds) in tables {
        target.execute(&format!("DELETE FROM {table}"), &[])?;
        if !source.has_table(table)? {
            continue;
        }
        let mut buffer = Vec::new();
        let mut flush = |buffer: &mut Vec<Stored>| {
            target.insert(table, kinds.len(), &Vec::from_iter(buffer.iter().map(Stored::parameter)))?;
            buffer.clear();
            Outcome::Ok(())
        };
        source.query(&format!("SELECT * FROM {table}"), &[], &mut |row| {
            for (column, &kind) in kinds.iter().enumerate() {
                buffer.push(Stored::read(row, column, kind)?);
            }
            if buffer.len() >= BUFFERED_VALUES { flush(&mut buffer) } else { Ok(()) }
        })?;
        flush(&mut buffer)?;
    }
    Ok(())
}

/// Replaces the rows of `target` with those of one moment of `source`, and gives that moment.
fn copy(source: &mut dyn Database, target: &mut dyn Database) -> Outcome<Position> {
    source.run(source.dialect().begin_snapshot)?;
    let head = lineage::head(source, "")?;
    copy_tables(source, target, &TABLES)?;
    source.run("COMMIT")?;
    Ok(head)
}

impl State {
    /// Writes the whole state into `file`, which is empty or missing. Servers go on writing meanwhile.
    pub fn back_up(&mut self, file: &Path) -> Result<()> {
        self.require_position()?;
        State::new(StateLocation::File(file.into())).with(true, |target| {
            target.run(target.dialect().begin)?;
            let head = self.with(false, |source| copy(source, target))?;
            lineage::advance(target, &head, &head)?;
            target.commit()
        })?;
        ShownLog::of(self.location()).copy_results(&mut ShownLog::within(file))
    }

    /// Replaces the state with a backup, and accepts it. Users who were deleted since the backup stay deleted.
    pub fn restore(&mut self, file: &Path) -> Result<()> {
        let mut backup = State::new(StateLocation::File(file.into()));
        backup.require_position()?;
        let mut replaced = self.expected.clone();
        self.write_expecting(&[], |transaction| {
            let target = &mut *transaction.database;
            let deleted = deletions(target, 0)?;
            let restored = backup.with(false, |source| copy(source, target))?;
            let known: foldhash::HashMap<_, _> =
                deletions(target, 0)?.into_iter().map(|deletion| (deletion.user, deletion.sequence)).collect();
            for deletion in deleted.iter().filter(|it| known.get(&it.user).is_none_or(|&known| known < it.sequence)) {
                erase(target, deletion)?;
            }
            let head = &mut transaction.head;
            replaced.extend([head.clone(), restored.clone()]);
            head.state_id = restored.state_id;
            head.pruned = restored.pruned;
            head.documents = restored.documents;
            lineage::accept(target, head, &replaced)
        })?;
        ShownLog::within(file).copy_results(&mut ShownLog::of(self.location()))
    }
}

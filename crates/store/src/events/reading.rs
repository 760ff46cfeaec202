//! What was found in the input.

use alsike_tables::table::Table;
use alsike_tables::{Error, Result};
use serde::{Deserialize, Serialize};

use super::options::{ColumnNames, ReadFlags};
use super::roles::{Alternatives, flags_that_find};
use super::tally::Tally;

/// How the input was read.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Reading {
    pub files: usize,
    /// Those of the first file that is no export of the live state.
    pub columns: ColumnNames,
    pub unused_columns: Vec<String>,
    pub rows: usize,
    /// Rows with a blank id or value.
    pub skipped: usize,
    /// Rows with a basket and no user, which only teach what goes together.
    #[serde(default)]
    pub anonymous: usize,
    /// Rows that `--where` left out.
    pub filtered: usize,
    /// Rows that were kept with a blank time.
    pub undated: usize,
    pub events: usize,
    pub first_time: Option<String>,
    pub last_time: Option<String>,
    /// Whether some times came with no zone, and so may be hours from their instants.
    #[serde(default)]
    pub has_local_times: bool,
    /// Absent in versions from before flags were recorded.
    pub flags: Option<ReadFlags>,
    /// Present if the input was a frame, so that lists can go back in the same types.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub id_types: Option<IdTypes>,
    #[serde(skip)]
    pub remarks: Remarks,
    #[serde(skip)]
    pub tally: Tally,
}

/// The types of the two id columns, as Arrow prints them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct IdTypes {
    pub user: String,
    pub item: String,
}

impl IdTypes {
    pub(super) fn of(table: &Table, [user, item]: [usize; 2]) -> Option<Self> {
        let name = |column: usize| Some(table.native_fields().get(column)?.data_type().to_string());
        Some(Self { user: name(user)?, item: name(item)? })
    }

    pub fn has_text_items(&self) -> bool {
        self.item.contains("Utf8")
    }
}

/// What is said of the input, and not stored.
#[derive(Clone, Debug, Default)]
pub struct Remarks {
    /// What was decided by the content of the columns, in words.
    pub notes: Vec<String>,
    /// The first few in the input.
    pub first_events: Vec<ShownEvent>,
    pub(super) alternatives: Alternatives,
}

/// An event as it was understood.
#[derive(Clone, Debug)]
pub struct ShownEvent {
    pub user: String,
    pub item: String,
    pub value: f32,
    /// A time in UTC, or a position.
    pub when: Option<String>,
    pub event: Option<String>,
}

impl Reading {
    /// The flags that read such input the same way again.
    pub fn reusable_flags(&self) -> ReadFlags {
        let by_columns =
            || ReadFlags { columns: flags_that_find(&self.columns, &self.unused_columns), ..ReadFlags::default() };
        self.flags.clone().unwrap_or_else(by_columns)
    }

    pub fn require_events(&self, input: &str) -> Result<()> {
        let Self { events, rows, skipped, filtered, .. } = self;
        let problem = match (events, rows, filtered) {
            (1.., ..) => return Ok(()),
            (_, 0, _) => "has no rows of events".into(),
            (.., 0) => format!("has no events: all {rows} rows have a blank id or value"),
            _ => format!("has no events: --where left out {filtered} rows, and {skipped} have a blank id or value"),
        };
        Err(Error::table(input, problem))
    }
}

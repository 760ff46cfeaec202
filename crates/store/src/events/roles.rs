//! Which column of a table is the user, the item, the value, the time and the event type.

use alsike_engine::catalog::find_field;
use alsike_engine::filter::FilterError;
use alsike_engine::weighting::ValueKind;
use serde::{Deserialize, Serialize};

use super::ReadOptions;
use alsike_tables::error::{Error, Result};
use alsike_tables::names::{self, Tiers};
use alsike_tables::table::{Hints, Table};

const ROLES: [(&str, Tiers); 5] = [
    ("user", names::USER),
    ("item", names::ITEM),
    ("value", names::VALUE),
    ("time", names::TIME),
    ("event", names::EVENT),
];
/// With no header, the first columns have the first of these roles.
const POSITIONAL: usize = 4;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ColumnNames {
    pub user: Option<String>,
    pub item: Option<String>,
    pub value: Option<String>,
    pub time: Option<String>,
    pub event: Option<String>,
}

impl ColumnNames {
    /// Each role with its column, in the order of a file with no header.
    pub fn by_role(&self) -> [(&'static str, Option<&str>); 5] {
        let names = [&self.user, &self.item, &self.value, &self.time, &self.event];
        std::array::from_fn(|role| (ROLES[role].0, names[role].as_deref()))
    }

    pub(super) fn hints(&self) -> Hints {
        let given = self.by_role().into_iter().filter_map(|(_, name)| name).filter(|&name| name != "none");
        Hints { header_words: names::header_words(&ROLES.map(|(_, tiers)| tiers), given), several_columns: true }
    }
}

pub(super) struct Roles {
    pub user: usize,
    pub item: usize,
    pub value: Option<usize>,
    pub time: Option<usize>,
    pub event: Option<usize>,
    pub values: ValueKind,
    in_condition: Vec<usize>,
}

impl Roles {
    pub fn find(table: &Table, options: &ReadOptions) -> Result<Self> {
        let (columns, given) = (&table.names, options.columns.by_role());
        let fail = |problem: String| Error::table(&table.file, problem);
        let listed =
            columns.iter().take(40).map(|name| name.chars().take(60).collect()).collect::<Vec<String>>().join(", ");
        let mut found = [None; ROLES.len()];
        for (slot, (role, name)) in found.iter_mut().zip(given) {
            if let Some(name) = name.filter(|&name| name != "none") {
                let missing = || fail(format!("has no column {name}, which --{role}-column names (found: {listed})"));
                *slot = Some(names::named(columns, name).ok_or_else(missing)?);
            }
        }
        for (at, (role, tiers)) in ROLES.into_iter().enumerate().filter(|(at, _)| given[*at].1.is_none()) {
            let mut matches = match table.has_header || at >= POSITIONAL.min(table.own_columns()) {
                // A folder such as `date=2026-03-04` says less than the file's own column.
                true => Some(names::matching(&columns[..table.own_columns()], tiers))
                    .filter(|own| !own.is_empty())
                    .unwrap_or_else(|| names::matching(columns, tiers)),
                false => vec![at],
            };
            matches.retain(|&column| !found.contains(&Some(column)));
            if let [first, _, ..] = matches[..] {
                let all = matches.iter().map(|&column| columns[column].as_str()).collect::<Vec<_>>().join(", ");
                return Err(fail(format!(
                    "has several {role} columns ({all}); choose with --{role}-column {}",
                    quoted(&columns[first])
                )));
            }
            found[at] = matches.pop();
        }
        let required = |at: usize| {
            let role = ROLES[at].0;
            found[at].ok_or_else(|| match (0..columns.len()).find(|&column| !found.contains(&Some(column))) {
                Some(spare) => fail(format!(
                    "has no {role} column (found: {listed}); pass --{role}-column {}",
                    quoted(&columns[spare])
                )),
                None => {
                    fail(format!("has no {role} column (found: {listed}); events need a user and an item in each row"))
                }
            })
        };
        let (user, item, [_, _, value, time, event]) = (required(0)?, required(1)?, found);
        if user == item {
            return Err(fail(format!("cannot have {} as both its user and its item column", columns[user])));
        }
        let is_rating = value.is_some_and(|value| names::is_among(&columns[value], names::RATING));
        let values = options.values.unwrap_or(if is_rating { ValueKind::Ratings } else { ValueKind::Counts });
        if values == ValueKind::Ratings && value.is_none() {
            return Err(fail(format!("has no column of ratings (found: {listed}); name it with --value-column")));
        }
        let mentioned = options.condition.iter().flat_map(|condition| condition.fields());
        let position = |name| condition_column(columns, name).map_err(|error| Error::table("--where:", error));
        let in_condition = mentioned.map(position).collect::<Result<_>>()?;
        // A weight would turn one rating into another.
        let event = event.filter(|_| values == ValueKind::Counts);
        Ok(Self { user, item, value, time, event, values, in_condition })
    }

    pub fn wanted(&self) -> Vec<usize> {
        let roles = [Some(self.user), Some(self.item), self.value, self.time, self.event];
        roles.into_iter().flatten().chain(self.in_condition.iter().copied()).collect()
    }

    /// The names of the columns that have a role, and of the rest.
    pub fn describe(&self, table: &Table) -> (ColumnNames, Vec<String>) {
        let name = |column: Option<usize>| column.map(|column| table.names[column].clone());
        let [user, item, value, time, event] =
            [Some(self.user), Some(self.item), self.value, self.time, self.event].map(name);
        let unused = (0..table.names.len()).filter(|column| !self.wanted().contains(column));
        (ColumnNames { user, item, value, time, event }, unused.filter_map(|column| name(Some(column))).collect())
    }
}

/// The column that a name in `--where` means.
pub(super) fn condition_column(columns: &[String], name: &str) -> std::result::Result<usize, FilterError> {
    Ok(find_field(columns.iter().map(String::as_str), name)
        .or_else(|unknown| names::named(columns, name).ok_or(unknown))?)
}

/// As it would be typed in a shell.
fn quoted(name: &str) -> String {
    match name.chars().all(|letter| letter.is_alphanumeric() || "_-.".contains(letter)) {
        true => name.into(),
        false => format!("'{}'", name.replace('\'', r"'\''")),
    }
}

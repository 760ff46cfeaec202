//! Which column of a table is the user, the item, the value, the time and the event type.
//!
//! Flags come first, then names, then what a sample of each column holds.

mod by_content;
mod by_name;
mod by_place;
mod suggestions;
mod values;

use alsike_engine::catalog::find_field;
use alsike_engine::filter::FilterError;
use alsike_engine::weighting::ValueKind;

use super::options::{ColumnNames, Judgement, NONE, ROLE_NAMES, ReadOptions};
use super::reading::{Reading, Remarks};
use crate::profile::Sample;
use alsike_tables::error::{Error, Result};
use alsike_tables::names::{self, Tiers};
use alsike_tables::table::{Hints, Table};
pub(super) use suggestions::Alternatives;

/// The keys of every line that `state export` writes.
pub const EXPORT_COLUMNS: [&str; 7] = ["user_id", "item_id", "value", "timestamp", "event", "id", "alsike_live"];

/// Those that a line may have besides.
const EXPORT_EXTRAS: [&str; 3] = ["basket_id", "revenue", "list_id"];

/// The usual names of each of [`ROLE_NAMES`].
const USUAL_NAMES: [Tiers; ROLE_NAMES.len()] = [
    names::USER,
    names::ITEM,
    names::VALUE,
    names::TIME,
    names::EVENT,
    &["eventid", "messageid", "insertid", "id"],
    &["alsikelive"],
    &["position sequence step ordernumber"],
    &[
        "basketid orderid invoiceno invoiceid invoicenumber transactionid cartid receiptid orderno",
        "basket invoice",
        "sessionid session visitid",
        "ordernumber",
    ],
];
const USER: usize = 0;
const ITEM: usize = 1;
const VALUE: usize = 2;
const TIME: usize = 3;
const EVENT: usize = 4;
const ORDER: usize = 7;
const BASKET: usize = 8;
/// A header is known by the names of this many of the first roles.
const TELLING: usize = 5;

pub(super) fn hints(columns: &ColumnNames) -> Hints {
    let given = columns.by_role().into_iter().filter_map(|(_, name)| name).filter(|&name| name != NONE);
    Hints { header_words: names::header_words(&USUAL_NAMES[..TELLING], given), several_columns: true }
}

/// For a version of format 1, which recorded the columns that were found and not the flags: flags that find the same.
pub(super) fn flags_that_find(found: &ColumnNames, unused: &[String]) -> ColumnNames {
    let was_passed_over = |role: usize| role < TELLING && !names::matching(unused, USUAL_NAMES[role]).is_empty();
    found.or(&ColumnNames::from_roles(|role| was_passed_over(role).then(|| NONE.into())))
}

pub(super) struct Roles {
    pub user: usize,
    pub item: usize,
    pub value: Option<usize>,
    pub time: Option<usize>,
    pub event: Option<usize>,
    pub event_id: Option<usize>,
    pub live: Option<usize>,
    /// Only in a table with no times.
    pub order: Option<usize>,
    pub basket: Option<usize>,
    pub judgement: Judgement,
    remarks: Remarks,
    /// `None` if no condition applies.
    pub in_condition: Option<Vec<usize>>,
}

/// The roles, while they are being found.
struct Finder<'a> {
    table: &'a Table,
    sample: Sample,
    options: &'a ReadOptions,
    found: [Option<usize>; ROLE_NAMES.len()],
    /// The roles that no flag has settled.
    is_open: [bool; ROLE_NAMES.len()],
    notes: Vec<String>,
}

impl Finder<'_> {
    fn fail(&self, problem: impl std::fmt::Display) -> Error {
        Error::table(&self.table.file, problem)
    }

    fn name(&self, column: usize) -> &str {
        &self.table.names[column]
    }

    fn lacks(&self, role: usize) -> bool {
        self.is_open[role] && self.found[role].is_none()
    }

    /// The columns that have no role yet.
    fn spare(&self) -> impl Iterator<Item = usize> {
        (0..self.table.names.len()).filter(|&column| !self.found.contains(&Some(column)))
    }

    fn follow_flags(&mut self, is_export: bool) -> Result<()> {
        let ReadOptions { flags, required, .. } = self.options;
        for (at, (role, name)) in flags.columns.by_role().into_iter().enumerate() {
            // Flags describe the user's own files.
            let name = if is_export { EXPORT_COLUMNS.get(at).copied() } else { name };
            let column = name.filter(|&name| name != NONE).and_then(|name| names::named(&self.table.names, name));
            self.found[at] = column.map(|column| self.value_inside(column, at).unwrap_or(column));
            match (column, name, required.by_role()[at].1.filter(|_| !is_export)) {
                (Some(_), ..) | (_, Some(NONE), _) => {}
                (None, _, Some(name)) => {
                    let listed = self.listed();
                    return Err(self.fail(format!("has no column {name}, which --{role}-column names ({listed})")));
                }
                (None, _, None) => self.is_open[at] = true,
            }
        }
        Ok(())
    }
}

impl Roles {
    /// Adds the nested columns to `table`.
    pub fn find(table: &mut Table, options: &ReadOptions) -> Result<Self> {
        let exported = || table.names.iter().map(String::as_str).filter(|name| !EXPORT_EXTRAS.contains(name));
        let is_export =
            exported().count() == EXPORT_COLUMNS.len() && exported().all(|name| EXPORT_COLUMNS.contains(&name));
        let rows = (options.judgement.is_none() && !is_export).then(|| table.explore());
        options.judgement.iter().for_each(|judgement| table.add_paths(&judgement.paths));
        let table = &*table;
        let columns = &table.names;
        let sample = Sample::new(rows, columns.len());
        let mut finder = Finder {
            table,
            sample,
            options,
            found: Default::default(),
            is_open: Default::default(),
            notes: Vec::new(),
        };
        finder.follow_flags(is_export)?;
        finder.refuse_item_lists()?;
        if !table.has_header {
            finder.find_by_place();
        }
        finder.find_by_name()?;
        if table.has_header {
            finder.find_by_content();
        }
        let [Some(user), Some(item), value, time, event, event_id, live, order, basket] = finder.found else {
            return Err(finder.missing_ids());
        };
        if time.is_some() && order.is_some() && options.required.order.is_some() {
            return Err(finder.fail("has times, so --order-column needs --time-column none"));
        }
        let order = order.filter(|_| time.is_none());
        if user == item {
            return Err(finder.fail(format!("cannot have {} as both its user and its item column", columns[user])));
        }
        let mut judgement = match &options.judgement {
            Some(given) => given.clone(),
            None if is_export => Judgement { values: options.flags.values, ..Judgement::default() },
            None => finder.judge_values()?,
        };
        if judgement.values == Some(ValueKind::Ratings) && value.is_none() {
            let listed = finder.listed();
            return Err(finder.fail(format!("has no column of ratings ({listed}); name it with --value-column")));
        }
        judgement.paths = finder.found.iter().flatten().filter_map(|&column| table.path(column).cloned()).collect();
        let position = |name| condition_column(columns, name).map_err(|error| Error::table("--where:", error));
        let mentioned =
            options.condition.as_ref().map(|condition| condition.fields().into_iter().map(position).collect());
        // A condition on columns that an export lacks is about the user's own files.
        let in_condition = mentioned.filter(|found: &Result<_>| found.is_ok() || !is_export).transpose()?;
        // A weight would turn one rating into another.
        let event = event.filter(|_| is_export || judgement.values != Some(ValueKind::Ratings));
        let alternatives = Alternatives { values: judgement.values, ..finder.alternatives() };
        let remarks = Remarks { alternatives, notes: finder.notes, ..Remarks::default() };
        Ok(Self { user, item, value, time, event, event_id, live, order, basket, judgement, remarks, in_condition })
    }

    fn by_role(&self) -> [Option<usize>; ROLE_NAMES.len()] {
        [
            Some(self.user),
            Some(self.item),
            self.value,
            self.time,
            self.event,
            self.event_id,
            self.live,
            self.order,
            self.basket,
        ]
    }

    pub fn wanted(&self) -> Vec<usize> {
        self.by_role().into_iter().flatten().chain(self.in_condition.iter().flatten().copied()).collect()
    }

    /// Notes in `reading` the names of the columns that have a role, and of the rest.
    pub fn describe(&self, table: &Table, reading: &mut Reading) {
        let name = |column: usize| table.names[column].clone();
        let wanted = self.wanted();
        let holds_wanted =
            |name: &String| wanted.iter().any(|&it| table.path(it).is_some_and(|path| path.column == *name));
        let unused = (0..table.flat_columns()).filter(|column| !wanted.contains(column)).map(name);
        reading.unused_columns = unused.filter(|name| !holds_wanted(name)).collect();
        reading.columns = ColumnNames::from_roles(|role| self.by_role()[role].map(name));
        reading.remarks = self.remarks.clone();
    }
}

/// The column that a name in `--where` means.
pub(super) fn condition_column(columns: &[String], name: &str) -> std::result::Result<usize, FilterError> {
    Ok(find_field(columns.iter().map(String::as_str), name)
        .or_else(|unknown| names::named(columns, name).ok_or(unknown))?)
}

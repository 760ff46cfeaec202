//! Which column of a table is the user, the item, the value, the time and the event type.

use alsike_engine::catalog::find_field;
use alsike_engine::filter::FilterError;
use alsike_engine::weighting::ValueKind;

use super::options::{ColumnNames, NONE, ROLE_NAMES, ReadOptions};
use alsike_tables::error::{Error, Result};
use alsike_tables::names::{self, Tiers};
use alsike_tables::table::{Hints, Table};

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
const TIME: usize = 3;
const ORDER: usize = 7;
/// A header is known by the names of this many of the first roles.
const TELLING: usize = 5;
/// With no header, the first columns have the first of these roles.
const POSITIONAL: usize = 4;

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
    /// `None` for an export of the live state, whose values are whatever those of the other files are.
    pub values: Option<ValueKind>,
    /// `None` if no condition applies.
    pub in_condition: Option<Vec<usize>>,
}

impl Roles {
    pub fn find(table: &Table, options: &ReadOptions) -> Result<Self> {
        let columns = &table.names;
        let exported = || columns.iter().map(String::as_str).filter(|name| !EXPORT_EXTRAS.contains(name));
        let is_export =
            exported().count() == EXPORT_COLUMNS.len() && exported().all(|name| EXPORT_COLUMNS.contains(&name));
        let fail = |problem: String| Error::table(&table.file, problem);
        let listed =
            columns.iter().take(40).map(|name| name.chars().take(60).collect()).collect::<Vec<String>>().join(", ");
        let mut found = [None; ROLE_NAMES.len()];
        let mut open_roles = Vec::new();
        for (at, (role, name)) in options.flags.columns.by_role().into_iter().enumerate() {
            // Flags describe the user's own files.
            let name = if is_export { EXPORT_COLUMNS.get(at).copied() } else { name };
            found[at] = name.filter(|&name| name != NONE).and_then(|name| names::named(columns, name));
            match (found[at], name, options.required.by_role()[at].1.filter(|_| !is_export)) {
                (Some(_), ..) | (_, Some(NONE), _) => {}
                (None, _, Some(name)) => {
                    return Err(fail(format!("has no column {name}, which --{role}-column names (found: {listed})")));
                }
                (None, _, None) => open_roles.push(at),
            }
        }
        for at in open_roles {
            if at == ORDER && found[TIME].is_some() {
                continue;
            }
            let role = ROLE_NAMES[at];
            let tiers = USUAL_NAMES[at];
            let mut matches = match table.has_header || at >= POSITIONAL.min(table.own_columns()) {
                // A folder such as `date=2026-03-04` says less than the file's own column.
                true => Some(names::matching(&columns[..table.own_columns()], tiers))
                    .filter(|own| !own.is_empty())
                    .unwrap_or_else(|| names::matching(columns, tiers)),
                false => vec![at],
            };
            matches.retain(|&column| !found.contains(&Some(column)));
            // A log can do without an order and baskets, so several candidates are no reason to stop.
            if let [first, _, ..] = matches[..]
                && at < ORDER
            {
                let all = matches.iter().map(|&column| columns[column].as_str()).collect::<Vec<_>>().join(", ");
                return Err(fail(format!(
                    "has several {role} columns ({all}); choose with --{role}-column {}",
                    quoted(&columns[first])
                )));
            }
            found[at] = matches.first().copied();
        }
        let required = |at: usize| {
            let role = ROLE_NAMES[at];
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
        let user = required(0)?;
        let item = required(1)?;
        let [_, _, value, time, event, event_id, live, order, basket] = found;
        if time.is_some() && order.is_some() && options.required.order.is_some() {
            return Err(fail("has times, so --order-column needs --time-column none".into()));
        }
        let order = order.filter(|_| time.is_none());
        if user == item {
            return Err(fail(format!("cannot have {} as both its user and its item column", columns[user])));
        }
        let is_rating = value.is_some_and(|value| names::is_among(&columns[value], names::RATING));
        let by_name = if is_rating { ValueKind::Ratings } else { ValueKind::Counts };
        let values = options.flags.values.or((!is_export).then_some(by_name));
        if values == Some(ValueKind::Ratings) && value.is_none() {
            return Err(fail(format!("has no column of ratings (found: {listed}); name it with --value-column")));
        }
        let position = |name| condition_column(columns, name).map_err(|error| Error::table("--where:", error));
        let mentioned =
            options.condition.as_ref().map(|condition| condition.fields().into_iter().map(position).collect());
        // A condition on columns that an export lacks is about the user's own files.
        let in_condition = mentioned.filter(|found: &Result<_>| found.is_ok() || !is_export).transpose()?;
        // A weight would turn one rating into another.
        let event = event.filter(|_| is_export || values != Some(ValueKind::Ratings));
        Ok(Self { user, item, value, time, event, event_id, live, order, basket, values, in_condition })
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

    /// The names of the columns that have a role, and of the rest.
    pub fn describe(&self, table: &Table) -> (ColumnNames, Vec<String>) {
        let name = |column: usize| table.names[column].clone();
        let wanted = self.wanted();
        let unused = (0..table.names.len()).filter(|column| !wanted.contains(column));
        (ColumnNames::from_roles(|role| self.by_role()[role].map(name)), unused.map(name).collect())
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

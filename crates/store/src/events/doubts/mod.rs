//! Refuses a log that was probably not read as it was meant. Each doubt says what was seen, and what settles it.

mod values;

use alsike_engine::events::Meaning;
use alsike_engine::ids::Ids;
use alsike_tables::error::{Error, Result};
use alsike_tables::names;
use alsike_tables::shell::flag;
use alsike_tables::time::{self, Millis};

use super::options::ReadOptions;
use super::reading::Reading;
use super::words::are_event_names;
use crate::profile::LEAST_ROWS;

/// With no better column in sight, it takes this many users who all come once.
const LEAST_SINGLE_USERS: usize = 100;
/// The start of 1980. Small numbers that are read as times come before it.
const EARLIEST_TIME: Millis = 315_532_800_000;
/// This many ids show what kind they are.
const SHOWING_IDS: usize = 200;
const AS_IT_IS: &str = "to train on it as it is, pass --skip-checks";

/// A log that has been read, here or across a cluster.
pub struct Evidence<'a> {
    pub reading: &'a Reading,
    pub meaning: &'a Meaning,
    pub users: &'a Ids,
    pub items: &'a Ids,
    /// How many users the files have.
    pub user_count: usize,
    pub options: &'a ReadOptions,
}

impl Evidence<'_> {
    /// `input` stands for the log in the error.
    pub fn check(&self, input: &str) -> Result<()> {
        let is_export = self.reading.columns.live.is_some();
        if !self.options.is_checked || self.options.flags.skip_checks || is_export {
            return Ok(());
        }
        let doubt = (self.of_dropped_rows())
            .or_else(|| self.of_kinds_of_ids())
            .or_else(|| self.of_values())
            .or_else(|| self.of_single_item())
            .or_else(|| self.of_listed_items())
            .or_else(|| self.of_single_users())
            .or_else(|| self.of_times());
        doubt.map_or(Ok(()), |doubt| Err(Error::table(input, doubt)))
    }

    fn of_dropped_rows(&self) -> Option<String> {
        let Reading { columns, tally, remarks, .. } = self.reading;
        let alternatives = &remarks.alternatives;
        let named = &self.options.flags.columns;
        // A guest's order is no fault, unless another column knows the guest.
        let guests = if alternatives.full_user.is_some() { self.reading.anonymous } else { 0 };
        let without_user = self.reading.skipped - tally.without_item - tally.without_value + guests;
        // Among typed events, many are about no item.
        let no_items = if columns.event.is_some() && alternatives.full_item.is_none() { tally.without_item } else { 0 };
        let rows = self.reading.rows - self.reading.filtered - no_items;
        let unrated = if self.options.flags.unrated.is_some() { tally.without_value } else { 0 };
        let no_values = Some(flag("value-column", "none"));
        let causes = [
            (without_user, "user", &columns.user, &named.user, &alternatives.full_user),
            (tally.without_item - no_items, "item", &columns.item, &named.item, &alternatives.full_item),
            (tally.without_value - unrated, "value", &columns.value, &named.value, &no_values),
        ];
        let open = || causes.iter().filter(|(_, _, _, named, _)| named.is_none());
        let dropped: usize = open().map(|(count, ..)| count).sum();
        let &(count, role, column, _, better) = open().max_by_key(|(count, ..)| count)?;
        if 2 * dropped <= rows || rows < LEAST_ROWS && (role == "value" || better.is_none()) {
            return None;
        }
        let column = column.as_deref()?;
        let keep = flag(&format!("{role}-column"), column);
        let advice = match better {
            Some(better) => format!("pass {better}, or else {keep} to train on the rest alone"),
            None if self.reading.events == 0 => return None,
            None => format!("to train on the rest alone, pass {keep}"),
        };
        Some(format!("would lose {dropped} of its {rows} rows, {count} of them for a blank {column}; {advice}"))
    }

    fn of_kinds_of_ids(&self) -> Option<String> {
        let Reading { columns, remarks, events, .. } = self.reading;
        let has_event_types = are_event_names(&self.meaning.kinds.iter().map(String::as_str).collect());
        let roles = [
            ("item", self.items, columns.item.as_deref()?, &remarks.alternatives.item),
            ("user", self.users, columns.user.as_deref()?, &remarks.alternatives.user),
        ];
        roles.into_iter().filter(|_| 2 * events >= LEAST_ROWS).find_map(|(role, ids, column, better)| {
            let is_named_as_time = names::TIME.iter().any(|tier| names::is_among(column, tier));
            let is_date = |id: &&str| match id.parse::<i64>() {
                Ok(number) if is_named_as_time => time::from_number(number as f64).is_some_and(time::is_recent),
                Ok(number) => time::from_digits(number).is_some_and(time::is_recent) && ids.len() >= LEAST_ROWS,
                Err(_) => time::parse_date(id).is_some(),
            };
            let shown = || ids.iter().step_by(ids.len() / SHOWING_IDS + 1).filter(|id| !id.is_empty());
            let kind = match () {
                _ if 10 * shown().filter(is_date).count() > 9 * shown().count() => "dates",
                _ if are_event_names(ids) && !has_event_types => "event types",
                _ => return None,
            };
            let example = shown().next()?.escape_debug();
            Some(format!("has {kind} as its {role}s, such as `{example}` in {column}; {}", advice(role, better)))
        })
    }

    fn of_single_item(&self) -> Option<String> {
        let Reading { columns, remarks, events, .. } = self.reading;
        let column = columns.item.as_deref().filter(|_| self.items.len() == 1 && *events >= LEAST_ROWS)?;
        let item = self.items.get(0).escape_debug();
        Some(format!("has only one item, `{item}` in {column}; {}", advice("item", &remarks.alternatives.item)))
    }

    /// Each user has one row, whose item is several ids.
    fn of_listed_items(&self) -> Option<String> {
        let Reading { columns, events, .. } = self.reading;
        let column = columns.item.as_deref().filter(|_| self.user_count == *events && 2 * events >= LEAST_ROWS)?;
        let is_list = |id: &&str| {
            let members = || id.split([' ', ',', ';', '|']).filter(|member| !member.is_empty());
            members().count() > 1 && members().all(|member| member.contains(|letter: char| letter.is_ascii_digit()))
        };
        let lists: Vec<&str> = self.items.iter().take(SHOWING_IDS).filter(is_list).collect();
        (2 * lists.len() > self.items.len().min(SHOWING_IDS)).then(|| {
            format!(
                "has one row for each user, and lists such as `{}` in {column}; write those as JSON arrays, or write \
                 lines of a user and their items with no header and use --row-per user",
                lists[0].chars().take(60).collect::<String>().escape_debug()
            )
        })
    }

    fn of_single_users(&self) -> Option<String> {
        let Reading { columns, remarks, events, .. } = self.reading;
        let better = &remarks.alternatives.user;
        let least = if better.is_some() { LEAST_ROWS } else { LEAST_SINGLE_USERS };
        // A column that is named for users and has no rival was read rightly, however little it teaches.
        let is_sure = |column: &str| better.is_none() && names::USER.iter().any(|tier| names::is_among(column, tier));
        let column =
            columns.user.as_deref().filter(|column| self.options.flags.row_per.is_some() || !is_sure(column))?;
        (self.user_count == *events && *events >= least).then(|| {
            format!(
                "has {events} users in {column} who all occur once, so no items go together; {}",
                advice("user", better)
            )
        })
    }

    fn of_times(&self) -> Option<String> {
        let Reading { columns, remarks, events, last_time, .. } = self.reading;
        let column = columns.time.as_deref().filter(|_| *events >= LEAST_ROWS)?;
        let last = last_time.as_deref().filter(|last| time::parse(last).is_some_and(|last| last < EARLIEST_TIME))?;
        let advice = match &remarks.alternatives.time {
            Some(better) => format!("pass {better}"),
            None if self.reading.first_time == *last_time => "pass --time-column none".into(),
            None => format!(
                "if they give the order of events, pass --time-column none {}, and else only --time-column none",
                flag("order-column", column)
            ),
        };
        Some(format!("has values in {column} that, counted from 1970, are times no later than {last}; {advice}"))
    }
}

fn advice(role: &str, better: &Option<String>) -> String {
    match better {
        Some(better) => format!("pass {better}"),
        None => format!("name the right column with --{role}-column, or {AS_IT_IS}"),
    }
}

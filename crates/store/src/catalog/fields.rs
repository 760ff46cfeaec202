//! Works out the type of a field, and converts its cells.

use std::borrow::Cow;

use alsike_engine::catalog::{Column, FieldType, Value};
use alsike_engine::time::{DateOrder, UNDATED};

use super::cells::{FieldCells, Located};
use crate::error::Result;
use crate::events::{SERIAL_DAYS, TimeReader};
use crate::names;
use crate::table::{Cell, NOT_A_NUMBER};

/// Fields that are prose or addresses, in which a bar is just a character.
const NEVER_LISTS: &str = "title name productname itemname description summary text url image imageurl link";
/// Fields that are lists even if no item has more than one member.
const ALWAYS_LISTS: &str = "genres tags categories labels keywords";
/// Words in the name of a field that can only be meant as a number.
const QUANTITIES: &str = "price cost weight quantity qty stock";
/// Words in the name of a field in which numbers and text may well mix, as `38` and `XL` do.
const LABELS: &str = "id code sku size model version number isbn ean upc zip postcode name title label text";
/// In any other field, text is taken for a slip if at most one cell in so many has it.
const STRAY_RARITY: usize = 20;

/// Whether `name` ends in one of `words`, as `unit_price`, `UnitPrice` and `Price (EUR)` do in `price`.
fn ends_in(name: &str, words: &str) -> bool {
    let name = names::normalized(name.split(['(', '[']).next().unwrap_or(name));
    words.split(' ').any(|word| name.ends_with(word))
}

impl FieldCells<'_> {
    /// The first type that every cell fits.
    fn kind(&self, name: &str) -> FieldType {
        let is_date = |it: Located| match it.cell {
            Cell::Text(text) => alsike_engine::time::parse_date(text).is_some(),
            cell => matches!(cell, Cell::Time(_)),
        };
        let is_flag = |it: Located| it.cell.boolean().is_some() || matches!(it.cell, Cell::Text("t" | "f"));
        let is_serial_day = |it: Located| matches!(it.number(), Some(Ok(day)) if SERIAL_DAYS.contains(&(day as i64)));
        let says_date =
            name.split(|letter: char| !letter.is_alphabetic()).any(|word| word.eq_ignore_ascii_case("date"))
                || name.ends_with("Date")
                || name.ends_with("_at");
        let count = self.present().count();
        let with_bars = || self.present().filter(|it| it.cell.text().contains('|')).count();
        match () {
            _ if count == 0 => FieldType::Text,
            _ if self.present().all(is_flag) => FieldType::Boolean,
            _ if says_date && self.present().all(is_serial_day) => FieldType::Date,
            _ if self.present().all(|it| it.number().is_some()) => FieldType::Number,
            _ if self.present().all(is_date) => FieldType::Date,
            _ if self.present().all(|it| json_list(&it.cell.text()).is_some()) => FieldType::List,
            _ if names::is_among(name, ALWAYS_LISTS) => FieldType::List,
            _ if !names::is_among(name, NEVER_LISTS) && 20 * with_bars() >= count => FieldType::List,
            _ => FieldType::Text,
        }
    }

    /// The first of a few cells of text among numbers. As text, the field would fail every filter such as `price < 20`.
    fn stray_text(&self, name: &str) -> Option<Located<'_>> {
        let (count, is_quantity) = (self.present().count(), ends_in(name, QUANTITIES));
        let most = match () {
            _ if is_quantity => count / 2,
            _ if count < 4 || ends_in(name, LABELS) => return None,
            _ => count.div_ceil(STRAY_RARITY),
        };
        let is_text = |it: &Located| it.chunk.decimal(it.column, it.cell) == Err(NOT_A_NUMBER);
        let strays = || self.present().filter(is_text);
        // Codes, and strings of a format that has types, are text in any case.
        let are_numbers = || is_quantity || self.present().all(|it| is_text(&it) || it.number().is_some());
        strays().next().filter(|_| strays().nth(most).is_none() && are_numbers())
    }

    pub(super) fn convert(&self, name: &str, date_order: Option<DateOrder>) -> Result<Column> {
        let kind = self.kind(name);
        if kind == FieldType::Text
            && let Some(stray) = self.stray_text(name)
        {
            return Err(stray.error(
                "is not a number, though most of its column is; correct it or leave it blank, \
                 or end the column's name in `_text` if it is meant as text",
            ));
        }
        let mut column = Column::new(kind);
        let (mut dates, mut reader) = (Vec::new(), TimeReader::new(date_order));
        for it in self.all() {
            // In text, `NA` and `None` may be meant.
            let is_kept = |it: &Located| {
                !it.is_missing()
                    || kind == FieldType::Text && !matches!(it.cell, Cell::Blank | Cell::Text("\\N" | "NULL"))
            };
            match (kind, it.filter(is_kept)) {
                (FieldType::Date, it) => {
                    dates.push(it.map_or(Ok(UNDATED), |it| reader.read(it.chunk, it.row, it.column))?)
                }
                (_, None) => column.push(&Value::Null),
                (FieldType::Boolean, Some(it)) => {
                    column.push(&Value::Boolean(it.cell.boolean().unwrap_or(it.cell == Cell::Text("t"))))
                }
                (FieldType::Number, Some(it)) => {
                    let number = it.number().transpose().map_err(|problem| it.error(problem))?;
                    column.push(&number.map_or(Value::Null, Value::Number));
                }
                (FieldType::Text, Some(it)) => column.push(&Value::Text(&it.cell.text())),
                (FieldType::List, Some(it)) => {
                    let text = it.cell.text();
                    let members = json_list(&text)
                        .unwrap_or_else(|| text.split('|').map(|member| member.trim().into()).collect());
                    let mut seen = foldhash::HashSet::default();
                    let distinct = members.iter().map(Cow::as_ref).filter(|it| !it.is_empty() && seen.insert(*it));
                    column.push(&Value::List(distinct.collect()));
                }
            }
        }
        reader.end_file(&mut dates);
        reader.finish(&mut dates)?;
        dates.into_iter().for_each(|date| column.push(&if date == UNDATED { Value::Null } else { Value::Date(date) }));
        Ok(column)
    }
}

fn json_list(text: &str) -> Option<Vec<Cow<'_, str>>> {
    let members: Vec<serde_json::Value> = text.starts_with('[').then(|| serde_json::from_str(text).ok())??;
    let member = |value: serde_json::Value| match value {
        serde_json::Value::String(text) => Some(text.into()),
        serde_json::Value::Null => None,
        other => Some(other.to_string().into()),
    };
    Some(members.into_iter().filter_map(member).collect())
}

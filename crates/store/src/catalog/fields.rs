//! Works out the type of a field, and converts its cells.

use alsike_engine::catalog::{AVAILABLE_FIELD, Column, FieldType, Value};
use alsike_tables::time::{DateOrder, UNDATED};

use super::cells::{FieldCells, Located};
use alsike_tables::error::{Error, Result};
use alsike_tables::names;
use alsike_tables::table::{Among, NOT_A_NUMBER, TypeInference, bracketed_list};
use alsike_tables::table::{SERIAL_DAYS, TimeReader};

/// Fields that are prose or addresses, in which a bar is just a character.
const NEVER_LISTS: &str = "title name productname itemname description summary text url image imageurl link";
/// Fields that are lists even if no item has more than one member.
const ALWAYS_LISTS: &str = "genres tags categories labels keywords";
/// Words in the name of a field that can only be meant as a number.
const PRICES: &str = "price cost";
/// Words in the name of a field in which numbers and text may well mix, as `38` and `XL` do.
const LABELS: &str = "id code sku size model version number isbn ean upc zip postcode name title label text";
/// In any other field, text is taken for a slip if at most one cell in so many has it.
const STRAY_RARITY: usize = 20;

/// Whether `name` ends in one of `words`, as `unit_price`, `UnitPrice` and `Price (EUR)` do in `price`.
fn ends_in(name: &str, words: &str) -> bool {
    let name = names::normalized(name.split(['(', '[']).next().unwrap_or(name));
    words.split(' ').any(|word| name.ends_with(word))
}

fn says_yes_or_no(it: Located) -> bool {
    it.cell.boolean().is_some() || names::is_among(&it.cell.text(), "t f y n 1 0")
}

impl FieldCells<'_> {
    /// The type that every cell fits, unless the name knows better.
    fn kind(&self, name: &str, count: usize, date_order: Option<DateOrder>) -> FieldType {
        let mut inference = TypeInference::new(date_order);
        self.present().for_each(|it| inference.observe_cell(it.chunk, it.column, it.cell));
        let is_serial_day = |it: Located| matches!(it.number(), Some(Ok(day)) if SERIAL_DAYS.contains(&(day as i64)));
        let says_date =
            name.split(|letter: char| !letter.is_alphabetic()).any(|word| word.eq_ignore_ascii_case("date"))
                || name.ends_with("Date")
                || name.ends_with("_at")
                || names::is_among(name, "released created updated published launched added expires");
        let may_be_guid = |it: Located| it.cell.text().starts_with('{') && !it.cell.text().contains(',');
        let with_bars = || self.present().filter(|it| it.cell.text().contains('|')).count();
        match inference.field_type() {
            _ if count == 0 => FieldType::Text,
            FieldType::Number if says_date && self.present().all(is_serial_day) => FieldType::Date,
            kind @ (FieldType::Boolean | FieldType::Date | FieldType::Number) => kind,
            FieldType::List if !self.present().all(may_be_guid) => FieldType::List,
            _ if names::is_among(name, ALWAYS_LISTS) => FieldType::List,
            _ if !names::is_among(name, NEVER_LISTS) && 20 * with_bars() >= count => FieldType::List,
            _ => FieldType::Text,
        }
    }

    /// The first of a few cells of text among numbers. As text, the field would fail every filter such as `price < 20`.
    fn stray_text(&self, name: &str, count: usize) -> Option<Located<'_>> {
        let is_price = ends_in(name, PRICES);
        let most = match () {
            _ if is_price => count / 2,
            _ if count < 4 || ends_in(name, LABELS) => return None,
            _ => count.div_ceil(STRAY_RARITY),
        };
        let is_text = |it: &Located| it.chunk.decimal(it.column, it.cell) == Err(NOT_A_NUMBER);
        let strays = || self.present().filter(is_text);
        // Codes, and strings of a format that has types, are text in any case.
        let are_numbers = || is_price || self.present().all(|it| is_text(&it) || it.number().is_some());
        strays().next().filter(|_| strays().nth(most).is_none() && are_numbers())
    }

    /// Also gives a cell that alone keeps the field from being a number, if that is no error.
    pub(super) fn convert(&self, name: &str, date_order: Option<DateOrder>) -> Result<(Column, Option<Error>)> {
        let count = self.present().count();
        let kind = self.kind(name, count, date_order);
        let stray = (kind == FieldType::Text).then(|| self.stray_text(name, count)).flatten();
        if let Some(stray) = stray.filter(|_| ends_in(name, PRICES)) {
            return Err(stray.error("is not a number, though most of its column is; correct it or leave it blank"));
        }
        let stray =
            stray.map(|it| it.error("is not a number, so the field is text, which no filter compares with one"));
        if kind == FieldType::Text
            && name.eq_ignore_ascii_case(AVAILABLE_FIELD)
            && let Some(first) = self.present().next().filter(|_| !self.present().any(says_yes_or_no))
        {
            return Err(first.error("is not true or false, so no item would be hidden; correct or rename the column"));
        }
        let mut column = Column::new(kind);
        let mut dates = Vec::new();
        let mut reader = TimeReader::new(date_order);
        let among = if kind == FieldType::Text { Among::Text } else { Among::Values };
        for it in self.all() {
            match (kind, it.filter(|it| !it.cell.is_missing(among))) {
                (FieldType::Date, it) => {
                    dates.push(it.map_or(Ok(UNDATED), |it| reader.read_bound(it.chunk, it.row, it.column))?)
                }
                (_, None) => column.push(&Value::Null),
                (FieldType::Boolean, Some(it)) => column.push(&Value::Boolean(it.cell.boolean() == Some(true))),
                (FieldType::Number, Some(it)) => {
                    let number = it.number().transpose().map_err(|problem| it.error(problem))?;
                    column.push(&number.map_or(Value::Null, Value::Number));
                }
                (FieldType::Text, Some(it)) => column.push(&Value::Text(&it.cell.text())),
                (FieldType::List, Some(it)) => {
                    let text = it.cell.text();
                    let members = bracketed_list(&text)
                        .unwrap_or_else(|| text.split('|').map(|member| member.trim().into()).collect());
                    let mut seen = foldhash::HashSet::default();
                    let distinct = members.iter().map(String::as_str).filter(|it| !it.is_empty() && seen.insert(*it));
                    column.push(&Value::List(distinct.collect()));
                }
            }
        }
        reader.end_file(&mut dates);
        reader.finish(&mut dates)?;
        dates.into_iter().for_each(|date| column.push(&if date == UNDATED { Value::Null } else { Value::Date(date) }));
        Ok((column, stray))
    }
}

//! Works out the type of a field, and converts its cells.

use alsike_engine::catalog::{AVAILABLE_FIELD, Column, FieldType, Value};
use alsike_tables::time::{DateOrder, UNDATED};

use super::cells::{FieldCells, Located};
use alsike_tables::error::{Error, Result};
use alsike_tables::names::{self, ends_in};
use alsike_tables::table::{Among, NOT_A_NUMBER, TypeInference, bracketed_list};
use alsike_tables::table::{SERIAL_DAYS, TimeReader};

/// Fields that are prose or addresses, in which a bar is just a character.
const NEVER_LISTS: &str = "title name productname itemname description summary text url image imageurl link";
/// Fields that are lists even if no item has more than one member.
const ALWAYS_LISTS: &str = "genres tags categories labels keywords";
/// Endings of the names of fields that are lists if their cells have commas.
const COMMA_LISTS: &str = "genres tags categories labels keywords collections";
/// RecBole's type for words with spaces between them.
const WORD_LIST: &str = ":token_seq";
/// Words in the name of a field that can only be meant as a number.
const PRICES: &str = "price cost";
/// Words in the name of a field in which numbers and text may well mix, as `38` and `XL` do.
const LABELS: &str = "id code sku size model version number isbn ean upc zip postcode name title label text";
/// In any other field, text is taken for a slip if at most one cell in so many has it.
const STRAY_RARITY: usize = 20;

fn says_yes_or_no(it: Located) -> bool {
    it.cell.boolean().is_some() || names::is_among(&it.cell.text(), "t f y n 1 0")
}

/// WooCommerce writes `\,` for a comma inside a member.
fn split(text: &str, separator: char) -> Vec<String> {
    let mut members = Vec::<String>::new();
    for piece in text.split(separator) {
        match members.last_mut().filter(|last| separator == ',' && last.ends_with('\\')) {
            Some(last) => last.replace_range(last.len() - 1.., &format!(",{}", piece.trim_end())),
            None => members.push(piece.trim().into()),
        }
    }
    members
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
                || ["_at", " at", " At"].iter().any(|end| name.ends_with(end))
                || names::is_among(name, "released created updated published launched added expires");
        let may_be_guid = |it: Located| it.cell.text().starts_with('{') && !it.cell.text().contains(',');
        let with_bars = || self.present().filter(|it| it.cell.text().contains('|')).count();
        match inference.field_type() {
            _ if count == 0 => FieldType::Text,
            FieldType::Number if says_date && self.present().all(is_serial_day) => FieldType::Date,
            kind @ (FieldType::Boolean | FieldType::Date | FieldType::Number) => kind,
            FieldType::List if !self.present().all(may_be_guid) => FieldType::List,
            _ if names::is_among(name, ALWAYS_LISTS) => FieldType::List,
            _ if names::is_among(name, NEVER_LISTS) || name.ends_with(WORD_LIST) && ends_in(name, "title name") => {
                FieldType::Text
            }
            _ if 20 * with_bars() >= count || self.separator(name) != '|' => FieldType::List,
            _ => FieldType::Text,
        }
    }

    /// What stands between the members of a list that has no brackets.
    fn separator(&self, name: &str) -> char {
        let has = |mark| self.present().any(|it| it.cell.text().contains(mark));
        match () {
            _ if name.ends_with(WORD_LIST) => ' ',
            _ if ends_in(name, COMMA_LISTS) && !has('|') => {
                [',', ';'].into_iter().find(|&mark| has(mark)).unwrap_or('|')
            }
            _ => '|',
        }
    }

    /// A price is a number if most of its cells are, even in a format that has them as strings. Any other is left
    /// blank, and the first is named.
    fn prices(&self, count: usize) -> Option<Result<(Column, Option<Error>)>> {
        let number = |it: &Located| it.chunk.decimal(it.column, it.cell);
        let strays = || self.present().filter(|it| number(it) == Err(NOT_A_NUMBER));
        let odd = strays().count();
        if count == 0 || 2 * odd > count {
            return None;
        }
        let mut column = Column::new(FieldType::Number);
        for it in self.all() {
            match it.filter(|it| !it.is_missing()).map(|it| (number(&it), it)) {
                Some((Ok(price), _)) => column.push(&Value::Number(price)),
                Some((Err(problem), it)) if problem != NOT_A_NUMBER => return Some(Err(it.error(problem))),
                _ => column.push(&Value::Null),
            }
        }
        let more = if odd > 1 { format!(" ({odd} such cells in all)") } else { String::new() };
        Some(Ok((column, strays().next().map(|it| it.error(&format!("is not a number, so it is left blank{more}"))))))
    }

    /// The first of a few cells of text among numbers. As text, the field would fail every filter such as `depth < 20`.
    fn stray_text(&self, name: &str, count: usize) -> Option<Located<'_>> {
        if count < 4 || ends_in(name, LABELS) {
            return None;
        }
        let most = count.div_ceil(STRAY_RARITY);
        let is_text = |it: &Located| it.chunk.decimal(it.column, it.cell) == Err(NOT_A_NUMBER);
        let strays = || self.present().filter(is_text);
        // Codes, and strings of a format that has types, are text in any case.
        let are_numbers = || self.present().all(|it| is_text(&it) || it.number().is_some());
        strays().next().filter(|_| strays().nth(most).is_none() && are_numbers())
    }

    /// Also gives a cell of text among numbers.
    pub(super) fn convert(&self, name: &str, date_order: Option<DateOrder>) -> Result<(Column, Option<Error>)> {
        let count = self.present().count();
        let kind = self.kind(name, count, date_order);
        if let Some(prices) = (kind == FieldType::Text && ends_in(name, PRICES)).then(|| self.prices(count)).flatten() {
            return prices;
        }
        let stray = (kind == FieldType::Text).then(|| self.stray_text(name, count)).flatten();
        let stray =
            stray.map(|it| it.error("is not a number, so the field is text, which no filter compares with one"));
        if kind == FieldType::Text
            && name.eq_ignore_ascii_case(AVAILABLE_FIELD)
            && let Some(first) = self.present().next().filter(|_| !self.present().any(says_yes_or_no))
        {
            return Err(first.error("is not true or false, so no item would be hidden; correct or rename the column"));
        }
        let mut column = Column::new(kind);
        let separator = if kind == FieldType::List { self.separator(name) } else { '|' };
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
                    let members = bracketed_list(&text).unwrap_or_else(|| split(&text, separator));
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

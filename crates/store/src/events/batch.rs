//! Checks and converts the cells of one chunk.

use std::borrow::Cow;

use alsike_engine::time::{MAX_POSITION, Millis, UNDATED, at_position};
use alsike_engine::weighting::MAX_VALUE;

use super::basket_id;
use super::condition::EventRows;
use super::event_id::EventId;
use super::options::ReadOptions;
use super::roles::Roles;
use crate::id_column::{IdColumn, NO_ID};
use alsike_tables::error::Result;
use alsike_tables::table::{Among, Cell, Chunk, NOT_A_NUMBER, TimeReader};

/// In place of the user of a line that has only a basket.
const ANONYMOUS: u32 = NO_ID - 1;

/// The events of a chunk. A column that the file lacks is empty.
pub(super) struct Batch<'a> {
    /// The row of the chunk that each event is in.
    pub rows: Vec<u32>,
    /// As [`IdColumn::find_all`] gives them.
    pub users: Vec<u32>,
    pub items: Vec<u32>,
    pub values: Vec<f32>,
    pub times: Vec<Millis>,
    /// In lower case.
    pub kinds: Vec<Cow<'a, str>>,
    pub baskets: Vec<u32>,
    pub ids: Vec<u64>,
    pub time_reader: TimeReader,
    pub skipped: usize,
    /// Of the skipped rows.
    pub without_item: usize,
    pub without_value: usize,
}

impl<'a> Batch<'a> {
    pub fn new(chunk: &'a Chunk, roles: &Roles, [users, items]: [&IdColumn; 2], options: &ReadOptions) -> Result<Self> {
        let mut rows: Vec<u32> = match options.condition.as_ref().filter(|_| roles.in_condition.is_some()) {
            Some(condition) => {
                let selected = condition
                    .select(&EventRows { chunk, date_order: options.flags.date_order })
                    .map_err(|error| error.0)?;
                selected.ones().map(|row| row as u32).collect()
            }
            None => (0..chunk.rows as u32).collect(),
        };
        let selected = rows.len();
        let mut users = users.find_all(chunk, &rows, roles.user);
        let mut items = items.find_all(chunk, &rows, roles.item);
        let mut values = Vec::with_capacity(roles.value.map_or(0, |_| selected));
        let mut kept = 0;
        let mut without_item = 0;
        let mut without_value = 0;
        let blank = roles.judgement.counts_blanks.then_some(1.0);
        for at in 0..selected {
            let row = rows[at] as usize;
            let lacks = |id: u32, column: usize| id == NO_ID && chunk.cell(row, column).is_missing(Among::Ids);
            if lacks(items[at], roles.item) {
                without_item += 1;
                continue;
            }
            if lacks(users[at], roles.user) {
                if roles.basket.is_none_or(|column| chunk.cell(row, column).is_missing(Among::Values)) {
                    continue;
                }
                users[at] = ANONYMOUS;
            }
            if let Some(column) = roles.value {
                let Some(value) = value(chunk, row, column, blank, options)? else {
                    without_value += 1;
                    continue;
                };
                values.push(value);
            }
            (rows[kept], users[kept], items[kept]) = (rows[at], users[at], items[at]);
            kept += 1;
        }
        [&mut rows, &mut users, &mut items].into_iter().for_each(|column| column.truncate(kept));
        let mut time_reader = TimeReader::new(options.flags.date_order);
        Ok(Self {
            users,
            items,
            values,
            times: match roles.order {
                Some(_) => convert(&rows, roles.order, |row, column| position(chunk, row, column, options))?,
                None => convert(&rows, roles.time, |row, column| time_reader.read(chunk, row, column))?,
            },
            baskets: convert(&rows, roles.basket, |row, column| Ok(basket(chunk.cell(row, column))))?,
            kinds: convert(&rows, roles.event, |row, column| Ok(kind(chunk.cell(row, column))))?,
            ids: convert(&rows, roles.event_id, |row, column| Ok(event_id(chunk, row, column, roles.live).0))?,
            time_reader,
            skipped: selected - rows.len(),
            without_item,
            without_value,
            rows,
        })
    }
}

#[inline]
fn convert<T>(rows: &[u32], column: Option<usize>, mut read: impl FnMut(usize, usize) -> Result<T>) -> Result<Vec<T>> {
    let Some(column) = column else { return Ok(Vec::new()) };
    let mut converted = Vec::with_capacity(rows.len());
    for &row in rows {
        converted.push(read(row as usize, column)?);
    }
    Ok(converted)
}

/// `None` for a row that is to be skipped.
#[inline(always)]
fn value(chunk: &Chunk, row: usize, column: usize, blank: Option<f32>, options: &ReadOptions) -> Result<Option<f32>> {
    let cell = chunk.cell(row, column);
    let number = match chunk.number(column, cell) {
        Ok(number) => number as f32,
        Err(NOT_A_NUMBER) if cell.is_missing(Among::Values) => return Ok(blank),
        Err(problem) => cell.boolean().ok_or_else(|| chunk.error(row, column, problem))?.into(),
    };
    if number.abs() > MAX_VALUE {
        return Err(chunk.error(row, column, &format!("is beyond the largest value, {MAX_VALUE:e}")));
    }
    match options.flags.rating_scale {
        // The middle of the scale is a weak like.
        Some(scale) if options.flags.unrated == Some(number) => {
            Ok((!options.predicts_ratings).then_some(scale.lowest.midpoint(scale.highest)))
        }
        Some(scale) if !scale.contains(number) => {
            let unrated = format!("; if it means \"not rated\", pass --unrated {number}");
            let advice = if number <= 0.0 && options.flags.unrated.is_none() { &unrated } else { "" };
            Err(chunk.error(row, column, &format!("is outside the rating scale {scale}{advice}")))
        }
        _ => Ok(Some(number)),
    }
}

/// A column that was found by its name alone may hold something else, such as the steps of a checkout.
fn position(chunk: &Chunk, row: usize, column: usize, options: &ReadOptions) -> Result<Millis> {
    let cell = chunk.cell(row, column).or_null();
    match chunk.number(column, cell) {
        Ok(number) if number.fract() == 0.0 && (0.0..=MAX_POSITION as f64).contains(&number) => {
            Ok(at_position(number as i64))
        }
        _ if cell == Cell::Blank || options.required.order.is_none() => Ok(UNDATED),
        _ => Err(chunk.error(row, column, "is not a position: a whole number from 0")),
    }
}

fn basket(cell: Cell) -> u32 {
    match cell.or_null() {
        Cell::Integer(number) => basket_id::hashed(itoa::Buffer::new().format(number)),
        cell => basket_id::hashed(&cell.text()),
    }
}

fn kind(cell: Cell<'_>) -> Cow<'_, str> {
    let name = cell.or_null().text();
    if name.chars().any(char::is_uppercase) { name.to_lowercase().into() } else { name }
}

fn event_id(chunk: &Chunk, row: usize, column: usize, live_column: Option<usize>) -> EventId {
    let is_live = live_column.is_some_and(|column| chunk.cell(row, column).boolean() == Some(true));
    EventId::new(&chunk.cell(row, column).or_null().text(), is_live)
}

//! Checks and converts the cells of one chunk.

use std::borrow::Cow;

use alsike_engine::time::Millis;
use alsike_engine::weighting::MAX_VALUE;

use super::condition::EventRows;
use super::roles::Roles;
use super::{ReadOptions, TimeReader};
use crate::error::Result;
use crate::id_column::Key;
use crate::table::{Cell, Chunk};

/// The events of a chunk. A column that the file lacks is empty.
#[derive(Default)]
pub(super) struct Batch<'a> {
    pub users: Vec<Key<'a>>,
    pub items: Vec<Key<'a>>,
    pub values: Vec<f32>,
    pub times: Vec<Millis>,
    /// In lower case, each with its row.
    pub kinds: Vec<(usize, Cow<'a, str>)>,
    pub time_reader: TimeReader,
    pub skipped: usize,
}

impl<'a> Batch<'a> {
    pub fn new(chunk: &'a Chunk, roles: &Roles, options: &ReadOptions) -> Result<Self> {
        let rows = EventRows { chunk, date_order: options.date_order };
        let selected = options.condition.as_ref().map(|condition| condition.select(&rows)).transpose()?;
        let mut batch = Self {
            users: Vec::with_capacity(chunk.rows),
            items: Vec::with_capacity(chunk.rows),
            time_reader: TimeReader::new(options.date_order),
            ..Self::default()
        };
        for row in (0..chunk.rows).filter(|&row| selected.as_ref().is_none_or(|selected| selected.contains(row))) {
            let key = |column| Key::of(chunk.cell(row, column)).map_err(|problem| chunk.error(row, column, problem));
            let value = roles.value.map(|column| (column, chunk.cell(row, column).or_null()));
            let (Some(user), Some(item), false) =
                (key(roles.user)?, key(roles.item)?, matches!(value, Some((_, Cell::Blank))))
            else {
                batch.skipped += 1;
                continue;
            };
            batch.users.push(user);
            batch.items.push(item);
            if let Some((column, cell)) = value {
                let number = chunk.number(column, cell).or_else(|problem| cell.boolean().map(f64::from).ok_or(problem));
                let number = number.map_err(|problem| chunk.error(row, column, problem))? as f32;
                if number.abs() > MAX_VALUE {
                    return Err(chunk.error(row, column, &format!("is beyond the largest value, {MAX_VALUE:e}")));
                }
                if let Some(scale) = options.rating_scale.filter(|scale| !scale.contains(number)) {
                    return Err(chunk.error(row, column, &format!("is outside the rating scale {scale}")));
                }
                batch.values.push(number);
            }
            if let Some(column) = roles.time {
                batch.times.push(batch.time_reader.read(chunk, row, column)?);
            }
            if let Some(column) = roles.event {
                let name = chunk.cell(row, column).or_null().text();
                batch
                    .kinds
                    .push((row, if name.chars().any(char::is_uppercase) { name.to_lowercase().into() } else { name }));
            }
        }
        Ok(batch)
    }
}

//! A catalogue with one row for each property of an item, turned into one with a column for each.

use alsike_engine::catalog::AVAILABLE_FIELD;
use alsike_engine::ids::Ids;
use alsike_tables::error::{Error, Result};
use alsike_tables::names;
use alsike_tables::table::{Table, TimeReader};
use alsike_tables::time::{DateOrder, Millis, UNDATED};

use crate::profile::Sample;

const PROPERTIES: &str = "property propertyname attribute attributename key metakey field fieldname";
const VALUES: &str = "value propertyvalue attributevalue metavalue fieldvalue";
/// An id, a property and its value, with room for a time and a row number.
const MOST_COLUMNS: usize = 5;
/// Of more properties, those that most items have are kept.
pub(super) const MOST_PROPERTIES: usize = 200;

#[derive(Clone, Copy)]
pub(super) struct LongColumns {
    id: usize,
    property: usize,
    value: usize,
    time: Option<usize>,
}

impl LongColumns {
    pub fn of(table: &Table, id: usize) -> Option<Self> {
        let first = |tiers: &[&str]| names::matching(&table.names, tiers).first().copied();
        let columns = Self { id, property: first(&[PROPERTIES])?, value: first(&[VALUES])?, time: first(names::TIME) };
        (table.flat_columns() <= MOST_COLUMNS).then_some(columns)
    }

    pub fn are_shown_by(self, sample: &Sample) -> bool {
        sample.of(self.id).has_repeats() && sample.of(self.property).values.len() > 1
    }
}

#[derive(Default)]
pub(super) struct Pivot {
    ids: Ids,
    properties: Ids,
    /// The item, the property and the value of each row.
    cells: Vec<(u32, u32, Box<str>)>,
    times: Vec<Millis>,
}

impl Pivot {
    /// Says whether it reached the table's end.
    pub fn add(
        &mut self,
        table: Table,
        columns: LongColumns,
        most_rows: Option<usize>,
        order: Option<DateOrder>,
    ) -> Result<bool> {
        let LongColumns { id, property, value, time } = columns;
        let start = self.times.len();
        let mut reader = TimeReader::new(order);
        let is_whole =
            table.read_start(&Vec::from_iter([id, property, value].into_iter().chain(time)), most_rows, |chunks| {
                for (chunk, row) in chunks.iter().flat_map(|chunk| (0..chunk.rows).map(move |row| (chunk, row))) {
                    let text = |column| chunk.cell(row, column).text();
                    self.cells.push((
                        self.ids.intern(&text(id)),
                        self.properties.intern(&text(property)),
                        text(value).into(),
                    ));
                    self.times.push(time.map_or(Ok(UNDATED), |column| reader.read(chunk, row, column))?);
                }
                Ok(())
            })?;
        reader.end_file(&mut self.times[start..]);
        reader.finish(&mut self.times[start..]).map(|()| is_whole)
    }

    /// A property's latest value stands. Also says how many properties were left out.
    pub fn into_table(self, file: &str, id_name: &str) -> Result<(Table, usize)> {
        let Self { ids, properties, cells, times } = self;
        let mut counts = vec![0usize; properties.len()];
        cells.iter().for_each(|&(_, property, _)| counts[property as usize] += 1);
        let mut kept: Vec<u32> =
            (0..properties.len() as u32).filter(|&it| !["", id_name].contains(&properties.get(it))).collect();
        kept.sort_by_key(|&it| (properties.get(it) != AVAILABLE_FIELD, std::cmp::Reverse(counts[it as usize])));
        let left_out = kept.len().saturating_sub(MOST_PROPERTIES);
        kept.truncate(MOST_PROPERTIES);
        kept.sort_unstable();
        let header =
            std::iter::once(id_name).chain(kept.iter().map(|&it| properties.get(it))).map(String::from).collect();

        let mut cells: Vec<_> = cells.into_iter().zip(times).collect();
        cells.sort_by_key(|&((item, ..), time)| (item, time));
        let mut cells = cells.into_iter().map(|(cell, _)| cell).peekable();
        let rows = (0..ids.len() as u32).map(move |item| {
            let mut row = vec![String::new(); kept.len() + 1];
            row[0] = ids.get(item).into();
            while let Some((_, property, value)) = cells.next_if(|cell| cell.0 == item) {
                if let Ok(at) = kept.binary_search(&property) {
                    row[at + 1] = value.into();
                }
            }
            row
        });
        let table = Table::of_rows(format!("{file}, with a row for each item"), header, rows)?;
        Ok((table.ok_or_else(|| Error::table(file, "lists no items"))?, left_out))
    }
}

//! Finds a catalogue's column of item ids: the one that matches the events.

use alsike_engine::ids::{Ids, whole_number};
use alsike_tables::error::{Error, Result};
use alsike_tables::names;
use alsike_tables::table::Table;

use super::CatalogOptions;
use crate::profile::Sample;

const USUAL_NAMES: [&str; 4] = [names::ITEM[0], "id", names::ITEM[1], "handle"];
const ID_ENDINGS: &str = "id sku asin isbn ean upc code handle key no number";
/// Numbers in these columns match ids by chance.
const MEASURES: &str = "price cost stock quantity qty count year weight rating rank position";

pub(super) fn find(table: &Table, sample: &Sample, items: &Ids, options: &CatalogOptions) -> Result<usize> {
    let columns = &table.names;
    let flat = &columns[..table.flat_columns()];
    let usual = || match names::matching(flat, &USUAL_NAMES)[..] {
        [only] => Some(only),
        _ => None,
    };
    let as_in_events = || names::matching(flat, &[&names::normalized(options.item_column?)]).pop();
    let found = match options.id_column {
        Some(name) => names::named(columns, name),
        None if !table.has_header => by_matches(table, sample, items, Some(0)),
        None => by_matches(table, sample, items, as_in_events().or_else(usual)),
    };
    let problem =
        || format!("has no one column of item ids (found: {}); name it with --catalog-id-column", columns.join(", "));
    found.ok_or_else(|| Error::table(&table.file, problem()))
}

/// The `named` column stands unless another has over twice as many of the events' items.
fn by_matches(table: &Table, sample: &Sample, items: &Ids, named: Option<usize>) -> Option<usize> {
    let is_item = |id: &&str| items.find(id).or_else(|| items.find(whole_number(id)?)).is_some();
    let matches = |column: usize| sample.of(column).values.iter().filter(is_item).count();
    let of_named = named.map_or(0, matches);
    if named.is_some_and(|column| 2 * of_named >= sample.of(column).values.len().min(items.len())) {
        return named;
    }
    let is_candidate = |&(column, count): &(usize, usize)| {
        let name = &table.names[column];
        let profile = sample.of(column);
        let is_named = names::ends_in(name, ID_ENDINGS);
        let is_index = table.has_header && (name.starts_with("column_") || name.starts_with("Unnamed"));
        let is_no_chance = !profile.has_numbers() || 2 * count >= profile.values.len().min(items.len());
        count > 2 * of_named
            && table.path(column).is_none_or(|path| path.array_at.is_none())
            && !(is_index || names::ends_in(name, MEASURES))
            && (profile.is_unique() || !profile.has_numbers())
            && (is_named || is_no_chance && of_named == 0)
    };
    let candidates = (0..table.names.len()).map(|column| (column, matches(column))).filter(is_candidate);
    // Of equals, the first.
    candidates.rev().max_by_key(|&(_, count)| count).map(|(column, _)| column).or(named)
}

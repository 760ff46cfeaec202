//! Changes to many items, from a table.

use std::path::Path;
use std::sync::Arc;

use alsike_engine::catalog::{FieldType, ID_FIELD};
use alsike_engine::ids::whole_number;
use alsike_tables::table::{Cell, Chunk, Hints, Table, sources};
use alsike_tables::{Error, Result, names};
use serde_json::{Map, Value as Json, json};

use super::stock::ItemsRequest;
use crate::availability::is_availability;
use crate::live::Served;

/// What a column changes.
enum Target {
    Field(String, FieldType),
    /// A list field, and `add` or `remove`.
    Members(String, &'static str),
    /// It may be a slip for a field, so it has to be blank.
    Unknown,
}

impl Target {
    fn of(served: &Served, name: &str) -> Option<Self> {
        let kind = |name: &str| Some(served.recommender.model().catalog.as_ref()?.field(name).ok()?.column.kind());
        let operation = |operation| {
            let (field, ending) = name.rsplit_once('.')?;
            ending.eq_ignore_ascii_case(operation).then(|| Self::Members(field.into(), operation))
        };
        let field = if is_availability(name) { Some(FieldType::Boolean) } else { kind(name) };
        field.map(|kind| Self::Field(name.into(), kind)).or_else(|| operation("add")).or_else(|| operation("remove"))
    }
}

fn members(cell: Cell) -> Json {
    let text = cell.text();
    let split = || {
        text.split(['|', ','])
            .map(str::trim)
            .filter(|it| !it.is_empty())
            .map(|it| whole_number(it).unwrap_or(it))
            .collect()
    };
    serde_json::from_str(&text).ok().filter(Json::is_array).unwrap_or_else(split)
}

fn value(chunk: &Chunk, column: usize, cell: Cell, kind: FieldType) -> std::result::Result<Json, &'static str> {
    Ok(match kind {
        FieldType::Number => chunk.number(column, cell)?.into(),
        FieldType::Boolean => {
            let digit =
                || chunk.number(column, cell).ok().filter(|number| [0.0, 1.0].contains(number)).map(|it| it == 1.0);
            cell.boolean().or_else(digit).ok_or("is not true or false")?.into()
        }
        FieldType::List => members(cell),
        FieldType::Date | FieldType::Text => cell.text().into(),
    })
}

fn item(chunk: &Chunk, row: usize, targets: &[(usize, Target)]) -> Result<Map<String, Json>> {
    let mut fields = Map::new();
    for (column, target) in targets {
        let cell = chunk.cell(row, *column).or_null();
        match target {
            _ if cell == Cell::Blank => {}
            Target::Unknown => {
                return Err(chunk.error(
                    row,
                    *column,
                    "is in a column that is no field of the catalogue; rename or remove it",
                ));
            }
            Target::Field(name, kind) => {
                let value = value(chunk, *column, cell, *kind).map_err(|problem| chunk.error(row, *column, problem))?;
                fields.insert(name.clone(), value);
            }
            Target::Members(name, operation) => match fields.entry(name).or_insert(json!({})) {
                Json::Object(operations) => _ = operations.insert((*operation).into(), members(cell)),
                _ => return Err(chunk.error(row, *column, "changes a list that the row also replaces")),
            },
        }
    }
    Ok(fields)
}

impl ItemsRequest {
    /// Reads a table of item ids and fields that the catalogue has. A blank cell changes nothing. The columns
    /// `NAME.add` and `NAME.remove` change the members of a list.
    pub fn read(served: &Served, path: &Path) -> Result<Self> {
        let hints =
            Hints { header_words: names::header_words(&[names::ITEM], ["id", "available"]), several_columns: true };
        let mut items = Vec::new();
        for source in sources(&[path.into()])? {
            let Some(table) = Table::open(&source, &hints, &Arc::default())? else { continue };
            let refusal = |problem: String| Error::table(&table.file, problem);
            let found = names::matching(&table.names, &[names::ITEM, &["id"]].concat());
            let id_column = match found
                .iter()
                .filter(|&&at| Target::of(served, &table.names[at]).is_none())
                .collect::<Vec<_>>()[..]
            {
                [&only] => only,
                _ => {
                    return Err(refusal(format!(
                        "has no one item column (found: {}); call it item_id",
                        table.names.join(", ")
                    )));
                }
            };
            let others = table.names.iter().enumerate().filter(|&(at, _)| at != id_column);
            let mut targets =
                Vec::from_iter(others.map(|(at, name)| (at, Target::of(served, name).unwrap_or(Target::Unknown))));
            targets.sort_by_key(|(_, target)| matches!(target, Target::Members(..)));
            let columns = Vec::from_iter(0..table.names.len());
            table.read(&columns, |chunks| {
                for (chunk, row) in chunks.iter().flat_map(|chunk| (0..chunk.rows).map(move |row| (chunk, row))) {
                    let mut fields = item(chunk, row, &targets)?;
                    match chunk.cell(row, id_column) {
                        Cell::Blank if fields.is_empty() => continue,
                        Cell::Blank => return Err(chunk.error(row, id_column, "is blank, so the row names no item")),
                        id => fields.insert(ID_FIELD.into(), id.text().into()),
                    };
                    items.push(fields);
                }
                Ok(())
            })?;
        }
        Ok(Self { items })
    }
}

//! The field of a catalogue that hides items.

use std::sync::Arc;

use alsike_engine::catalog::{AVAILABLE_FIELD, Catalog, Column, Field, FieldType, Value};
use alsike_engine::ids::Ids;

pub(crate) fn is_availability(name: &str) -> bool {
    name.eq_ignore_ascii_case(AVAILABLE_FIELD)
}

pub(crate) fn is_hidden(catalog: &Catalog, row: usize) -> bool {
    let field = catalog.fields.iter().find(|field| is_availability(&field.name));
    field.is_some_and(|field| match field.column.get(row) {
        // One cell such as `soon` makes the column text, which must not bring the other items back.
        Value::Text(text) => ["false", "f", "no", "n", "0"].iter().any(|word| text.eq_ignore_ascii_case(word)),
        value => matches!(value, Value::Boolean(false) | Value::Number(0.0)),
    })
}

/// Whether the catalogue's file says anything of the item. One that only has events, or that is only kept hidden,
/// has a row too.
pub(crate) fn is_described(catalog: &Catalog, row: usize) -> bool {
    let tells = |field: &Field| {
        field.column.get(row) != Value::Null && !(is_availability(&field.name) && is_hidden(catalog, row))
    };
    catalog.fields.iter().any(tells)
}

pub(crate) fn describes(catalog: &Catalog, id: &str) -> bool {
    catalog.ids.find(id).is_some_and(|row| is_described(catalog, row as usize))
}

/// The items that `earlier` hides and `later` says nothing of.
pub(crate) fn dropped_while_hidden(earlier: &Catalog, later: Option<&Catalog>) -> Vec<String> {
    let hidden = earlier.ids.iter().enumerate().filter(|&(row, _)| is_hidden(earlier, row));
    hidden.filter(|(_, id)| !later.is_some_and(|later| describes(later, id))).map(|(_, id)| id.into()).collect()
}

/// `catalog`, or with none one of the model's `items`, in which the `hidden` items are unavailable.
pub(crate) fn hiding(catalog: Option<&Catalog>, items: &Arc<Ids>, hidden: &[String]) -> Catalog {
    let Catalog { mut ids, mut fields } =
        catalog.cloned().unwrap_or(Catalog { ids: items.clone(), fields: Vec::new() });
    let known = ids.len();
    let rows: Vec<u32> =
        hidden.iter().map(|id| ids.find(id).unwrap_or_else(|| Arc::make_mut(&mut ids).intern(id))).collect();
    if !fields.iter().any(|field| is_availability(&field.name)) {
        let column = Column::new(FieldType::Boolean).resized(0, known);
        fields.push(Field { name: AVAILABLE_FIELD.into(), column: Arc::new(column) });
    }
    for field in &mut fields {
        let mut column = field.column.resized(known, ids.len());
        if is_availability(&field.name) {
            let no = match column.kind() {
                FieldType::Text => Value::Text("false"),
                FieldType::Number => Value::Number(0.0),
                _ => Value::Boolean(false),
            };
            column = column.with_changes(&Vec::from_iter(rows.iter().map(|&row| (row as usize, no.clone()))));
        }
        field.column = Arc::new(column);
    }
    Catalog { ids, fields }
}

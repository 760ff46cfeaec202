//! Live changes to items, and how they lie over a catalogue.

use std::collections::BTreeMap;
use std::sync::Arc;

use alsike_engine::catalog::{Catalog, Column, Field, FieldType, ID_FIELD, Value, find_field};
use alsike_engine::ids::Ids;
use alsike_engine::recommender::{ItemBits, Recommender};
use alsike_state::{ItemChange, ItemEdit, Stamp};
use alsike_tables::table::TypeInference;
use alsike_tables::time::{self, Millis};
use foldhash::HashSet;
use serde_json::{Map, Value as Json};

use super::vectors;
use crate::availability::{is_availability, is_hidden};
use crate::requests::FieldValue;
use alsike_store::models::Manifest;

/// Live changes may add fields to the catalogue's, up to this many in all.
pub(crate) const MAX_FIELDS: usize = 256;
const MAX_NAME_BYTES: usize = 128;
const MEMBERS: &str = r#"must be text, a number, true, false or a list of text, or in a PATCH {"add": [...], "remove": [...]} with no member in both"#;

/// `None` if `json` is not of this type.
fn typed(json: &Json, kind: FieldType) -> Option<Value<'_>> {
    match (json, kind) {
        (Json::Null, _) => Some(Value::Null),
        (Json::Number(number), FieldType::Number) => number.as_f64().map(Value::Number),
        (&Json::Bool(flag), FieldType::Boolean) => Some(Value::Boolean(flag)),
        (Json::String(text), FieldType::Text) => Some(Value::Text(text)),
        (Json::String(text), FieldType::Date) => time::parse_date(text)?.resolve(None).map(Value::Date),
        (Json::String(text), FieldType::List) => {
            Some(Value::List(text.split('|').map(str::trim).filter(|it| !it.is_empty()).collect()))
        }
        (Json::Array(members), FieldType::List) => {
            members.iter().map(Json::as_str).collect::<Option<_>>().map(Value::List)
        }
        _ => None,
    }
}

/// The type that a field gets from its first value.
fn natural_type(json: &Json) -> Option<FieldType> {
    let mut inference = TypeInference::new(None);
    inference.observe_json(json);
    // A date that reads two ways is kept as text.
    [inference.field_type(), FieldType::Text].into_iter().find(|&kind| !json.is_null() && typed(json, kind).is_some())
}

/// The members of a list are text, and stores are often numbered.
fn member_text(member: Json) -> Json {
    if member.is_i64() { member.to_string().into() } else { member }
}

/// Reads `{"add": [...], "remove": [...]}`.
fn member_changes(json: Json) -> Option<BTreeMap<String, bool>> {
    let Json::Object(operations) = json else { return None };
    let mut changes = BTreeMap::new();
    for (operation, members) in operations {
        let is_added = ["remove", "add"].iter().position(|known| *known == operation)? == 1;
        for member in if let Json::Array(members) = members { members } else { vec![members] } {
            let text = member_text(member).as_str()?.trim().to_owned();
            if text.is_empty() || changes.insert(text, is_added) == Some(!is_added) {
                return None;
            }
        }
    }
    Some(changes).filter(|changes| !changes.is_empty())
}

/// Fails with the name of a field and what is wrong with it.
pub fn item_edit(
    recommender: &Recommender,
    body: Map<String, Json>,
    replace: bool,
) -> Result<ItemEdit, (String, String)> {
    let catalog = recommender.model().catalog.as_deref();
    let mut set =
        ItemChange { replaced: replace, replaced_at: replace.then(alsike_state::now), ..ItemChange::default() };
    let mut count = catalog.map_or(0, |catalog| catalog.fields.len());
    for (name, json) in body.into_iter().filter(|(name, _)| name != ID_FIELD) {
        let known = catalog.and_then(|catalog| catalog.field(&name).ok());
        count += usize::from(known.is_none() && !is_availability(&name));
        let is_usable = known.is_some() || !(name.is_empty() || name.len() > MAX_NAME_BYTES || name == "*");
        let json = match json {
            Json::Array(members) if known.is_some() => members.into_iter().map(member_text).collect(),
            other => other,
        };
        let problem = match known.map(|field| field.column.kind()) {
            _ if is_availability(&name) => {
                set.available = Some(json.as_bool().ok_or((name, "must be true or false".into()))?);
                continue;
            }
            None | Some(FieldType::List) if json.is_object() && is_usable && count <= MAX_FIELDS => {
                let name = known.map_or(name, |field| field.name.clone());
                let members =
                    member_changes(json).filter(|_| !replace).ok_or_else(|| (name.clone(), MEMBERS.into()))?;
                set.types.insert(name.clone(), FieldType::List);
                set.members.insert(name, members);
                continue;
            }
            Some(kind) if typed(&json, kind).is_none() => format!("must be {kind}, as it is for other items"),
            None if !is_usable => "is not a usable name".into(),
            None if count > MAX_FIELDS => format!("would make more than {MAX_FIELDS} fields"),
            None if natural_type(&json).is_none() && !json.is_null() => {
                "must be text, a number, true, false or a list of text".into()
            }
            _ => {
                let name = known.map_or(name, |field| field.name.clone());
                let kind = known.map(|field| field.column.kind()).or(natural_type(&json));
                set.types.extend(kind.map(|kind| (name.clone(), kind)));
                set.fields.insert(name, json);
                continue;
            }
        };
        return Err((name, problem));
    }
    Ok(ItemEdit::Set(set))
}

/// What the item has for `field`, given what a catalogue that was read at `read_at` has.
fn changed_value<'a>(change: &'a ItemChange, field: &Field, listed: Value<'a>, read_at: Millis) -> Value<'a> {
    let kind = field.column.kind();
    let given = change.fields.get(&field.name);
    let given = given.or_else(|| {
        change.fields.iter().find(|(name, _)| name.eq_ignore_ascii_case(&field.name)).map(|(_, json)| json)
    });
    let value = match (given, change.available) {
        (_, Some(flag)) if is_availability(&field.name) && kind == FieldType::Boolean => Value::Boolean(flag),
        (_, Some(flag)) if is_availability(&field.name) && kind == FieldType::Number => Value::Number(flag.into()),
        (Some(json), _) => typed(json, kind).unwrap_or(Value::Null),
        (None, _) if change.blanks_the_rest(read_at) => Value::Null,
        (None, _) => listed,
    };
    let changes =
        change.members.iter().find(|(name, _)| kind == FieldType::List && name.eq_ignore_ascii_case(&field.name));
    let Some((_, changes)) = changes else { return value };
    let mut members = if let Value::List(members) = value { members } else { Vec::new() };
    let had: HashSet<&str> = members.iter().copied().collect();
    members.retain(|member| changes.get(*member) != Some(&false));
    members
        .extend(changes.iter().filter(|&(member, &is_added)| is_added && !had.contains(&**member)).map(|it| &**it.0));
    if members.is_empty() { Value::Null } else { Value::List(members) }
}

/// An item as it is now.
pub struct ItemView {
    pub available: bool,
    pub fields: Map<String, Json>,
}

/// What an encoder would read of an item.
pub struct EncoderInput {
    pub fields: Map<String, Json>,
    pub stamp: Stamp,
    /// Whether the item's embedding was made from just these.
    pub is_embedded: bool,
}

/// The catalogue as it was trained, which changes are laid over.
pub(super) struct Listed {
    catalog: Arc<Catalog>,
    read_at: Millis,
}

impl Listed {
    /// Without a catalogue, the model's items with no fields.
    pub fn of(recommender: &Recommender, read_at: Millis) -> Self {
        let model = recommender.model();
        let bare = || Arc::new(Catalog { ids: model.items.clone(), fields: Vec::new() });
        Self { catalog: model.catalog.clone().unwrap_or_else(bare), read_at }
    }

    fn value(&self, field: usize, row: Option<usize>) -> Value<'_> {
        self.catalog.fields.get(field).zip(row).map_or(Value::Null, |(field, row)| field.column.get(row))
    }

    pub fn ids(&self) -> &Arc<Ids> {
        &self.catalog.ids
    }

    pub fn row(&self, id: &str) -> Option<usize> {
        self.ids().find(id).map(|row| row as usize)
    }

    fn is_available(&self, row: Option<usize>, change: &ItemChange) -> bool {
        !change.removed && change.available.unwrap_or_else(|| !row.is_some_and(|row| is_hidden(&self.catalog, row)))
    }

    /// The recommender with the items hidden that the catalogue itself calls unavailable.
    pub fn hide_unavailable(&self, recommender: &Recommender) -> Recommender {
        let mut hidden = ItemBits::with_capacity(self.ids().len());
        hidden.extend((0..self.ids().len()).filter(|&row| is_hidden(&self.catalog, row)));
        recommender.with_items(recommender.model().catalog.clone(), Arc::new(hidden))
    }

    /// Copies only the columns in which a value changes. No item is named twice.
    pub fn lay_over(&self, before: &Recommender, manifest: &Manifest, changes: &[(String, ItemChange)]) -> Recommender {
        let embedded = before.embeddings().into_iter().flat_map(|trained| {
            let kept = changes.iter().filter(|(_, change)| !change.removed);
            kept.map(|(id, change)| (id.as_str(), vectors::row(trained, manifest, id, &change.vectors)))
        });
        let recommender = before.with_embeddings(embedded.collect());
        let model = recommender.model();
        let known = before.model().items.len();
        let mut fields = model.catalog.as_ref().map_or_else(Vec::new, |catalog| catalog.fields.clone());
        for field in fields.iter_mut().filter(|_| model.items.len() > known) {
            field.column = Arc::new(field.column.resized(known, model.items.len()));
        }
        for (name, &kind) in changes.iter().flat_map(|(_, change)| &change.types) {
            let is_new = fields.len() < MAX_FIELDS && fields.iter().all(|field| !field.name.eq_ignore_ascii_case(name));
            if is_new {
                fields.push(Field {
                    name: name.clone(),
                    column: Arc::new(Column::new(kind).resized(0, model.items.len())),
                });
            }
        }
        let rows = changes.iter().filter_map(|(id, change)| Some((model.find_item(id)?.row(), self.row(id), change)));
        let rows: Vec<_> = rows.collect();
        for (at, field) in fields.iter_mut().enumerate() {
            let values = rows.iter().map(|&(row, listed, change)| {
                (row, changed_value(change, field, self.value(at, listed), self.read_at))
            });
            let changed: Vec<_> = values.filter(|(row, value)| *value != field.column.get(*row)).collect();
            if !changed.is_empty() {
                field.column = Arc::new(field.column.with_changes(&changed));
            }
        }
        let mut hidden = ItemBits::clone(recommender.hidden());
        hidden.grow(model.items.len());
        rows.iter().for_each(|&(row, listed, change)| hidden.set(row, !self.is_available(listed, change)));
        let catalog = (!fields.is_empty()).then(|| Arc::new(Catalog { ids: model.items.clone(), fields }));
        recommender.with_items(catalog, Arc::new(hidden))
    }

    /// The fields with these names, as an encoder reads them.
    pub fn input(&self, id: &str, change: &ItemChange, names: &[String]) -> Map<String, Json> {
        let value = |name: &String| match find_field(self.catalog.fields.iter().map(|field| field.name.as_str()), name)
        {
            Ok(at) => {
                serde_json::json!(FieldValue(changed_value(
                    change,
                    &self.catalog.fields[at],
                    self.value(at, self.row(id)),
                    self.read_at
                )))
            }
            Err(_) if name == ID_FIELD => id.into(),
            Err(_) => change.fields.get(name).cloned().unwrap_or_default(),
        };
        names.iter().map(|name| (name.clone(), value(name))).collect()
    }

    pub fn encoder_input(
        &self,
        manifest: &Manifest,
        (id, change): (&str, &ItemChange),
        space: &str,
        names: &[String],
    ) -> EncoderInput {
        let fields = self.input(id, change, names);
        let stamp = vectors::stamp(manifest, space, &fields);
        let is_embedded = match vectors::in_use(&change.vectors, manifest, space) {
            Some(vector) => vector.stamp == stamp,
            None => change.removed || fields == self.input(id, &ItemChange::default(), names),
        };
        EncoderInput { fields, stamp, is_embedded }
    }

    /// `None` for an item that is neither listed nor was put, or that was removed.
    pub fn view(&self, recommender: &Recommender, id: &str, change: Option<&ItemChange>) -> Option<ItemView> {
        let row = self.row(id);
        let unchanged = ItemChange::default();
        let change = change.or(row.map(|_| &unchanged)).filter(|change| !change.removed)?;
        let fields = recommender.model().catalog.iter().flat_map(|catalog| catalog.fields.iter().enumerate());
        let entry = |(at, field): (usize, &Field)| {
            (
                field.name.clone(),
                serde_json::json!(FieldValue(changed_value(change, field, self.value(at, row), self.read_at))),
            )
        };
        let fields = fields.filter(|(_, field)| !is_availability(&field.name)).map(entry).collect();
        Some(ItemView { available: self.is_available(row, change), fields })
    }
}

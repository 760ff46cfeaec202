//! What is stored of an item that was changed live.

use std::collections::BTreeMap;

use alsike_engine::catalog::FieldType;
use alsike_engine::time::Millis;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json};

/// All that has happened to one item. It holds over the catalogue of every version.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ItemChange {
    pub removed: bool,
    /// Whether it was put whole, and not just patched.
    pub replaced: bool,
    /// When it was put. Format 1 does not say.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replaced_at: Option<Millis>,
    pub available: Option<bool>,
    pub fields: Map<String, Json>,
    /// The type that each field was accepted as, which its JSON alone does not always show.
    pub types: BTreeMap<String, FieldType>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub vectors: LiveVectors,
    /// For a list field, the members that were added (true) or removed. The rest of the list stays as it is.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub members: BTreeMap<String, BTreeMap<String, bool>>,
}

/// A change that has been checked against the catalogue.
#[derive(Clone)]
pub enum ItemEdit {
    Remove,
    Set(ItemChange),
}

/// What an embedding was made by and from, as checksums. A vector is in use while the first still holds, and is made
/// again once either does not.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stamp {
    pub encoder: u32,
    pub input: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LiveVector {
    pub stamp: Stamp,
    /// Empty for an item that has nothing to embed.
    pub values: Vec<f32>,
}

/// By the name of their space.
pub type LiveVectors = BTreeMap<String, LiveVector>;

impl ItemEdit {
    /// One that changes nothing.
    pub fn none() -> Self {
        Self::Set(ItemChange::default())
    }

    pub fn set_vector(&mut self, space: &str, vector: LiveVector) {
        if let Self::Set(set) = self {
            set.vectors.insert(space.into(), vector);
        }
    }
}

impl ItemChange {
    pub fn apply(&mut self, edit: ItemEdit) {
        match edit {
            ItemEdit::Remove => *self = Self { removed: true, ..Self::default() },
            // No reply shows an embedding, so a client that reads an item and puts it back cannot send it.
            ItemEdit::Set(mut set) if set.replaced => {
                self.vectors.append(&mut set.vectors);
                let available = set.available.or(self.available);
                *self = ItemChange { vectors: std::mem::take(&mut self.vectors), available, ..set };
            }
            ItemEdit::Set(set) => {
                self.available = set.available.or(self.available);
                self.members.retain(|field, _| !set.fields.contains_key(field));
                for (field, members) in set.members {
                    self.members.entry(field).or_default().extend(members);
                }
                self.fields.extend(set.fields);
                self.types.extend(set.types);
                self.vectors.extend(set.vectors);
            }
        }
    }

    /// Whether the fields that it does not name are blank over a catalogue that was read at `catalog_time`.
    /// A PUT replaces what the item had, but pins only what it says: a later catalogue fills in the rest.
    pub fn blanks_the_rest(&self, catalog_time: Millis) -> bool {
        self.replaced && self.replaced_at.is_none_or(|put| put >= catalog_time)
    }

    pub(crate) fn without_fields(&self) -> Self {
        Self { removed: self.removed, available: self.available.filter(|available| !available), ..Self::default() }
    }
}

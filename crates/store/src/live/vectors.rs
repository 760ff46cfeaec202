//! The embeddings of items that were put or changed.

use std::collections::BTreeMap;

use alsike_engine::content::Embeddings;
use alsike_engine::matrix::{Block, zeros};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json};

use crate::models::Manifest;

/// What an embedding was made by and from, as checksums. A vector is in use while the first still holds, and is made
/// again once either does not.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stamp {
    encoder: u32,
    input: u32,
}

fn checksum(value: &impl Serialize) -> u32 {
    crc32fast::hash(&serde_json::to_vec(value).unwrap_or_default())
}

impl Stamp {
    pub fn new(manifest: &Manifest, space: &str, input: &Map<String, Json>) -> Self {
        // Where a model is reached says nothing about its vectors.
        let keys = ["provider", "model", "revision", "pooling", "dimensions", "width", "template"];
        let encoder = manifest.record.encoders.get(space).map(|spec| keys.map(|key| spec.get(key)));
        Self { encoder: checksum(&encoder), input: checksum(input) }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LiveVector {
    pub stamp: Stamp,
    /// Empty for an item that has nothing to embed.
    pub values: Vec<f32>,
}

/// By the name of their space.
pub(super) type LiveVectors = BTreeMap<String, LiveVector>;

pub(super) fn in_use<'a>(vectors: &'a LiveVectors, manifest: &Manifest, space: &str) -> Option<&'a LiveVector> {
    vectors.get(space).filter(|vector| vector.stamp.encoder == Stamp::new(manifest, space, &Map::new()).encoder)
}

/// An item's trained embeddings, with its live ones in their place.
pub(super) fn row(trained: &Embeddings, manifest: &Manifest, id: &str, vectors: &LiveVectors) -> Vec<Block> {
    let mut row =
        trained.items.find(id).map_or_else(|| zeros(trained.rows.width()), |row| trained.rows.row(row as usize).into());
    for (at, space) in trained.spaces.iter().enumerate() {
        let blocks = &mut row[Embeddings::blocks_of(&trained.spaces, at)];
        match in_use(vectors, manifest, &space.name) {
            Some(vector) if vector.values.is_empty() => blocks.fill(Block::default()),
            // One of another width belongs to other versions.
            Some(vector) => _ = space.write(&vector.values, blocks),
            None => {}
        }
    }
    row
}

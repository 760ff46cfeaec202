//! The embeddings of items that were put or changed.

use std::sync::Arc;

use alsike_engine::content::Embeddings;
use alsike_engine::matrix::{Block, floats, zeros};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json};

use crate::error::Result;
use alsike_state::{LiveVector, LiveVectors, Stamp, State};
use alsike_store::catalog::Listing;
use alsike_store::models::Manifest;

fn checksum(value: &impl Serialize) -> u32 {
    crc32fast::hash(&serde_json::to_vec(value).unwrap_or_default())
}

/// `spec` is `None` for a column that the user brought.
fn encoder_checksum(spec: Option<&Json>) -> u32 {
    // Where a model is reached says nothing about its vectors.
    let keys = ["provider", "model", "revision", "pooling", "dimensions", "width", "template"];
    checksum(&spec.map(|spec| keys.map(|key| spec.get(key))))
}

pub(super) fn stamp(manifest: &Manifest, space: &str, input: &Map<String, Json>) -> Stamp {
    Stamp { encoder: encoder_checksum(manifest.record.encoders.get(space)), input: checksum(input) }
}

pub(super) fn in_use<'a>(vectors: &'a LiveVectors, manifest: &Manifest, space: &str) -> Option<&'a LiveVector> {
    vectors.get(space).filter(|vector| vector.stamp.encoder == encoder_checksum(manifest.record.encoders.get(space)))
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

/// Live embeddings that a catalogue lacks, each with its item and the place of its space.
///
/// Serving gives an item with events no share of content, so training has to know the embeddings of put items.
#[derive(Default, Serialize, Deserialize)]
pub struct PutEmbeddings(Vec<(String, usize, Vec<f32>)>);

impl PutEmbeddings {
    /// Adds them to a listing that was just read, and gives them for other readers of the same catalogue.
    pub fn absorb(listing: Option<&mut Listing>, state: &mut State) -> Result<Self> {
        let mut missing = Self::default();
        let Some(Listing { embeddings: Some(listed), encoders, .. }) = listing.as_deref() else { return Ok(missing) };
        for (id, change) in state.item_changes(0)? {
            let Some(row) = listed.items.find(&id).map(|row| listed.rows.row(row as usize)) else { continue };
            for (at, space) in listed.spaces.iter().enumerate() {
                let is_blank = floats(&row[Embeddings::blocks_of(&listed.spaces, at)]).iter().all(|&it| it == 0.0);
                let fits =
                    |it: &&LiveVector| is_blank && it.stamp.encoder == encoder_checksum(encoders.get(&space.name));
                missing
                    .0
                    .extend(change.vectors.get(&space.name).filter(fits).map(|it| (id.clone(), at, it.values.clone())));
            }
        }
        missing.add_to(listing);
        Ok(missing)
    }

    pub fn add_to(&self, listing: Option<&mut Listing>) {
        let Some(embeddings) = listing.and_then(|listing| listing.embeddings.as_mut()) else { return };
        let Embeddings { items, spaces, rows } = Arc::get_mut(embeddings).expect("the listing was just read");
        for (id, at, values) in &self.0 {
            if let Some((row, space)) = items.find(id).zip(spaces.get(*at)) {
                // One of another width belongs to other versions.
                _ = space.write(values, &mut rows.row_mut(row as usize)[Embeddings::blocks_of(spaces, *at)]);
            }
        }
    }
}

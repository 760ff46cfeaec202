//! Scans of the items that pass a filter. The fewer pass, the lower the floor stays, and the deeper a plain scan would go.

use super::{Index, LANES, Quad, ROUNDING, Stripes, TILE, Tile, Visitor, order_key};
use crate::ids::Item;
use crate::matrix::{Block, Pages};
use crate::simd;

/// A copy of the start of an index, with only some of its items.
pub(crate) struct Head {
    index: Index,
    /// It has all such items of this many tiles of the whole.
    tiles: usize,
}

impl Head {
    /// About the most that one takes.
    pub const BYTES: usize = 192 << 10;

    pub fn len(&self) -> usize {
        self.index.order.len()
    }

    pub fn scan(&self, query: &[Block], visitor: &mut impl Visitor) {
        self.index.scan(query, usize::MAX, visitor);
    }
}

impl Index {
    pub(crate) fn head(&self, passes: impl Fn(Item) -> bool) -> Head {
        let segments = self.rests.len() / self.tiles.len().max(1);
        let most = Head::BYTES / (4 * (self.quads_per_tile + segments + 2));
        let mut places = Vec::new();
        let mut whole_tiles = 0;
        for items in self.order.chunks(TILE) {
            if places.len() >= most {
                break;
            }
            places.extend((0..items.len()).filter(|&at| passes(items[at])).map(|at| (whole_tiles, at)));
            whole_tiles += 1;
        }
        let order: Vec<Item> = places.iter().map(|&(tile, at)| self.order[tile * TILE + at]).collect();
        let mut tiles = vec![Tile::default(); places.len().div_ceil(TILE)];
        let mut quads = Pages::<Quad>::zeroed(tiles.len() * self.quads_per_tile);
        let mut rests = vec![Stripes::default(); tiles.len() * segments];
        for (place, &(from_tile, from)) in places.iter().enumerate() {
            let (to_tile, to) = (place / TILE, place % TILE);
            let tile = &mut tiles[to_tile];
            tile.steps.as_flattened_mut()[to] = self.tiles[from_tile].steps.as_flattened()[from];
            tile.max_norm = tile.max_norm.max(self.norm(order[place]));
            tile.max_error = tile.max_error.max(self.tiles[from_tile].max_error);
            for segment in 0..segments {
                let rest = self.rests[from_tile * segments + segment].as_flattened()[from];
                rests[to_tile * segments + segment].as_flattened_mut()[to] = rest;
            }
            let source = &self.quads.as_slice()[from_tile * self.quads_per_tile..][..self.quads_per_tile];
            for (target, source) in quads.as_mut_slice()[to_tile * self.quads_per_tile..].iter_mut().zip(source) {
                target.0.as_flattened_mut()[4 * to..][..4].copy_from_slice(&source.0.as_flattened()[4 * from..][..4]);
            }
        }
        Head { index: Self { quads, tiles, rests, order, norms: Vec::new(), ..*self }, tiles: whole_tiles }
    }

    /// Like [`scan`](Self::scan), for the items after those of `head`.
    pub(crate) fn scan_after(
        &self,
        head: &Head,
        query: &[Block],
        most_bytes: usize,
        visitor: &mut impl Visitor,
    ) -> bool {
        self.scan_from(head.tiles, query, most_bytes, visitor)
    }

    /// The `items` by falling norm. Those that the index lacks come last.
    pub fn by_norm(&self, items: impl Iterator<Item = Item>) -> Vec<Item> {
        let mut keys: Vec<u64> =
            items.map(|item| order_key(self.norms.get(item.row()).unwrap_or(&0.0), item.0)).collect();
        keys.sort_unstable();
        keys.into_iter().map(|key| Item(key as u32)).collect()
    }

    /// Like [`scan_only`](Self::scan_only) for `items` that are [by norm](Self::by_norm), so that it can end early.
    pub fn scan_by_norm(&self, query: &[Block], items: &[Item], visitor: &mut impl Visitor) {
        let reach = simd::norm(query) * (1.0 + ROUNDING);
        for items in items.chunks(LANES) {
            // The first of a chunk bounds the others, which saves a cache miss for each.
            let bound = reach * self.norms.get(items[0].row()).unwrap_or(&0.0);
            if bound < visitor.floor() {
                return;
            }
            let indexed = || items.iter().filter(|item| item.row() < self.norms.len());
            indexed().for_each(|&item| visitor.expect(item, bound));
            indexed().for_each(|&item| visitor.visit(item, bound));
        }
    }
}

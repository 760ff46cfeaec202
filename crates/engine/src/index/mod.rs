//! Finds every item whose dot product with a query may reach a floor, while reading little.
//!
//! Items lie in order of falling norm, so the scan ends once `‖query‖·‖item‖` is under the floor. Until then it
//! reads one byte for each value, and adds a strict bound on the rounding error to the product of those codes.
//! It reads an item in segments, and stops when the norms of what is left cannot make up the difference.

mod subset;

use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use rayon::prelude::*;

pub(crate) use subset::Head;

use crate::ids::Item;
use crate::matrix::{BLOCK, Block, Pages, floats, floats_mut, zeros};
use crate::simd::{self, LANES, Lanes, MAX_QUERY_CODE, with_lanes};

const STRIPES: usize = 4;
/// Items that are screened together.
const TILE: usize = STRIPES * LANES;
/// Looking at the bounds between two segments costs about as much as reading half a short segment.
const MOST_SEGMENTS: usize = 4;
const LEAST_SEGMENT_QUADS: usize = 8;
const QUADS_AHEAD: usize = 8;
const MAX_ITEM_CODE: f32 = 127.0;
/// Item codes are stored unsigned, with this added.
const CODE_OFFSET: i32 = 128;
/// Covers the rounding of an `f32` dot product, as a share of the product of the norms.
const ROUNDING: f32 = 1e-4;

/// Four coordinates of each item of a tile.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
struct Quad([[u8; 4 * LANES]; STRIPES]);

/// A number for each item of a tile.
type Stripes = [[f32; LANES]; STRIPES];

#[derive(Clone, Copy, Default)]
struct Tile {
    /// The value of one code step, for each item.
    steps: Stripes,
    max_norm: f32,
    /// The largest distance between an item and its codes.
    max_error: f32,
}

pub struct Index {
    quads: Pages<Quad>,
    width: usize,
    quads_per_tile: usize,
    quads_per_segment: usize,
    tiles: Vec<Tile>,
    /// For each tile and segment, the norms of the coordinates after that segment.
    rests: Vec<Stripes>,
    /// Items by falling norm.
    order: Vec<Item>,
    norms: Vec<f32>,
}

/// Receives the items that a scan cannot rule out.
pub trait Visitor {
    /// The least dot product that is still of interest. It may only rise.
    fn floor(&self) -> f32;
    /// `bound` is at least the item's dot product with the query.
    fn visit(&mut self, item: Item, bound: f32);
    /// Says that a visit is coming, so that what it reads can be fetched meanwhile.
    fn expect(&self, _: Item, _bound: f32) {}
}

/// Rounds `values` to whole steps within `±max_code`. Returns the step and the length of what was rounded away.
#[inline(always)]
fn quantize<L: Lanes>(lanes: L, values: &mut [Block], max_code: f32, codes: &mut [[i8; 4]]) -> (f32, f32) {
    // Adding this leaves the nearest integer in the low bits.
    const ROUNDER: f32 = 12_582_912.0;
    let largest = f32::from_bits(floats(values).iter().map(|value| value.abs().to_bits()).max().unwrap_or(0));
    let step = (largest / max_code).max(1e-30);
    let per_step = 1.0 / step;
    for (value, code) in floats_mut(values).iter_mut().zip(codes.as_flattened_mut()) {
        let rounded = *value * per_step + ROUNDER;
        *code = rounded.to_bits() as i8;
        *value = *value * per_step - (rounded - ROUNDER);
    }
    (step, step * lanes.dot(values, values).sqrt())
}

/// The norm of the coordinates after each segment.
fn rest_norms(vector: &[Block], quads_per_segment: usize) -> impl Iterator<Item = f32> {
    (1..).map(move |segments| simd::norm(vector.get(segments * quads_per_segment * 4 / BLOCK..).unwrap_or_default()))
}

/// Sorts by falling norm, and holds the item in its low half.
fn order_key(norm: &f32, item: u32) -> u64 {
    u64::from(!norm.to_bits()) << 32 | u64::from(item)
}

impl Index {
    /// `vector` writes an item's `width` coordinates over zeros.
    pub fn new(items: usize, width: usize, vector: impl Fn(Item, &mut [Block]) + Sync) -> Self {
        let norm = |buffer: &mut Vec<Block>, item| {
            buffer.fill(Block::default());
            vector(Item(item), buffer);
            simd::norm(buffer)
        };
        let norms: Vec<f32> = (0..items as u32).into_par_iter().map_init(|| zeros(width), norm).collect();
        let mut keys: Vec<u64> = norms.iter().zip(0..).map(|(norm, item)| order_key(norm, item)).collect();
        keys.par_sort_unstable();
        let order: Vec<Item> = keys.into_iter().map(|key| Item(key as u32)).collect();

        let quads_per_tile = width.div_ceil(4);
        let mut tiles = vec![Tile::default(); items.div_ceil(TILE)];
        let mut quads = Pages::<Quad>::zeroed(tiles.len() * quads_per_tile);
        let quads_per_segment = quads_per_tile.div_ceil(MOST_SEGMENTS).next_multiple_of(LEAST_SEGMENT_QUADS);
        let segments = quads_per_tile.div_ceil(quads_per_segment);
        let mut rests = vec![Stripes::default(); tiles.len() * segments];
        (
            quads.as_mut_slice().par_chunks_mut(quads_per_tile),
            &mut tiles,
            rests.par_chunks_mut(segments),
            order.par_chunks(TILE),
        )
            .into_par_iter()
            .for_each_init(
                || (vec![zeros(width); TILE], vec![[0; 4]; quads_per_tile]),
                |(buffers, codes), (quads, tile, rests, members)| {
                    tile.max_norm = norms[members[0].row()];
                    members.iter().zip(&mut *buffers).for_each(|(&item, buffer)| vector(item, buffer));
                    for (at, buffer) in buffers[..members.len()].iter_mut().enumerate() {
                        for (rest, norm) in rests.iter_mut().zip(rest_norms(buffer, quads_per_segment)) {
                            rest.as_flattened_mut()[at] = norm;
                        }
                        let (step, error) = with_lanes!(|lanes| quantize(lanes, buffer, MAX_ITEM_CODE, codes));
                        tile.steps[at / LANES][at % LANES] = step;
                        tile.max_error = tile.max_error.max(error);
                        for (quad, codes) in quads.iter_mut().zip(&*codes) {
                            let unsigned = codes.map(|code| (i32::from(code) + CODE_OFFSET) as u8);
                            quad.0[at / LANES][at % LANES * 4..][..4].copy_from_slice(&unsigned);
                        }
                        buffer.fill(Block::default());
                    }
                },
            );
        Self { quads, width, quads_per_tile, quads_per_segment, tiles, rests, order, norms }
    }

    pub fn width(&self) -> usize {
        self.width
    }

    /// The most that one scan reads.
    pub fn bytes(&self) -> usize {
        size_of_val(self.quads.as_slice())
    }

    pub fn norm(&self, item: Item) -> f32 {
        self.norms[item.row()]
    }

    /// Visits those of `items` that may reach the floor. For a few items this is quicker than a scan.
    pub fn scan_only(&self, query: &[Block], items: &[Item], visitor: &mut impl Visitor) {
        let reach = simd::norm(query) * (1.0 + ROUNDING);
        for &item in items.iter().filter(|item| item.row() < self.norms.len()) {
            let bound = reach * self.norms[item.row()];
            if bound >= visitor.floor() {
                visitor.visit(item, bound);
            }
        }
    }

    /// Visits every item that may reach the floor. `false` if it gave up, as that would take more than `most_bytes`.
    pub fn scan(&self, query: &[Block], most_bytes: usize, visitor: &mut impl Visitor) -> bool {
        self.scan_from(0, query, most_bytes, visitor)
    }

    fn scan_from(&self, first_tile: usize, query: &[Block], most_bytes: usize, visitor: &mut impl Visitor) -> bool {
        if self
            .tiles
            .get(first_tile)
            .is_none_or(|tile| simd::norm(query) * tile.max_norm * (1.0 + ROUNDING) < visitor.floor())
        {
            return true;
        }
        let mut codes = vec![[0; 4]; self.quads_per_tile];
        let (step, error) = with_lanes!(|lanes| quantize(lanes, &mut query.to_vec(), MAX_QUERY_CODE, &mut codes));
        let segments =
            codes.chunks(self.quads_per_segment).zip(rest_norms(query, self.quads_per_segment)).map(|(codes, rest)| {
                Segment {
                    codes,
                    offset: -CODE_OFFSET * codes.as_flattened().iter().map(|&code| i32::from(code)).sum::<i32>(),
                    rest,
                }
            });
        let query = CodedQuery { segments: segments.collect(), step, error, norm: simd::norm(query) };
        let end = self.tiles.len().min(first_tile + most_bytes / (self.quads_per_tile * size_of::<Quad>()));
        let mut from = first_tile;
        let mut bounds = [[0.0; LANES]; STRIPES];
        loop {
            let floor = visitor.floor();
            let Some((tile, mut hits)) =
                with_lanes!(|lanes| self.next_hits(lanes, &query, from..end, floor, &mut bounds))
            else {
                return self.tiles.get(end).is_none_or(|next| query.cannot_reach(next, floor));
            };
            while hits != 0 {
                let at = hits.trailing_zeros() as usize;
                if let Some(&item) = self.order.get(tile * TILE + at) {
                    visitor.visit(item, bounds.as_flattened()[at]);
                }
                hits &= hits - 1;
            }
            from = tile + 1;
        }
    }

    /// The first of `tiles` with items that may reach `floor`, and a bit for each of them.
    #[inline(always)]
    fn next_hits<L: Lanes>(
        &self,
        lanes: L,
        query: &CodedQuery,
        tiles: Range<usize>,
        floor: f32,
        bounds: &mut Stripes,
    ) -> Option<(usize, u32)> {
        'tiles: for (at, tile) in tiles.clone().zip(&self.tiles[tiles]) {
            if query.cannot_reach(tile, floor) {
                return None;
            }
            // The CPU cannot foresee a long jump over segments that are left out.
            if query.segments.len() > 2
                && let Some(coming) = self.quads.as_slice().get((at + 2) * self.quads_per_tile..)
            {
                simd::prefetch(bytemuck::cast_slice::<_, Block>(&coming[..coming.len().min(QUADS_AHEAD)]));
            }
            let reach = query.norm * tile.max_norm;
            // q·y - q̂·ŷ = (q - q̂)·ŷ + q·(y - ŷ)
            let slack = query.error * (tile.max_norm + tile.max_error) + query.norm * tile.max_error + reach * ROUNDING;
            let mut quads = &self.quads.as_slice()[at * self.quads_per_tile..];
            let mut sums = [lanes.splat_ints(0); STRIPES];
            let mut hits = 0;
            for (segment, rests) in query.segments.iter().zip(&self.rests[at * query.segments.len()..]) {
                for (quad, &codes) in quads.iter().zip(segment.codes) {
                    for (sum, items) in sums.iter_mut().zip(&quad.0) {
                        *sum = lanes.add_code_products(*sum, items, codes);
                    }
                }
                (quads, hits) = (&quads[segment.codes.len()..], 0);
                for stripe in 0..STRIPES {
                    sums[stripe] = lanes.add_ints(sums[stripe], lanes.splat_ints(segment.offset));
                    let products = lanes.mul(lanes.to_floats(sums[stripe]), lanes.load(&tile.steps[stripe]));
                    let unknown =
                        lanes.mul_add(lanes.load(&rests[stripe]), lanes.splat(segment.rest), lanes.splat(slack));
                    let bound = lanes.mul_add(products, lanes.splat(query.step), unknown);
                    hits |= u32::from(lanes.at_least(bound, lanes.splat(floor))) << (stripe * LANES);
                    bounds[stripe] = lanes.store(bound);
                }
                if hits == 0 {
                    continue 'tiles;
                }
            }
            return Some((at, hits));
        }
        None
    }
}

struct Segment<'a> {
    codes: &'a [[i8; 4]],
    /// Cancels [`CODE_OFFSET`] in a sum of products.
    offset: i32,
    /// The norm of the coordinates after these.
    rest: f32,
}

struct CodedQuery<'a> {
    segments: Vec<Segment<'a>>,
    step: f32,
    error: f32,
    norm: f32,
}

impl CodedQuery<'_> {
    /// Tiles are sorted by norm, so if one cannot reach the floor, no later one can.
    #[inline(always)]
    fn cannot_reach(&self, tile: &Tile, floor: f32) -> bool {
        self.norm * tile.max_norm * (1.0 + ROUNDING) < floor
    }
}

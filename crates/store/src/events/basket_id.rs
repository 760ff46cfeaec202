//! Basket ids, each packed into 31 bits.

use alsike_engine::events::RANKED;
use alsike_engine::ids::whole_number;

/// 0 for an empty text. Two baskets of one user hardly ever get the same, and it is harmless if a few others do.
pub fn hashed(text: &str) -> u32 {
    if text.is_empty() { 0 } else { (crc32fast::hash(whole_number(text).unwrap_or(text).as_bytes()) % RANKED).max(1) }
}

/// In place of a basket id, for the event that came as this one in a sequence.
pub fn ranked(sequence: u64) -> u32 {
    RANKED | (sequence % u64::from(RANKED)) as u32
}

//! Times as plain numbers.

/// Milliseconds since 1970.
pub type Millis = i64;

pub const DAY: Millis = 86_400_000;

/// The time of an event that has none: older than any other.
pub const UNDATED: Millis = Millis::MIN;

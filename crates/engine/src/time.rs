//! Times as plain numbers.

/// Milliseconds since 1970.
pub type Millis = i64;

pub const DAY: Millis = 86_400_000;

/// The time of an event that has none: older than any other.
pub const UNDATED: Millis = Millis::MIN;

/// Positions run from 0 to this.
pub const MAX_POSITION: i64 = 1 << 53;

/// An event's place in its user's order, held where its time would be. It is older than any real time.
pub fn at_position(position: i64) -> Millis {
    UNDATED + 1 + position
}

pub fn position_of(time: Millis) -> Option<i64> {
    (time != UNDATED && !is_dated(time)).then(|| time - UNDATED - 1)
}

/// Whether it is a real time, and neither [`UNDATED`] nor a [position](at_position).
#[inline]
pub fn is_dated(time: Millis) -> bool {
    time > UNDATED + 1 + MAX_POSITION
}

//! Why a request is refused.

use alsike_engine::recommender::QueryError;

/// An error may quote the request, which may be megabytes long.
const MAX_TEXT_BYTES: usize = 4096;

/// A request that cannot be answered as it is.
#[derive(Debug, thiserror::Error)]
#[error("{}{reason}", if place.is_empty() { String::new() } else { format!("{place}: ") })]
pub struct Invalid {
    /// The path to what is wrong, such as `requests[2].history[0]`.
    place: String,
    reason: String,
    /// Whether the request is valid, and only needs a longer scan than its `scan_limit` allows.
    pub is_past_scan_limit: bool,
}

fn shortened(text: String) -> String {
    match text.len() {
        ..=MAX_TEXT_BYTES => text,
        _ => format!("{}…", &text[..text.floor_char_boundary(MAX_TEXT_BYTES)]),
    }
}

impl Invalid {
    /// `place` is a key of the request, or empty for the request as a whole.
    pub fn at(place: impl Into<String>, reason: impl ToString) -> Self {
        Self { place: shortened(place.into()), reason: shortened(reason.to_string()), is_past_scan_limit: false }
    }

    /// The same error, for a request that is the part `outer` of a larger one.
    pub fn within(self, outer: &str) -> Self {
        Self { place: if self.place.is_empty() { outer.into() } else { format!("{outer}.{}", self.place) }, ..self }
    }

    /// The same error, said of something that is no key of the request.
    pub fn during(self, what: &str) -> Self {
        Self { place: if self.place.is_empty() { what.into() } else { format!("{what}: {}", self.place) }, ..self }
    }
}

impl From<QueryError> for Invalid {
    fn from(error: QueryError) -> Self {
        Self { is_past_scan_limit: matches!(error, QueryError::PastScanLimit), ..Self::at("", error) }
    }
}

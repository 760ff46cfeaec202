//! Which cells stand for no value.

/// What a column holds, which decides whether a word such as `NA` may be one of its values.
#[derive(Clone, Copy, PartialEq)]
pub enum Among {
    /// Ids or words, of which Namibia's `NA` may be one.
    Text,
    /// Numbers, times, flags and the like.
    Values,
}

/// `text` is trimmed.
#[inline]
pub fn is_missing(text: &str, among: Among) -> bool {
    match text {
        "" | "\\N" | "NULL" | "#N/A" | "<NA>" => true,
        _ if among == Among::Text || text.as_bytes()[0].is_ascii_digit() => false,
        "null" | "NA" | "N/A" | "n/a" | "None" | "NaT" | "-" | "–" | "—" => true,
        // What a spreadsheet shows for a formula that has no value.
        "#DIV/0!" | "#VALUE!" | "#REF!" | "#NAME?" | "#NUM!" | "#NULL!" => true,
        _ => text.eq_ignore_ascii_case("nan"),
    }
}

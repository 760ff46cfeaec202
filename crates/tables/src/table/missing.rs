//! Which cells stand for no value.

/// What a column holds, which decides whether a word such as `NA` may be one of its values.
#[derive(Clone, Copy, PartialEq)]
pub enum Among {
    /// Words, of which Namibia's `NA` may be one.
    Text,
    /// Ids of users and items, which programs fill with their own word for nothing.
    Ids,
    /// Numbers, times, flags and the like.
    Values,
}

/// `text` is trimmed.
#[inline]
pub fn is_missing(text: &str, among: Among) -> bool {
    match text {
        "" | "\\N" | "NULL" | "#N/A" | "<NA>" => true,
        _ if among == Among::Text || text.as_bytes()[0].is_ascii_digit() => false,
        "null" | "undefined" | "None" | "nan" | "NaN" | "(not set)" | "(null)" => true,
        "Null" | "nil" | "<nil>" | "[object Object]" => true,
        _ if among == Among::Ids => false,
        "NA" | "N/A" | "n/a" | "NaT" | "-" | "–" | "—" => true,
        // What a spreadsheet shows for a formula that has no value.
        "#DIV/0!" | "#VALUE!" | "#REF!" | "#NAME?" | "#NUM!" | "#NULL!" => true,
        _ => text.eq_ignore_ascii_case("nan"),
    }
}

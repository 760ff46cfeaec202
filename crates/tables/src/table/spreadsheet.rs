//! Text that a spreadsheet would run as a formula is written with an apostrophe in front, and read back without it.

use std::borrow::Cow;
use std::sync::Arc;

use alsike_engine::ids::plain_integer;
use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, StringArray};

/// Also behind apostrophes, so that text which has its own survives a round trip.
fn is_formula(text: &str) -> bool {
    let text = text.trim_start_matches('\'');
    text.trim_start_matches(' ').starts_with(['=', '+', '-', '@', '\t', '\r', '\n']) && plain_integer(text).is_none()
}

pub fn inert(text: &str) -> Cow<'_, str> {
    if is_formula(text) { format!("'{text}").into() } else { text.into() }
}

pub fn inert_cells(array: ArrayRef) -> ArrayRef {
    match array.as_string_opt::<i32>() {
        Some(cells) => Arc::new(StringArray::from_iter(cells.iter().map(|text| text.map(inert)))),
        None => array,
    }
}

/// Cells as a delimited file had them, so that they read back the same and a spreadsheet runs none.
pub fn guarded(cells: &ArrayRef) -> ArrayRef {
    let is_negative_number =
        |text: &str| text.starts_with('-') && text.replace(',', ".").parse().is_ok_and(f64::is_finite);
    let meant = |text| str::from_utf8(restored(str::as_bytes(text))).unwrap_or(text);
    let guard = |text| if is_negative_number(text) { text.into() } else { inert(meant(text)) };
    Arc::new(StringArray::from_iter(cells.as_string::<i32>().iter().map(|text| text.map(guard))))
}

#[inline]
pub(super) fn restored(cell: &[u8]) -> &[u8] {
    match cell {
        [b'\'', rest @ ..] if str::from_utf8(rest).is_ok_and(is_formula) => rest,
        // How exports stop a spreadsheet from reading a code as a number.
        [b'=', b'"', code @ .., b'"'] if !code.contains(&b'"') => code,
        _ => cell,
    }
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;

    use super::*;

    #[test]
    fn any_text_comes_back_and_none_starts_a_formula() {
        let mut rng = SmallRng::seed_from_u64(1);
        for _ in 0..2000 {
            let text: String = (0..rng.random_range(0..5))
                .map(|_| *['\'', '=', '-', '1', ' ', 'é'].choose(&mut rng).unwrap())
                .collect();
            let written = inert(&text);
            assert_eq!(restored(written.as_bytes()), text.as_bytes());
            assert!(!written.trim_start().starts_with(['=', '-']) || plain_integer(&written).is_some(), "{written}");
        }
    }
}

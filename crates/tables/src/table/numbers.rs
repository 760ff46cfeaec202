//! Numbers as spreadsheets write them.

pub const NOT_A_NUMBER: &str = "is not a number";
const TWO_READINGS: &str =
    "may have a decimal comma or a thousands separator; save the file without thousands separators";

/// How to read a number such as `1.234` or `1,234`. Every other spelling has one reading.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Marks {
    /// The decimal mark, if it is known.
    pub decimal: Option<char>,
}

impl Marks {
    pub const POINT: Self = Self { decimal: Some('.') };
    const UNKNOWN: Self = Self { decimal: None };

    /// The decimal mark that most of `cells` are seen to use.
    pub fn shown_by<'a>(cells: impl Iterator<Item = &'a str>) -> Option<char> {
        let vote = |cell: &str| match cell.rfind(['.', ',']).filter(|_| parse(cell, Self::UNKNOWN).is_ok()) {
            Some(at) if !reads_two_ways(cell) && cell.find(&cell[at..=at]) == Some(at) => match &cell[at..=at] {
                "." => 1,
                _ => -1,
            },
            _ => 0,
        };
        match cells.map(vote).sum::<i64>() {
            0 => None,
            votes => Some(if votes > 0 { '.' } else { ',' }),
        }
    }
}

fn reads_two_ways(text: &str) -> bool {
    let digits = |bytes: &[u8]| bytes.iter().all(u8::is_ascii_digit);
    match text.trim_matches(|letter: char| !letter.is_ascii_digit()).as_bytes() {
        [b'1'..=b'9', whole @ .., b'.' | b',', a, b, c] => whole.len() <= 2 && digits(whole) && digits(&[*a, *b, *c]),
        _ => false,
    }
}

#[inline(always)]
pub(super) fn parse(text: &str, marks: Marks) -> Result<f64, &'static str> {
    // The commonest counts and ratings, at a fraction of the cost.
    match *text.as_bytes() {
        [whole @ b'0'..=b'9'] => return Ok((whole - b'0').into()),
        [whole @ b'0'..=b'9', b'.', tenths @ b'0'..=b'9'] => {
            return Ok(f64::from((whole - b'0') * 10 + (tenths - b'0')) / 10.0);
        }
        _ => {}
    }
    match text.parse() {
        Ok(number) if marks.decimal != Some(',') || !reads_two_ways(text) => Ok(number),
        _ => parse_formatted(text, marks),
    }
}

/// Whether text that reads as `number` is a code, such as `007` or `+4670`, or has too many digits to be exact.
pub(super) fn is_code(text: &str, number: f64) -> bool {
    matches!(text.as_bytes(), [b'0', b'0'..=b'9', ..] | [b'+', ..]) || number.abs() >= 2f64.powi(53)
}

/// The number, unless it [is a code](is_code).
pub(super) fn quantity(text: &str, marks: Marks) -> Option<f64> {
    parse(text, marks).ok().filter(|&number| number.is_finite() && !is_code(text, number))
}

/// With separators, a currency sign, or a minus written as brackets or at the end.
fn parse_formatted(text: &str, marks: Marks) -> Result<f64, &'static str> {
    const SPACES: [char; 5] = [' ', '\u{a0}', '\u{202f}', '\'', '’'];
    let is_around = |letter: char| "$€£¥₹".contains(letter) || letter.is_whitespace();
    let text = text.trim_matches(is_around);
    let bracketed = text.strip_prefix('(').and_then(|rest| rest.strip_suffix(')'));
    let (sign, text) = match bracketed.or(text.strip_prefix(['-', '−'])).or(text.strip_suffix('-')) {
        Some(rest) => (-1.0, rest.trim_matches(is_around)),
        None => (1.0, text),
    };
    let decimal = match text.rfind(['.', ',']).map(|at| (at, char::from(text.as_bytes()[at]))) {
        Some((at, mark)) if reads_two_ways(text) => match marks.decimal {
            None if mark == ',' => return Err(TWO_READINGS),
            decimal => (decimal.unwrap_or('.') == mark).then_some(at),
        },
        Some((at, mark)) if text.find(mark) == Some(at) => Some(at),
        _ => None,
    };
    let (whole, fraction) = decimal.map_or((text, ""), |at| (&text[..at], &text[at + 1..]));
    let groups: Vec<&str> = whole.split(|letter| SPACES.contains(&letter) || ".,".contains(letter)).collect();
    let is_grouped =
        groups.len() == 1 || (1..=3).contains(&groups[0].len()) && groups[1..].iter().all(|group| group.len() == 3);
    let whole = groups.concat();
    if !is_grouped || !whole.bytes().all(|byte| byte.is_ascii_digit()) {
        return Err(NOT_A_NUMBER);
    }
    format!("{whole}.{fraction}").parse().map(|number: f64| sign * number).map_err(|_| NOT_A_NUMBER)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_reading_needs_no_hint() {
        for text in ["1234.5", "1234,5", "1,234.5", "1.234,5", "1 234,50 €", "$1,234.50", "1'234.5", "1,2345E+3"] {
            assert_eq!(parse(text, Marks::UNKNOWN), Ok(1234.5), "{text}");
        }
        assert_eq!(parse("(1,234,567)", Marks::UNKNOWN), Ok(-1_234_567.0));
        for text in ["1,2,3", "12 34", "x1", "04.03.2026", "-", "€"] {
            assert_eq!(parse(text, Marks::UNKNOWN), Err(NOT_A_NUMBER), "{text}");
        }
    }

    #[test]
    fn two_readings_follow_the_column() {
        let comma = Marks { decimal: Marks::shown_by(["1.234", "4,5", "7"].into_iter()) };
        assert_eq!((parse("1.234", comma), parse("1,234", comma)), (Ok(1234.0), Ok(1.234)));
        assert_eq!((parse("1.234", Marks::POINT), parse("1,234", Marks::POINT)), (Ok(1.234), Ok(1234.0)));
        assert_eq!(parse("1,234", Marks::UNKNOWN), Err(TWO_READINGS));
    }
}

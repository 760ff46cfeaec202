//! Times as logs, spreadsheets and databases spell them. A time with no zone is taken as UTC.

use alsike_engine::filter::DateLiteral;
pub use alsike_engine::time::{DAY, Millis, UNDATED};
use jiff::SignedDuration;
use jiff::civil::{Date, DateTime};
use jiff::fmt::strtime::BrokenDownTime;
use jiff::fmt::temporal::Pieces;
use serde::{Deserialize, Serialize};

pub const MINUTE: Millis = 60_000;
pub const HOUR: Millis = 60 * MINUTE;
/// How far local time may be ahead of UTC, and behind it.
pub const MOST_AHEAD: Millis = 14 * HOUR;
pub const MOST_BEHIND: Millis = 12 * HOUR;

pub(crate) const EPOCH: DateTime = DateTime::constant(1970, 1, 1, 0, 0, 0, 0);
/// The start of the year 1.
pub(crate) const EARLIEST: Millis = -62_135_596_800_000;
/// The end of the year 9999.
pub(crate) const LATEST: Millis = 253_402_300_799_999;

const MONTHS: &str = "january february march april may june july august september october november december";
const WEEKDAYS: &str = "monday tuesday wednesday thursday friday saturday sunday";
const DATE_SEPARATORS: [char; 5] = [' ', ',', '-', '/', '.'];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum DateOrder {
    DayFirst,
    MonthFirst,
    /// For a year of two digits, as in `26-03-04`.
    YearFirst,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ParsedTime {
    Known(Millis),
    /// A date such as `25/03/2026`, which also shows the order that its file uses.
    Shows(DateOrder, Millis),
    /// A date such as `04/03/2026`.
    Either {
        day_first: Millis,
        month_first: Millis,
    },
    /// A date such as `04.03.2026`, which has its day first unless an order is given.
    Dotted {
        day_first: Option<Millis>,
        month_first: Option<Millis>,
    },
}

impl ParsedTime {
    /// `None` if the date reads two ways and `order` does not choose, or if it contradicts `order`.
    pub fn resolve(self, order: Option<DateOrder>) -> Option<Millis> {
        match (self, order) {
            (Self::Known(time), _) => Some(time),
            (Self::Shows(shown, time), _) => order.is_none_or(|order| order == shown).then_some(time),
            (Self::Either { day_first, .. }, Some(DateOrder::DayFirst)) => Some(day_first),
            (Self::Either { month_first, .. }, Some(DateOrder::MonthFirst)) => Some(month_first),
            (Self::Either { .. }, None | Some(DateOrder::YearFirst)) => None,
            (Self::Dotted { month_first, .. }, Some(DateOrder::MonthFirst)) => month_first,
            (Self::Dotted { day_first, .. }, _) => day_first,
        }
    }
}

/// A count of seconds, milliseconds, microseconds or nanoseconds since 1970, told apart by size.
#[inline]
pub fn from_epoch(count: f64) -> Option<Millis> {
    let millis = match count.abs() {
        ..1e11 => count * 1e3,
        ..1e14 => count,
        ..1e17 => count / 1e3,
        ..1e20 => count / 1e6,
        _ => return None,
    };
    Some((millis + 0.5f64.copysign(millis)) as Millis)
}

/// A whole number that is a date with its separators left out: `20260304`, `202603041000` or `20260304100000`.
pub fn from_digits(number: i64) -> Option<Millis> {
    let (date, clock) = match number {
        ..100_000_000 => (number, 0),
        100_000_000..1_000_000_000_000 => (number / 10_000, number % 10_000 * 100),
        _ => (number / 1_000_000, number % 1_000_000),
    };
    let day =
        midnight(date / 10_000, date / 100 % 100, date % 100).filter(|_| (1900..2200).contains(&(date / 10_000)))?;
    Some(day + time_of_day(clock / 10_000, clock / 100 % 100, clock % 100)?)
}

/// A number by itself: a date with its separators left out if it can be one, and else a count since 1970.
pub fn from_number(number: f64) -> Option<Millis> {
    from_digits(number as i64).filter(|_| number.fract() == 0.0).or_else(|| from_epoch(number))
}

/// Whether a number that reads as this time is likely to be one: from 1995 to 2039.
pub fn is_recent(time: Millis) -> bool {
    (788_918_400_000..2_208_988_800_000).contains(&time)
}

/// The three parts of a date such as `26-03-04`, if it can have its year first.
#[inline]
pub(crate) fn short_year_first(text: &str) -> Option<[u8; 3]> {
    let &[a, b, mark @ (b'-' | b'/' | b'.'), c, d, again, e, f, ref rest @ ..] = text.as_bytes() else { return None };
    let is_date = mark == again && !rest.first().is_some_and(u8::is_ascii_digit);
    let part =
        |tens: u8, ones: u8| (tens.is_ascii_digit() && ones.is_ascii_digit()).then(|| (tens - b'0') * 10 + ones - b'0');
    let [year, month, day] = [part(a, b).filter(|_| is_date)?, part(c, d)?, part(e, f)?];
    midnight(2000 + i64::from(year), month.into(), day.into()).map(|_| [year, month, day])
}

/// RFC 3339 text in UTC.
pub fn format(time: Millis) -> String {
    EPOCH.checked_add(SignedDuration::from_millis(time)).map_or_else(|_| time.to_string(), |time| format!("{time}Z"))
}

/// Reads a date, with or without a time of day and a zone. Bare numbers are for [`from_epoch`].
pub fn parse_date(text: &str) -> Option<ParsedTime> {
    parse_with_zone(text).map(|(date, _)| date)
}

/// Also says whether the text names its zone.
pub(crate) fn parse_with_zone(text: &str) -> Option<(ParsedTime, bool)> {
    let text = text.trim();
    // jiff would also take `20260304`, and a zone's name in brackets.
    if text.as_bytes().get(4) == Some(&b'-')
        && !text.ends_with(']')
        && let Ok(iso) = Pieces::parse(text)
    {
        let local = iso.date().to_datetime(iso.time().unwrap_or_default()).duration_since(EPOCH);
        let offset = iso.to_numeric_offset();
        let seconds_east = offset.map_or(0, |offset| i64::from(offset.seconds()));
        return Some((ParsedTime::Known(local.as_millis() as Millis - seconds_east * 1000), offset.is_some()));
    }
    let (weekday, after_weekday) = split_word(text);
    let text = if place_among(WEEKDAYS, weekday).is_some() { after_weekday } else { text };
    let reordered = with_year_before_clock(text);
    let (first, rest) = date_part(reordered.as_deref().unwrap_or(text))?;
    let is_dotted = rest.starts_with('.');
    let (second, rest) = date_part(rest)?;
    let (third, rest) = date_part(rest)?;
    let (clock, is_zoned) = parse_clock(rest)?;
    let at = |year, month, day| Some(midnight(year, month, day)? + clock);
    use DatePart::{Month, Short, Year};
    let year = match third {
        Year(year) => year,
        Short(year) => year + if year < 69 { 2000 } else { 1900 },
        Month(_) => return None,
    };
    let date = match (first, second, third) {
        (Year(year), Short(month) | Month(month), Short(day)) => ParsedTime::Known(at(year, month, day)?),
        (Short(day), Month(month), _) | (Month(month), Short(day), _) => ParsedTime::Known(at(year, month, day)?),
        (Short(day), Short(month), _) if day == month => ParsedTime::Known(at(year, month, day)?),
        (Short(first), Short(second), _) => match (at(year, second, first), at(year, first, second)) {
            (None, None) => return None,
            (day_first, month_first) if is_dotted => ParsedTime::Dotted { day_first, month_first },
            (Some(day_first), Some(month_first)) => ParsedTime::Either { day_first, month_first },
            (Some(time), None) => ParsedTime::Shows(DateOrder::DayFirst, time),
            (None, time) => ParsedTime::Shows(DateOrder::MonthFirst, time?),
        },
        _ => return None,
    };
    Some((date, is_zoned))
}

/// For C's and Twitter's `Mar 4 10:00:00 +0000 2026`.
fn with_year_before_clock(text: &str) -> Option<String> {
    let (rest, year) = text.rsplit_once(' ')?;
    (year.len() == 4 && year.bytes().all(|byte| byte.is_ascii_digit())).then_some(())?;
    let (date, clock) = rest.split_at(rest[..rest.find(':')?].rfind(' ')?);
    Some(format!("{date} {year}{clock}"))
}

/// Go and JavaScript name the zone after its offset: `+0000 UTC`, `GMT-0800 (Pacific Standard Time)`.
fn without_zone_name(offset: &str) -> &str {
    let is_name = |rest: &str| {
        let name = rest.split(" m=").next().unwrap_or(rest);
        name.starts_with('(') && name.ends_with(')') || (2..=5).contains(&name.len()) && !name.contains([':', ' '])
    };
    offset
        .split_once(' ')
        .filter(|(digits, rest)| digits.len() >= 5 && is_name(rest))
        .map_or(offset, |(digits, _)| digits)
}

/// PostgreSQL's `infinity` and `-infinity`, as times that come after or before every other.
pub fn unbounded(text: &str) -> Option<Millis> {
    match text {
        "infinity" => Some(LATEST),
        "-infinity" => Some(EARLIEST),
        _ => None,
    }
}

/// A date that reads only one way, or a [number](from_number).
pub fn parse(text: &str) -> Option<Millis> {
    match text.trim().parse() {
        Ok(number) => from_number(number),
        Err(_) => parse_date(text)?.resolve(None),
    }
}

/// How a filter reads its text literals.
pub fn date_literal(text: &str) -> DateLiteral {
    parse_date(text)
        .map_or(DateLiteral::NoDate, |date| date.resolve(None).map_or(DateLiteral::Ambiguous, DateLiteral::At))
}

/// Whether a time is a date that names no zone. It may be in any, although it is read as UTC.
pub fn is_local(text: &str) -> bool {
    match text.trim().parse() {
        Ok(number) => from_digits(number).is_some(),
        Err(_) => parse_with_zone(text).is_some_and(|(_, is_zoned)| !is_zoned),
    }
}

fn midnight(year: i64, month: i64, day: i64) -> Option<Millis> {
    let date = Date::new(year.try_into().ok()?, month.try_into().ok()?, day.try_into().ok()?).ok()?;
    Some(date.duration_since(EPOCH.date()).as_secs() * 1000)
}

fn time_of_day(hour: i64, minute: i64, second: i64) -> Option<Millis> {
    (hour <= 24 && minute < 60 && second <= 60).then_some(((hour * 60 + minute) * 60 + second) * 1000)
}

#[derive(Clone, Copy)]
enum DatePart {
    Year(i64),
    Month(i64),
    Short(i64),
}

/// The letters at the start, and the rest.
fn split_word(text: &str) -> (&str, &str) {
    text.split_at(text.bytes().take_while(u8::is_ascii_alphabetic).count())
}

/// The place of the name that `word` is three or more first letters of, as `Sept` is.
fn place_among(names: &str, word: &str) -> Option<usize> {
    let word = Some(word).filter(|word| word.len() >= 3)?;
    names.split(' ').position(|name| name.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word)))
}

/// The next part of a date, and the rest. A format of jiff would have to know the order of the parts beforehand.
fn date_part(text: &str) -> Option<(DatePart, &str)> {
    let text = text.trim_start_matches(DATE_SEPARATORS);
    let (digits, rest) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
    match digits.len() {
        0 => {
            let (word, rest) = split_word(text);
            Some((DatePart::Month(place_among(MONTHS, word)? as i64 + 1), rest))
        }
        1 | 2 => Some((DatePart::Short(digits.parse().ok()?), rest)),
        4 => Some((DatePart::Year(digits.parse().ok()?), rest)),
        _ => None,
    }
}

/// All that follows a date, as a distance from its midnight in UTC, and whether it names a zone.
fn parse_clock(text: &str) -> Option<(Millis, bool)> {
    let text = text.trim_start_matches([' ', ',', ':', 'T', 't']);
    if text.is_empty() {
        return Some((0, false));
    }
    // jiff knows no 24:00, and no comma before a fraction.
    let (days, text) = match text.strip_prefix("24:") {
        Some(rest) => (1, format!("0:{rest}").replace(',', ".")),
        None => (0, text.replace(',', ".")),
    };
    let format = if text.split(['+', '-']).next()?.matches(':').count() > 1 { "%H:%M:%S%.f" } else { "%H:%M" };
    let (clock, length) = BrokenDownTime::parse_prefix(format, &text).ok()?;
    let mut millis = days * DAY + clock.to_time().ok()?.duration_since(EPOCH.time()).as_millis() as Millis;
    let suffix = text[length..].trim_start().to_ascii_lowercase();
    let mut zone = suffix.as_str();
    if let Some(half) = ["am", "pm"].iter().position(|half| suffix.starts_with(half)) {
        millis = (millis < DAY / 24 * 13).then_some(millis % (DAY / 2) + half as i64 * DAY / 2)?;
        zone = suffix[2..].trim_start();
    }
    let offset = without_zone_name(["z", "utc", "gmt"].iter().find_map(|name| zone.strip_prefix(name)).unwrap_or(zone));
    if !offset.is_empty() {
        let sign = offset.strip_prefix('+').map_or(offset.starts_with('-').then_some(-1), |_| Some(1))?;
        // jiff skips spaces, and would take the end of `10:00 - 11:00` for a zone.
        if offset.contains(char::is_whitespace) {
            return None;
        }
        let is_packed = offset.len() == 5 && !offset.contains(':');
        let format = if is_packed {
            "%H%M"
        } else if offset.contains(':') {
            "%H:%M"
        } else {
            "%H"
        };
        let east = BrokenDownTime::parse(format, &offset[1..]).ok()?.to_time().ok()?;
        millis -= sign * east.duration_since(EPOCH.time()).as_secs() * 1000;
    }
    Some((millis, !zone.is_empty()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_instant_agree() {
        for text in [
            "2026-03-04 10:00:00+02",
            "2026-03-04T08:00:00.000Z",
            "2026-03-04T02:30:00-05:30",
            "2026/3/4 8:00",
            "2026-03-04 08:00:00 UTC",
            "04.03.2026 08:00",
            "4-Mar-26 8:00 AM",
            "March 4, 2026, 8:00:00\u{202f}am",
            "Wed, 04 Mar 2026 09:00:00 +0100",
            "3/3/2026 24:00:00,0 GMT-8",
            "2026-03-04 13:30 +5:30",
            "2026-03-04 08:00:00 +0000 UTC",
            "2026-03-04 03:00:00.000 -0500 EST m=+0.000123",
            "2026-03-04 11:00:00 +0300 +03",
            "Wed Mar 04 2026 00:00:00 GMT-0800 (Pacific Standard Time)",
            "Wed Mar 04 08:00:00 +0000 2026",
            "Wed Mar  4 08:00:00 2026",
            "04/Mar/2026:09:00:00 +0100",
            "202603040800",
            "20260304080000",
            "1772611200",
            "1772611200.0",
            "1772611200000",
            "1772611200000000000",
        ] {
            assert_eq!(parse(text), Some(1_772_611_200_000), "{text}");
        }
    }

    #[test]
    fn only_a_named_zone_counts() {
        for text in ["2026-03-04T08:00Z", "2026-03-04 08:00:00-05", "4 Aug 2026 8:00 pm UTC", "3/25/26 8:00 +0100"] {
            assert!(!is_local(text), "{text}");
        }
        for text in ["2026-03-04", "2026-03-04T08:00:00", "4 Aug 2026 8:00 pm", "20260304"] {
            assert!(is_local(text), "{text}");
        }
    }

    #[test]
    fn day_and_month_are_never_guessed() {
        assert_eq!(parse("04-03-2026"), None);
        assert_eq!(parse_date("03.04.2026").unwrap().resolve(Some(DateOrder::MonthFirst)), parse("2026-03-04"));
        assert_eq!(parse_date("04-03-2026").unwrap().resolve(Some(DateOrder::DayFirst)), parse("2026-03-04"));
        assert_eq!(
            parse_date("3/25/2026"),
            Some(ParsedTime::Shows(DateOrder::MonthFirst, parse("2026-03-25").unwrap()))
        );
    }

    #[test]
    fn what_is_no_time_is_refused() {
        for text in ["", "soon", "NaN", "2026-02-30", "2026-03-04 25:00", "2026-03-04 10:00 CET", "1-2-3-4", "1e300"] {
            assert_eq!(parse(text), None, "{text}");
        }
        assert_eq!(parse("2026-03-04 10:00 - 11:00"), None);
    }
}

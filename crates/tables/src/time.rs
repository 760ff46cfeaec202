//! Times as logs, spreadsheets and databases spell them. A time with no zone is taken as UTC.

use alsike_engine::filter::DateLiteral;
pub use alsike_engine::time::{DAY, Millis, UNDATED};
use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::Offset;
use serde::{Deserialize, Serialize};

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
const WEEKDAYS: [&str; 7] = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum DateOrder {
    DayFirst,
    MonthFirst,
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
            (Self::Either { .. }, None) => None,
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

/// RFC 3339 text in UTC.
pub fn format(time: Millis) -> String {
    Timestamp::from_millisecond(time).map_or_else(|_| time.to_string(), |time| time.to_string())
}

/// Reads a date, with or without a time of day and a zone. Bare numbers are for [`from_epoch`].
pub fn parse_date(text: &str) -> Option<ParsedTime> {
    let mut rest = Scanner(text.trim().as_bytes());
    rest.name(&WEEKDAYS);
    let first = rest.date_part()?;
    let dotted = rest.0.first() == Some(&b'.');
    let (second, third) = (rest.date_part()?, rest.date_part()?);
    let clock = rest.clock()?;
    let at = |year, month, day| Some(midnight(year, month, day)? + clock);
    use DatePart::{Month, Short, Year};
    let year = match third {
        Year(year) => year,
        Short(year) => year + if year < 69 { 2000 } else { 1900 },
        Month(_) => return None,
    };
    Some(match (first, second, third) {
        (Year(year), Short(month) | Month(month), Short(day)) => ParsedTime::Known(at(year, month, day)?),
        (Short(day), Month(month), _) | (Month(month), Short(day), _) => ParsedTime::Known(at(year, month, day)?),
        (Short(day), Short(month), _) if day == month => ParsedTime::Known(at(year, month, day)?),
        (Short(a), Short(b), _) => match (at(year, b, a), at(year, a, b)) {
            (None, None) => return None,
            (day_first, month_first) if dotted => ParsedTime::Dotted { day_first, month_first },
            (Some(day_first), Some(month_first)) => ParsedTime::Either { day_first, month_first },
            (Some(time), None) => ParsedTime::Shows(DateOrder::DayFirst, time),
            (None, time) => ParsedTime::Shows(DateOrder::MonthFirst, time?),
        },
        _ => return None,
    })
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

/// Whether a date names its zone. One that does not may be in any, although it is read as UTC.
pub fn has_zone(text: &str) -> bool {
    text.split_once(':').is_some_and(|(_, clock)| clock.contains(['+', '-', 'Z', 'z', 'U', 'u', 'G', 'g']))
}

fn midnight(year: i64, month: i64, day: i64) -> Option<Millis> {
    let date = Date::new(year.try_into().ok()?, month.try_into().ok()?, day.try_into().ok()?).ok()?;
    Some(date.duration_since(Offset::UTC.to_datetime(Timestamp::UNIX_EPOCH).date()).as_secs() * 1000)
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

struct Scanner<'a>(&'a [u8]);

impl<'a> Scanner<'a> {
    fn take(&mut self, wanted: impl Fn(&u8) -> bool) -> &'a [u8] {
        let (taken, rest) = self.0.split_at(self.0.iter().take_while(|byte| wanted(byte)).count());
        self.0 = rest;
        taken
    }

    fn skip(&mut self, any_of: &[u8]) -> bool {
        !self.take(|byte| any_of.contains(byte)).is_empty()
    }

    /// A number of one to four digits, and how many it has.
    fn number(&mut self) -> Option<(i64, usize)> {
        let digits = self.take(u8::is_ascii_digit);
        (1..=4).contains(&digits.len()).then(|| (value_of(digits), digits.len()))
    }

    /// Takes the next word if it is one of `names`, or three or more of its first letters.
    fn name(&mut self, names: &[&str]) -> Option<usize> {
        let mut ahead = Scanner(self.0);
        let word = ahead.take(u8::is_ascii_alphabetic);
        let matches =
            |name: &&str| name.as_bytes().get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word));
        let found = names.iter().position(|name| word.len() >= name.len().min(3) && matches(name))?;
        *self = ahead;
        Some(found)
    }

    fn date_part(&mut self) -> Option<DatePart> {
        self.skip(b" ,-/.");
        if self.0.first()?.is_ascii_alphabetic() {
            return Some(DatePart::Month(self.name(&MONTHS)? as i64 + 1));
        }
        match self.number()? {
            (year, 4) => Some(DatePart::Year(year)),
            (part, ..=2) => Some(DatePart::Short(part)),
            _ => None,
        }
    }

    /// All that follows the date, as a distance from its midnight in UTC.
    fn clock(&mut self) -> Option<Millis> {
        self.skip(b" ,Tt");
        if self.0.is_empty() {
            return Some(0);
        }
        let (mut hour, _) = self.number()?;
        let minute = self.skip(b":").then(|| self.number())??.0;
        let second = if self.skip(b":") { self.number()?.0 } else { 0 };
        let fraction = if self.skip(b".,") { self.take(u8::is_ascii_digit) } else { &[] };
        let millis = value_of(&[0, 1, 2].map(|place| *fraction.get(place).unwrap_or(&b'0')));
        // Some locales put a narrow no-break space before AM.
        self.skip(" \u{a0}\u{202f}".as_bytes());
        if let Some(half) = self.name(&["am", "pm"]) {
            hour = (hour <= 12).then_some(hour % 12 + 12 * half as i64)?;
        }
        let offset = self.zone()?;
        self.0.is_empty().then_some(time_of_day(hour, minute, second)? + millis - offset)
    }

    fn zone(&mut self) -> Option<Millis> {
        self.skip(b" ");
        self.name(&["z", "utc", "gmt"]);
        let sign = match self.take(|byte| b"+-".contains(byte)) {
            [] => return Some(0),
            b"+" => 1,
            b"-" => -1,
            _ => return None,
        };
        let (hours, minutes) = match self.number()? {
            (both, 4) => (both / 100, both % 100),
            (hours, _) => (hours, if self.skip(b":") { self.number()?.0 } else { 0 }),
        };
        Some(sign * time_of_day(hours, minutes, 0)?)
    }
}

fn value_of(digits: &[u8]) -> i64 {
    digits.iter().fold(0, |value, digit| value * 10 + i64::from(digit - b'0'))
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
    }
}

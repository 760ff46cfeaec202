//! Reads a column of times, some of whose spellings only the whole column explains.

use crate::time::{self, DAY, DateOrder, Millis, ParsedTime, UNDATED};

use crate::error::{Error, Result};
use crate::table::{Cell, Chunk};

const TWO_READINGS: &str = "may be day-month or month-day; say which with --date-order dmy or --date-order mdy";

const YEAR_FIRST: &str =
    "may have its year first; if so pass --date-order ymd, and else --date-order dmy or --date-order mdy";

/// A date with two readings is held as `PENDING + day first · GAPS + the days from that to the other reading`.
const PENDING: i64 = 1 << 61;
const GAPS: i64 = 1024;
/// Spreadsheets count days from the end of 1899. Such counts run over this range from 1954 to 2119.
pub const SERIAL_DAYS: std::ops::Range<Millis> = 20_000..80_000;
const SERIAL_DAY_OF_1970: Millis = 25_569;

/// Dates such as `26-03-04`, nearly all of which can also be read with the year last.
#[derive(Default)]
struct ShortDates {
    /// What to say of the first.
    example: Option<Error>,
    /// A bit for each number that came first, and that came last.
    firsts: u128,
    lasts: u128,
    has_dashes: bool,
    /// Whether some date cannot have its year first.
    is_ruled_out: bool,
}

impl ShortDates {
    fn absorb(&mut self, later: Self) {
        self.example = self.example.take().or(later.example);
        self.firsts |= later.firsts;
        self.lasts |= later.lasts;
        self.has_dashes |= later.has_dashes;
        self.is_ruled_out |= later.is_ruled_out;
    }

    /// A log has more days than years. Where it shows neither, dashes suggest the order of ISO 8601.
    fn doubt(self) -> Option<Error> {
        let is_likely = self.lasts.count_ones() + u32::from(self.has_dashes) > self.firsts.count_ones();
        self.example.filter(|_| is_likely && !self.is_ruled_out)
    }
}

#[derive(Default)]
pub struct TimeReader {
    given: Option<DateOrder>,
    /// What to say of the first date that reads two ways, that is only day first, and that is only month first.
    ambiguous: Option<Error>,
    day_first: Option<Error>,
    month_first: Option<Error>,
    short_dates: ShortDates,
    /// The first number that is no date, among dates like `20260304`.
    misfit: Option<i64>,
    /// Whether the current file has anything but bare numbers.
    has_dates: bool,
    has_local_times: bool,
}

impl TimeReader {
    pub fn new(given: Option<DateOrder>) -> Self {
        Self { given, ..Self::default() }
    }

    /// The result is final only after [`end_file`](Self::end_file) and [`finish`](Self::finish).
    #[inline]
    pub fn read(&mut self, chunk: &Chunk, row: usize, column: usize) -> Result<Millis> {
        let cell = chunk.cell(row, column).or_null();
        let not_a_time = || chunk.error(row, column, "is not a time; write 2026-03-04 10:00:00, or seconds since 1970");
        let date = match cell {
            Cell::Blank => return Ok(UNDATED),
            // MySQL's and PostgreSQL's dates for none.
            Cell::Text(text) if text.starts_with("0000-00-00") || time::unbounded(text).is_some() => {
                return Ok(UNDATED);
            }
            Cell::Time(time) => Some((ParsedTime::Known(time), chunk.is_zoned(column))),
            Cell::Text(text) if text.bytes().any(|byte| !byte.is_ascii_digit()) => {
                self.parse(text, || chunk.error(row, column, YEAR_FIRST))
            }
            _ => None,
        };
        let Some((date, is_zoned)) = date else {
            return chunk.number(column, cell).ok().and_then(time::from_epoch).ok_or_else(not_a_time);
        };
        self.has_dates = true;
        self.has_local_times |= !is_zoned;
        let note =
            |slot: &mut Option<Error>, problem| _ = slot.get_or_insert_with(|| chunk.error(row, column, problem));
        match date {
            _ if self.given.is_some() => {}
            ParsedTime::Known(_) | ParsedTime::Dotted { .. } => {}
            ParsedTime::Shows(DateOrder::DayFirst, _) => note(&mut self.day_first, "has its day first"),
            ParsedTime::Shows(..) => note(&mut self.month_first, "has its month first"),
            ParsedTime::Either { day_first, month_first } => {
                note(&mut self.ambiguous, TWO_READINGS);
                return Ok(PENDING + day_first * GAPS + (month_first - day_first) / DAY + GAPS / 2);
            }
        }
        let misfit = if self.given.is_some() {
            "does not fit --date-order"
        } else {
            "has its month first; pass --date-order mdy"
        };
        date.resolve(self.given).ok_or_else(|| chunk.error(row, column, misfit))
    }

    fn parse(&mut self, text: &str, example: impl FnOnce() -> Error) -> Option<(ParsedTime, bool)> {
        let Some([first, _, last]) = time::short_year_first(text) else {
            let parsed = time::parse_with_zone(text);
            self.short_dates.is_ruled_out |=
                matches!(parsed, Some((ParsedTime::Shows(..) | ParsedTime::Dotted { .. }, _)));
            return parsed;
        };
        match self.given {
            Some(DateOrder::YearFirst) => time::parse_with_zone(&format!("{}{text}", if first < 69 { 20 } else { 19 })),
            Some(_) => time::parse_with_zone(text),
            None => {
                let short = &mut self.short_dates;
                short.example.get_or_insert_with(example);
                short.firsts |= 1 << first;
                short.lasts |= 1 << last;
                short.has_dashes |= text.as_bytes()[2] == b'-';
                time::parse_with_zone(text)
            }
        }
    }

    /// Whether any time so far came with no zone, or as a date alone, and so may be hours from its instant.
    pub fn has_local_times(&self) -> bool {
        self.has_local_times
    }

    /// Like [`read`](Self::read) for a date that is compared, so that `infinity` comes after every other.
    pub fn read_bound(&mut self, chunk: &Chunk, row: usize, column: usize) -> Result<Millis> {
        let bound = if let Cell::Text(text) = chunk.cell(row, column) { time::unbounded(text) } else { None };
        self.has_dates |= bound.is_some();
        bound.map_or_else(|| self.read(chunk, row, column), Ok)
    }

    /// Reads a cell by itself, for when there is no waiting for the rest.
    pub fn read_at_once(&mut self, chunk: &Chunk, row: usize, column: usize) -> Result<Millis> {
        let mut time = [self.read_bound(chunk, row, column)?];
        self.end_file(&mut time);
        self.ambiguous.take().map_or(Ok(time[0]), Err)
    }

    /// Takes over what a reader of later rows has learned.
    pub fn absorb(&mut self, later: Self) {
        self.ambiguous = self.ambiguous.take().or(later.ambiguous);
        self.day_first = self.day_first.take().or(later.day_first);
        self.month_first = self.month_first.take().or(later.month_first);
        self.short_dates.absorb(later.short_dates);
        self.has_dates |= later.has_dates;
        self.has_local_times |= later.has_local_times;
    }

    /// Bare numbers count from 1970, unless a file's are dates like `20260304` or a spreadsheet's days. Among those,
    /// 0, -1 and 99991231 stand for no date.
    pub fn end_file(&mut self, times: &mut [Millis]) {
        if std::mem::take(&mut self.has_dates) {
            return;
        }
        let is_dated = |time: &Millis| ![UNDATED, 0, -1000, 99_991_231_000].contains(time);
        let dated = || times.iter().copied().filter(is_dated);
        let mostly = |reading: fn(Millis) -> Option<Millis>| {
            let sample = || dated().take(1000);
            (2 * sample().filter_map(reading).count() > sample().count()).then_some(reading)
        };
        let of_serial =
            |time| SERIAL_DAYS.contains(&(time / 1000)).then(|| (time - SERIAL_DAY_OF_1970 * 1000) * (DAY / 1000));
        let reading = mostly(|time| time::from_digits(time / 1000).filter(|_| time % 1000 == 0))
            .or_else(|| mostly(|time| time::from_digits(time).filter(|_| time > 100_000_000)))
            // A running number passes through their range, so here most is not enough.
            .or_else(|| mostly(of_serial).filter(|_| dated().all(|time| of_serial(time).is_some())));
        let Some(reading) = reading else { return };
        self.has_local_times = true;
        for time in times {
            if is_dated(time) && reading(*time).is_none() {
                self.misfit.get_or_insert(if *time % 1000 == 0 && *time < 100_000_000_000 {
                    *time / 1000
                } else {
                    *time
                });
            }
            *time = reading(*time).unwrap_or(UNDATED);
        }
    }

    /// Settles the dates with two readings by those with one.
    pub fn finish(self, times: &mut [Millis]) -> Result<()> {
        if let Some(number) = self.misfit {
            return Err(Error::table(
                "the input",
                format!("has dates spelled like 20260304, and {number} among them is none"),
            ));
        }
        if let Some(doubt) = self.short_dates.doubt() {
            return Err(doubt);
        }
        let Some(ambiguous) = self.ambiguous else { return Ok(()) };
        let is_month_first = match (self.day_first, self.month_first) {
            (None, None) => return Err(ambiguous),
            (Some(day), Some(month)) => {
                return Err(Error::table("the input", format!("mixes orders of dates: {day}; {month}")));
            }
            (_, month_first) => month_first.is_some(),
        };
        for time in times.iter_mut().filter(|time| **time > PENDING / 2) {
            let day_first = (*time - PENDING).div_euclid(GAPS);
            let gap = (*time - PENDING).rem_euclid(GAPS) - GAPS / 2;
            *time = day_first + if is_month_first { gap * DAY } else { 0 };
        }
        Ok(())
    }
}

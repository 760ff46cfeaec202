//! Roles in a file with no header: times and event types by their content, and the rest by their order.

use alsike_tables::time;

use super::{EVENT, Finder, ITEM, TIME, USER, VALUE};
use crate::profile::{LEAST_ROWS, Profile};

/// Counts start small. A column whose least number is larger holds codes or prices.
const MOST_LEAST_COUNT: f64 = 10.0;
const MOST_LABELS: usize = 5;
/// From 2000 to 2039.
const RECENT_SERIAL_DAYS: std::ops::Range<f64> = 36_526.0..51_136.0;

fn starts_small(profile: &Profile) -> bool {
    profile.numbers.iter().any(|&number| number > 0.0 && number <= MOST_LEAST_COUNT)
}

impl Finder<'_> {
    pub(super) fn find_by_place(&mut self) {
        if self.lacks(TIME) && self.has_room() {
            self.found[TIME] = self.time_by_content();
        }
        if self.lacks(EVENT) && self.has_room() {
            self.found[EVENT] = self.first(|column| self.sample.of(column).has_event_names());
        }
        for role in [USER, ITEM] {
            if self.lacks(role) {
                // Between two ids there may be a pair of coordinates.
                let is_whole = |column| column == role || !self.sample.of(column).has_fractions();
                let is_id = |column| is_whole(column) && !(role == ITEM && self.is_label_before_ids(column));
                self.found[role] = self.first(is_id).or(self.first(|_| true));
            }
        }
        let has_words_third = self.first(|column| column == 2 && !self.sample.of(column).has_numbers()).is_some();
        let is_usual = self.found[..=ITEM] == [Some(0), Some(1)]
            && !has_words_third
            && self.found[EVENT].is_none_or(|column| column > 3);
        if self.lacks(VALUE) {
            self.found[VALUE] = self.first(|column| self.may_be_value(column, is_usual));
        }
        if self.lacks(TIME) && is_usual {
            self.found[TIME] = self.first(|column| column == 3 && self.sample.of(column).starts_with_digits());
        }
        if self.lacks(TIME) {
            self.found[TIME] = self.first(|column| self.has_serial_days(column));
        }
        if self.is_open[..=EVENT].contains(&true) {
            self.notes.push("the file has no header, so columns are told by their content and order".into());
        }
    }

    fn own_spare(&self) -> impl Iterator<Item = usize> {
        self.spare().filter(|&column| column < self.table.own_columns() && !self.sample.of(column).is_blank())
    }

    fn first(&self, fits: impl Fn(usize) -> bool) -> Option<usize> {
        self.own_spare().find(|&column| fits(column))
    }

    /// Whether a column can be spared, with the user and the item still to come.
    fn has_room(&self) -> bool {
        self.own_spare().count() > usize::from(self.lacks(USER)) + usize::from(self.lacks(ITEM))
    }

    fn time_by_content(&self) -> Option<usize> {
        let of = |column| self.sample.of(column);
        let other_ids = |column| {
            self.own_spare()
                .filter(|&other| other != column && of(other).may_be_ids() && !of(other).is_small_scale())
                .count()
        };
        let are_days = |column| of(column).numbers.iter().all(|&number| time::from_digits(number as i64).is_some());
        // Where an id would be, numbers of that size are times only if they hardly repeat or spell days, and the ids are elsewhere.
        let is_early_epoch =
            |column| of(column).has_epochs() && (of(column).is_unique() || are_days(column)) && other_ids(column) >= 2;
        let ids_end = 2 + usize::from(self.first(|column| column < 2 && of(column).has_event_names()).is_some());
        (self.first(|column| of(column).has_dates()))
            .or_else(|| self.first(|column| column == 3 && of(column).has_epochs()))
            .or_else(|| self.first(|column| column >= ids_end && of(column).has_epochs()))
            .or_else(|| self.first(is_early_epoch))
    }

    /// Whether a column has a few words, such as event types in another language, and a later one has the items.
    fn is_label_before_ids(&self, column: usize) -> bool {
        let words = &self.sample.of(column).values;
        let has_ids = |later| {
            let profile = self.sample.of(later);
            profile.may_be_ids()
                && profile.has_repeats()
                && !starts_small(profile)
                && profile.values.len() > 3 * words.len()
        };
        self.sample.of(column).rows() >= LEAST_ROWS
            && words.len() <= MOST_LABELS
            && !words.iter().any(|word| word.contains(|letter: char| letter.is_ascii_digit()))
            && self.first(|later| later > column && has_ids(later)).is_some()
    }

    /// A spreadsheet's days, as they are saved from cells that have lost their format.
    fn has_serial_days(&self, column: usize) -> bool {
        let profile = self.sample.of(column);
        let is_of_item = self.found[ITEM].is_some_and(|item| profile.is_fixed_by(self.sample.of(item)));
        profile.has_numbers() && profile.numbers.iter().all(|day| RECENT_SERIAL_DAYS.contains(day)) && !is_of_item
    }

    /// In the usual order the third column is the value, unless it plainly is not. In any other it has to look like one.
    fn may_be_value(&self, column: usize, is_usual: bool) -> bool {
        let Some(item) = self.found[ITEM] else { return false };
        let profile = self.sample.of(column);
        let is_of_item = profile.is_fixed_by(self.sample.of(item));
        let zeros = profile.numbers.iter().filter(|&&number| number == 0.0).count();
        match () {
            _ if !profile.has_numbers() || profile.has_epochs() => false,
            _ if is_usual && column == 2 => !is_of_item || profile.is_small_scale(),
            _ if is_usual && self.found[TIME] != Some(2) => false,
            _ => column > item && starts_small(profile) && !is_of_item && 2 * zeros < profile.numbers.len(),
        }
    }
}

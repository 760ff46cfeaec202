//! Roles that no name gave, by what the spare columns of a table with a header hold.

use alsike_tables::names;

use super::suggestions::ID_ENDINGS;
use super::values::{FLAGS, SCORES};
use super::{EVENT, Finder, ITEM, ORDER, ROLE_NAMES, TIME, USER, VALUE};
use crate::profile::LEAST_ROWS;

/// Columns with such endings may have the words of events, and still not say what a row is.
const NO_EVENTS: &str = "status state stage page pagetype source medium reason method category";
/// Columns with such endings hold dates that are no event's.
const NO_TIMES: &str =
    "birth birthday birthdate dob released releasedate signupdate expiry expires updatedat cancelledat";

impl Finder<'_> {
    pub(super) fn find_by_content(&mut self) {
        if self.found[USER].is_some() && self.lacks(ITEM) {
            let only = self.only(|column| self.may_be(ITEM, column));
            self.take(ITEM, only.filter(|&column| names::ends_in(self.name(column), "id")), "is the only other id");
        }
        // One unknown word, such as `interaction`, tells no events apart.
        let says_nothing = |column| {
            let profile = self.sample.of(column);
            profile.rows() > 0 && profile.values.len() <= 3 && !profile.has_event_names()
        };
        if self.is_open[EVENT] && self.found[EVENT].is_none_or(says_nothing) {
            let types = self.only(|column| self.holds_types(column));
            self.take(EVENT, types, "holds event types");
        }
        if self.lacks(TIME) && self.found[ORDER].is_none() {
            self.take(TIME, self.only(|column| self.holds_times(column)), "holds the only times");
        }
        // Every row may be called an impression, with the clicks in another column.
        let is_flag = |column| names::is_among(self.name(column), FLAGS) && self.sample.of(column).is_flag();
        let first_flag = self.near_spare().find(|&column| is_flag(column));
        let has_one_type = self.found[EVENT].is_some_and(|column| self.sample.of(column).values.len() == 1);
        let tells_apart = first_flag.is_some_and(|column| self.sample.of(column).values.len() > 1);
        if self.lacks(VALUE) && self.is_open[EVENT] && has_one_type && tells_apart {
            self.found[EVENT] = None;
        }
        if self.lacks(VALUE) && self.found[EVENT].is_none() {
            let ratings = self.only(|column| self.holds_scores(column));
            self.take(VALUE, ratings.or(first_flag), "says how each row went");
        }
    }

    fn take(&mut self, role: usize, column: Option<usize>, reason: &str) {
        let Some(column) = column else { return };
        self.found[role] = Some(column);
        self.notes.push(format!("{} {reason}, so it is the {} column", self.name(column), ROLE_NAMES[role]));
    }

    /// The spare columns that are not nested, or lie in the same array as the item.
    fn near_spare(&self) -> impl Iterator<Item = usize> {
        let array = self.found[ITEM].and_then(|item| self.table.path(item)?.array());
        self.spare()
            .filter(move |&column| self.table.path(column).is_none_or(|path| array.is_some() && path.array() == array))
    }

    /// The one spare column that `fits`, if there is just one.
    pub(super) fn only(&self, fits: impl Fn(usize) -> bool) -> Option<usize> {
        let mut fitting = self.near_spare().filter(|&column| fits(column));
        fitting.next().filter(|_| fitting.next().is_none())
    }

    /// Whether a column describes the user or the item, and not the event.
    fn is_property(&self, column: usize) -> bool {
        let mut ids = [USER, ITEM].into_iter().filter_map(|role| self.found[role]);
        ids.any(|id| self.sample.of(column).is_fixed_by(self.sample.of(id)))
    }

    fn holds_types(&self, column: usize) -> bool {
        let profile = self.sample.of(column);
        !names::ends_in(self.name(column), NO_EVENTS)
            && profile.values.len() > 1
            && profile.has_event_names()
            && (profile.is_full() || self.found[EVENT].is_some())
            && self.found[ITEM].is_none_or(|item| !profile.is_fixed_by(self.sample.of(item)))
    }

    pub(super) fn holds_times(&self, column: usize) -> bool {
        let name = self.name(column);
        let profile = self.sample.of(column);
        let is_named = names::ends_in(name, "time timestamp date ts at ms");
        let may_be_ids = !profile.is_unique() || profile.rows() < LEAST_ROWS || names::ends_in(name, ID_ENDINGS);
        let has_times = profile.has_dates() || profile.has_epochs() && (is_named || !may_be_ids);
        has_times && profile.is_full() && !names::ends_in(name, NO_TIMES) && !self.is_property(column)
    }

    fn holds_scores(&self, column: usize) -> bool {
        let name = self.name(column);
        let is_named = names::is_among(name, SCORES) || names::ends_in(name, "rating stars reviewscore");
        let is_average = ["av", "mean"].iter().any(|start| names::normalized(name).starts_with(start));
        let profile = self.sample.of(column);
        let is_of_item = self.found[ITEM].is_some_and(|item| profile.is_fixed_by(self.sample.of(item)));
        // A label may well be the same for all who had an item.
        is_named
            && !is_average
            && profile.is_small_scale()
            && profile.is_full()
            && (!is_of_item || names::is_among(name, SCORES))
    }
}

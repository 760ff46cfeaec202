//! The flags that errors suggest. A column is named only if its content fits and it has no rival.

use alsike_engine::weighting::ValueKind;
use alsike_tables::error::{Error, Result};
use alsike_tables::names;
use alsike_tables::shell::flag;
use alsike_tables::table::RowPer;

use super::by_name::OTHER_NAMES;
use super::{BASKET, Finder, ITEM, ROLE_NAMES, TIME, USER, USUAL_NAMES, VALUE};
use crate::profile::LEAST_ROWS;

/// Endings of the names of columns that are neither the user nor the item, whatever they hold.
const NO_IDS: &str = "price amount total cost revenue tax discount currency quantity qty count country city region \
                      status type category brand date time timestamp index rank pos position comment text description rating";
/// The same before `id`.
const OTHER_THINGS: &str =
    "category store shop order transaction session event review campaign brand seller vendor row";
pub(super) const ID_ENDINGS: &str = "id code sku no nr number key ref isbn ean upc";
/// An index, two ids, a value and a time. Among more columns, small numbers could be anything.
const MOST_PLAIN_COLUMNS: usize = 5;
/// An error lists this many columns, and as many nested ones.
const MOST_LISTED: usize = 40;

/// What else the columns could have been, for when the log turns out to be nonsense. Each is flags to pass.
#[derive(Clone, Debug, Default)]
pub struct Alternatives {
    pub user: Option<String>,
    pub item: Option<String>,
    pub time: Option<String>,
    /// Columns that are named for the role and have no blanks.
    pub full_user: Option<String>,
    pub full_item: Option<String>,
    /// What the values were taken for before their range was known.
    pub values: Option<ValueKind>,
}

impl Finder<'_> {
    /// The columns, for an error.
    pub(super) fn listed(&self) -> String {
        let list = |names: &[String]| {
            names
                .iter()
                .take(MOST_LISTED)
                .map(|name| name.chars().take(60).collect())
                .collect::<Vec<String>>()
                .join(", ")
        };
        match self.table.names.split_at(self.table.flat_columns()) {
            (flat, []) => format!("found: {}", list(flat)),
            (flat, nested) => format!("found: {}; nested: {}", list(flat), list(nested)),
        }
    }

    fn flag_for(&self, role: usize, column: usize) -> String {
        let number = (column + 1).to_string();
        flag(&format!("{}-column", ROLE_NAMES[role]), if self.table.has_header { self.name(column) } else { &number })
    }

    /// Whether a column could be the user or the item.
    pub(super) fn may_be(&self, role: usize, column: usize) -> bool {
        let name = self.name(column);
        let profile = self.sample.of(column);
        let thing = names::normalized(name);
        let is_other = thing.strip_suffix("id").is_some_and(|thing| names::ends_in(thing, OTHER_THINGS));
        let is_once_each = profile.rows() >= LEAST_ROWS && !profile.has_repeats();
        let is_nameless = self.table.has_header && name.starts_with("column_");
        // In an array of keys and values, one path holds the values of every key.
        let is_entry =
            self.table.path(column).is_some_and(|path| path.keys.iter().any(|key| key == "key" || key == "value"));
        let is_of_other_role = self.is_named_for(USER + ITEM - role, column);
        !(names::ends_in(name, NO_IDS)
            || is_other
            || is_entry
            || is_nameless
            || is_of_other_role
            || role == USER && is_once_each)
            && profile.may_be_ids()
            && (!profile.is_small_scale() || profile.rows() < LEAST_ROWS || names::ends_in(name, ID_ENDINGS))
            && !(profile.has_epochs() && profile.is_unique())
    }

    fn is_named_for(&self, role: usize, column: usize) -> bool {
        [USUAL_NAMES[role], OTHER_NAMES[role]].concat().iter().any(|tier| names::is_among(self.name(column), tier))
    }

    /// The columns that are named for the role and have no blanks, the likeliest first.
    fn full_ones(&self, role: usize) -> impl Iterator<Item = usize> {
        let columns = &self.table.names[..self.table.flat_columns()];
        let mut tiers = [USUAL_NAMES[role], OTHER_NAMES[role]].concat();
        // A visitor's id outlasts a session's.
        tiers.sort_by_key(|tier| tier.starts_with("session"));
        let named = tiers.into_iter().flat_map(move |tier| names::matching(columns, &[tier]));
        named.filter(move |&column| Some(column) != self.found[role] && self.sample.of(column).is_full())
    }

    fn likeliest(&self, role: usize) -> Option<usize> {
        let fitting: Vec<usize> = self.spare().filter(|&column| self.may_be(role, column)).collect();
        let as_ids: Vec<usize> =
            fitting.iter().copied().filter(|&it| names::ends_in(self.name(it), ID_ENDINGS)).collect();
        let named = self.full_ones(role).find(|&column| role == ITEM || self.sample.of(column).has_repeats());
        named.or(match (&fitting[..], &as_ids[..]) {
            (&[only], _) | (_, &[only]) => Some(only),
            _ => None,
        })
    }

    pub(super) fn missing_ids(&self) -> Error {
        let listed = self.listed();
        let fitting: Vec<usize> = self.spare().filter(|&column| self.may_be(ITEM, column)).collect();
        let (roles, advice) = match (self.found[USER], self.found[ITEM], &fitting[..]) {
            (None, None, &[user, item]) => {
                // Without its values, a log of ratings would be read as likes.
                let value =
                    self.only(|column| ![user, item].contains(&column) && self.sample.of(column).is_small_scale());
                let value = value.filter(|_| self.lacks(VALUE) && self.table.names.len() <= MOST_PLAIN_COLUMNS);
                let roles = [(USER, user), (ITEM, item)].into_iter().chain(value.map(|column| (VALUE, column)));
                let (meanings, flags): (Vec<_>, Vec<_>) = roles
                    .map(|(role, column)| {
                        (format!("{} is the {}", self.name(column), ROLE_NAMES[role]), self.flag_for(role, column))
                    })
                    .unzip();
                ("user or item", format!("if {}, pass {}", meanings.join(" and "), flags.join(" ")))
            }
            (user, ..) if self.spare().next().is_none() || self.table.names.len() < 2 => {
                (ROLE_NAMES[usize::from(user.is_some())], "events need a user and an item in each row".into())
            }
            (None, None, _) => ("user or item", "name them with --user-column and --item-column".into()),
            (user, ..) => {
                let role = if user.is_some() { ITEM } else { USER };
                let basket = self.found[BASKET].filter(|_| role == USER && fitting.is_empty());
                let advice = match (self.likeliest(role), basket) {
                    (Some(column), _) => format!("pass {}", self.flag_for(role, column)),
                    (_, Some(basket)) => format!("for each basket to be a user, pass {}", self.flag_for(role, basket)),
                    _ => format!("name it with --{}-column", ROLE_NAMES[role]),
                };
                (ROLE_NAMES[role], advice)
            }
        };
        self.fail(format!("has no {roles} column ({listed}); {advice}"))
    }

    pub(super) fn refuse_item_lists(&self) -> Result<()> {
        let Some(row_per) = self.table.row_per().filter(|_| self.is_open[USER] || self.is_open[ITEM]) else {
            return Ok(());
        };
        let line = match row_per {
            RowPer::User => "one user and then all their items",
            RowPer::Basket => "the items of one basket",
            RowPer::CountedBasket => "a count and then the items of one user or basket",
        };
        Err(self.fail(format!(
            "has no header, and rows of many lengths or many ids, as if each line were {line}; pass --row-per {}",
            row_per.name()
        )))
    }

    pub(super) fn alternatives(&self) -> Alternatives {
        let flag_for = |role, column: Option<usize>| column.map(|column| self.flag_for(role, column));
        Alternatives {
            user: self.shifted_ids().or_else(|| flag_for(USER, self.likeliest(USER).filter(|_| self.table.has_header))),
            item: flag_for(ITEM, self.likeliest(ITEM)),
            time: flag_for(TIME, self.only(|column| self.holds_times(column))),
            full_user: flag_for(USER, self.full_ones(USER).next()),
            full_item: flag_for(ITEM, self.full_ones(ITEM).next()),
            values: None,
        }
    }

    /// With no header, a first column of row numbers moves the ids along by one.
    fn shifted_ids(&self) -> Option<String> {
        let user = self.found[ITEM].filter(|&column| !self.table.has_header && self.may_be(USER, column))?;
        let item = Some(user + 1).filter(|&column| column < self.table.own_columns() && self.may_be(ITEM, column))?;
        let is_value = self.found[VALUE] == Some(item) && self.sample.of(item).is_small_scale();
        (!is_value).then(|| [self.flag_for(USER, user), self.flag_for(ITEM, item)].join(" "))
    }
}

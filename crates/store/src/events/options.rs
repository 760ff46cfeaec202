//! What the user says about how to read an event log.

use alsike_engine::filter::Filter;
use alsike_engine::weighting::{RatingScale, ValueKind};
use alsike_tables::table::{Encoding, NestedPath, RowPer, TextOptions};
use alsike_tables::time::DateOrder;
use serde::{Deserialize, Serialize};

/// In place of a column's name: there is no such column.
pub(super) const NONE: &str = "none";

/// The column of each role.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ColumnNames {
    pub user: Option<String>,
    pub item: Option<String>,
    pub value: Option<String>,
    pub time: Option<String>,
    pub event: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub event_id: Option<String>,
    /// Marks the rows that `state export` wrote.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub live: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub order: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub basket: Option<String>,
}

pub(super) const ROLE_NAMES: [&str; 9] =
    ["user", "item", "value", "time", "event", "event-id", "live", "order", "basket"];

impl ColumnNames {
    /// Each role with its column, in the order of a file with no header.
    pub fn by_role(&self) -> [(&'static str, Option<&str>); ROLE_NAMES.len()] {
        let Self { user, item, value, time, event, event_id, live, order, basket } = self;
        let names = [user, item, value, time, event, event_id, live, order, basket];
        std::array::from_fn(|role| (ROLE_NAMES[role], names[role].as_deref()))
    }

    pub(super) fn from_roles(name: impl FnMut(usize) -> Option<String>) -> Self {
        let [user, item, value, time, event, event_id, live, order, basket] = std::array::from_fn(name);
        Self { user, item, value, time, event, event_id, live, order, basket }
    }

    /// These names, and those of `other` for the roles that have none.
    pub fn or(&self, other: &Self) -> Self {
        Self::from_roles(|role| self.by_role()[role].1.or(other.by_role()[role].1).map(String::from))
    }

    /// With no role left open to be found.
    pub fn settled(&self) -> Self {
        self.or(&Self::from_roles(|_| Some(NONE.into())))
    }
}

/// What a version records of the options that its input was read with, for the next training to reuse.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ReadFlags {
    /// By name, or by number from 1. `none` says that there is no such column.
    pub columns: ColumnNames,
    /// Otherwise the value column's name and content decide.
    pub values: Option<ValueKind>,
    pub rating_scale: Option<RatingScale>,
    pub date_order: Option<DateOrder>,
    pub catalog_id_column: Option<String>,
    /// Columns of the catalogue to leave out.
    #[serde(default)]
    pub catalog_ignore: Vec<String>,
    /// The value that stands for "taken but not rated". It needs `rating_scale`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unrated: Option<f32>,
    /// Of the events and the catalogue.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub encoding: Option<Encoding>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub row_per: Option<RowPer>,
    /// Whether to take a log that looks misread.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub skip_checks: bool,
}

impl ReadFlags {
    /// These flags, and the `earlier` ones that they neither repeat nor contradict.
    pub fn or(&self, earlier: &Self) -> Self {
        let reads_values_anew = self.values.is_some() || self.columns.value.is_some();
        let of_values = if reads_values_anew { self } else { earlier };
        Self {
            columns: self.columns.or(&earlier.columns),
            values: of_values.values,
            rating_scale: self.rating_scale.or(of_values.rating_scale),
            date_order: self.date_order.or(earlier.date_order),
            catalog_id_column: self.catalog_id_column.clone().or(earlier.catalog_id_column.clone()),
            catalog_ignore: if self.catalog_ignore.is_empty() { earlier } else { self }.catalog_ignore.clone(),
            unrated: self.unrated.or(of_values.unrated),
            encoding: self.encoding.or(earlier.encoding),
            row_per: self.row_per.or(earlier.row_per),
            skip_checks: self.skip_checks || earlier.skip_checks,
        }
    }

    pub(super) fn text_options(&self) -> TextOptions {
        TextOptions { encoding: self.encoding, row_per: self.row_per }
    }
}

/// What was judged of a log by its content, besides its columns.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Judgement {
    /// Those of the nested columns that have a role.
    pub paths: Vec<NestedPath>,
    /// `None` for an export of the live state, whose values are whatever those of the other files are.
    pub values: Option<ValueKind>,
    /// Whether a row with a blank value counts 1. If not, it is skipped.
    pub counts_blanks: bool,
}

#[derive(Default)]
pub struct ReadOptions {
    pub flags: ReadFlags,
    /// The columns of `flags` that were named for this very run. A file may lack one that was only reused.
    pub required: ColumnNames,
    pub condition: Option<Filter>,
    /// Whether the scale of ratings will decide what is a like.
    pub scale_matters: bool,
    /// Whether ratings will be predicted, so that a row that is not rated has no use.
    pub predicts_ratings: bool,
    /// Whether the log is to be learned from, and so is refused if it looks misread.
    pub is_checked: bool,
    /// For a part of a log, which is to be read as the rest is, whatever it holds itself.
    pub judgement: Option<Judgement>,
}

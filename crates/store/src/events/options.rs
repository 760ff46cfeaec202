//! What the user says about how to read an event log.

use alsike_engine::filter::Filter;
use alsike_engine::weighting::{RatingScale, ValueKind};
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
    /// Otherwise the value column's name decides.
    pub values: Option<ValueKind>,
    pub rating_scale: Option<RatingScale>,
    pub date_order: Option<DateOrder>,
    pub catalog_id_column: Option<String>,
    /// Columns of the catalogue to leave out.
    #[serde(default)]
    pub catalog_ignore: Vec<String>,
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
        }
    }
}

#[derive(Default)]
pub struct ReadOptions {
    pub flags: ReadFlags,
    /// The columns of `flags` that were named for this very run. A file may lack one that was only reused.
    pub required: ColumnNames,
    pub condition: Option<Filter>,
    /// Whether the scale of ratings will decide what is a like.
    pub scale_matters: bool,
}

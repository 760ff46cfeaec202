//! What a scenario has earned, day by day.

use std::collections::BTreeMap;

use alsike_engine::time::DAY;
use alsike_state::shown::Counts;
use alsike_tables::time;
use serde::Serialize;
use utoipa::ToSchema;

use super::Results;
use crate::error::Result;
use crate::storefront::Refusal;

#[derive(Serialize, ToSchema)]
pub struct Figures {
    /// Lists shown.
    pub lists: i64,
    pub clicks: i64,
    pub purchases: i64,
    /// Of those purchases, less refunds.
    pub revenue: f64,
    /// Lists that were shown while there was no room to record them.
    pub lost_lists: i64,
}

#[derive(Serialize, ToSchema)]
pub struct Day {
    /// In UTC. An event counts on the day of the list that led to it.
    #[schema(example = "2026-03-04")]
    pub day: String,
    #[serde(flatten)]
    #[schema(inline)]
    pub figures: Figures,
}

#[derive(Serialize, ToSchema)]
pub struct ScenarioReport {
    pub scenario: String,
    /// Over all days.
    #[serde(flatten)]
    #[schema(inline)]
    pub total: Figures,
    /// The earliest first.
    pub days: Vec<Day>,
    /// Servers that stopped without warning in those days. Each may have lost its last second of lists.
    pub crashes: i64,
}

impl From<Counts> for Figures {
    fn from(Counts { lists, lost, clicks, purchases, revenue }: Counts) -> Self {
        Self { lists, clicks, purchases, revenue, lost_lists: lost }
    }
}

impl Results {
    /// Also for a scenario that has been deleted, if it was ever shown.
    pub fn scenario_report(&mut self, name: &str) -> Result<ScenarioReport> {
        let is_saved = self.catch_up()?.scenarios.contains_key(name);
        let mut total = Counts::default();
        let mut days = BTreeMap::<i64, Counts>::new();
        // No saved name has a control character, and PostgreSQL takes no NUL.
        for (slot, counts) in self.log.results(&name.replace('\0', " "))? {
            total += counts;
            *days.entry(slot.day).or_default() += counts;
        }
        if !is_saved && days.is_empty() {
            return Err(Refusal::no_scenario(name).into());
        }
        let crashes = days.keys().next().map(|first| self.log.crashes(first * DAY)).transpose()?.unwrap_or(0);
        let day =
            |(day, counts): (i64, Counts)| Day { day: time::format(day * DAY)[..10].into(), figures: counts.into() };
        Ok(ScenarioReport {
            scenario: name.into(),
            total: total.into(),
            days: days.into_iter().map(day).collect(),
            crashes,
        })
    }
}

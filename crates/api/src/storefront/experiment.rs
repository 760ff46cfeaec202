//! What an experiment compares, and which variant each user gets.

use alsike_engine::time::Millis;
use alsike_state::Arm;
use alsike_tables::time;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json};
use utoipa::ToSchema;

use super::edit::check_name;
use super::needs::Needs;
use super::scenario::Scenario;
use crate::live::Served;
use crate::requests::Invalid;

const MAX_VARIANTS: usize = 10;
/// A smaller arm would take too long to say anything.
const LEAST_SHARE: f64 = 0.001;

/// The measure that names the winner.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Goal {
    RevenuePerUser,
    Conversion,
    ClickRate,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ExperimentRequest {
    pub scenario: String,
    /// The first is the control. Each has a `name`, perhaps a `share` of the users, and any keys of a scenario, which
    /// replace the scenario's own.
    #[schema(value_type = Vec<Object>, min_items = 2, max_items = 10)]
    pub variants: Vec<Map<String, Json>>,
    /// The default is `revenue_per_user` if any purchase has a `revenue`, and otherwise `conversion`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub goal: Option<Goal>,
    /// A note for people, which the report repeats.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
}

/// An experiment as it is stored.
#[derive(Clone, Serialize, Deserialize)]
pub struct Experiment {
    pub request: ExperimentRequest,
    /// No two have the same, so it also tells this one from an earlier one of its name.
    pub started: Millis,
    pub ended: Option<Millis>,
    /// The variant that became the scenario.
    pub promoted: Option<String>,
    /// The report at its end.
    pub report: Option<Json>,
}

/// An experiment as it is shown.
#[derive(Serialize, ToSchema)]
pub struct ExperimentReply<'a> {
    pub name: &'a str,
    #[serde(flatten)]
    #[schema(inline)]
    request: &'a ExperimentRequest,
    /// `running` or `ended`.
    pub status: &'static str,
    pub started: String,
    ended: Option<String>,
    /// The variant that became the scenario.
    promoted: Option<&'a str>,
}

impl Experiment {
    pub fn reply<'a>(&'a self, name: &'a str) -> ExperimentReply<'a> {
        ExperimentReply {
            name,
            request: &self.request,
            status: if self.ended.is_some() { "ended" } else { "running" },
            started: time::format(self.started),
            ended: self.ended.map(time::format),
            promoted: self.promoted.as_deref(),
        }
    }
}

impl ExperimentRequest {
    pub fn names(&self) -> Result<Vec<&str>, Invalid> {
        if !(2..=MAX_VARIANTS).contains(&self.variants.len()) {
            return Err(Invalid::at("variants", format!("must be 2 to {MAX_VARIANTS}")));
        }
        let mut names = Vec::new();
        for (at, variant) in self.variants.iter().enumerate() {
            let place = format!("variants[{at}].name");
            let name = variant.get("name").and_then(Json::as_str).ok_or_else(|| Invalid::at(&place, "must be text"))?;
            check_name(&place, name)?;
            if names.contains(&name) {
                return Err(Invalid::at(place, "is that of an earlier variant"));
            }
            names.push(name);
        }
        Ok(names)
    }

    /// They add up to 1. Variants with no `share` divide what the others leave.
    pub fn shares(&self) -> Result<Vec<f64>, Invalid> {
        let share = |(at, variant): (usize, &Map<String, Json>)| match variant.get("share") {
            None | Some(Json::Null) => Ok(None),
            Some(share) => match share.as_f64() {
                Some(share) if share > 0.0 => Ok(Some(share)),
                _ => Err(Invalid::at(format!("variants[{at}].share"), "must be a number above 0")),
            },
        };
        let given = self.variants.iter().enumerate().map(share).collect::<Result<Vec<_>, _>>()?;
        let sum: f64 = given.iter().flatten().sum();
        let open = given.iter().filter(|share| share.is_none()).count() as f64;
        let total = if open > 0.0 { 1.0 } else { sum };
        let shares = Vec::from_iter(given.iter().map(|share| share.unwrap_or((1.0 - sum) / open) / total));
        match shares.iter().all(|&share| share >= LEAST_SHARE) {
            true => Ok(shares),
            false => Err(Invalid::at(
                "variants",
                "each needs at least 0.1% of the users; unless all have a `share`, those given must add up to less than 1",
            )),
        }
    }

    /// What a variant makes of the scenario.
    pub(super) fn variant(&self, at: usize, scenario: &Scenario) -> Result<Scenario, Invalid> {
        let mut overrides = self.variants[at].clone();
        overrides.retain(|key, _| key != "name" && key != "share");
        scenario.overridden(&overrides).map_err(|invalid| invalid.within(&format!("variants[{at}]")))
    }
}

/// A user's place in an experiment, evenly spread over all numbers: the first 8 bytes of the SHA-256 of
/// `{started}:{user}`, big-endian.
pub fn draw(started: Millis, user: &str) -> u64 {
    let digest = ring::digest::digest(&ring::digest::SHA256, format!("{started}:{user}").as_bytes());
    u64::from_be_bytes(*digest.as_ref().first_chunk().expect("32 bytes"))
}

pub struct Variant {
    pub name: String,
    pub scenario: Scenario,
    /// Draws up to this one that no earlier variant takes are its own.
    last_draw: u64,
}

/// An experiment that is under way.
pub struct Running {
    pub name: String,
    /// The time of its start.
    pub id: Millis,
    pub variants: Vec<Variant>,
    /// Of all variants together.
    pub(super) needs: Needs,
}

impl Running {
    pub(super) fn new(name: &str, experiment: &Experiment, scenario: &Scenario) -> Result<Self, Invalid> {
        let request = &experiment.request;
        let mut variants = Vec::new();
        let mut taken = 0.0;
        for (at, (name, share)) in request.names()?.into_iter().zip(request.shares()?).enumerate() {
            taken += share;
            let last_draw = (taken * u64::MAX as f64) as u64;
            variants.push(Variant { name: name.into(), scenario: request.variant(at, scenario)?, last_draw });
        }
        Ok(Self { name: name.into(), id: experiment.started, variants, needs: Needs::default() })
    }

    /// `user` is spelled as `served` spells it.
    pub fn arm_of(&self, served: &Served, user: &str) -> Arm {
        let draw = draw(self.id, user);
        let last = self.variants.len() - 1;
        let drawn = || self.variants.iter().position(|variant| draw <= variant.last_draw);
        Arm { experiment: self.id, variant: served.kept_variant(draw).or_else(drawn).unwrap_or(last).min(last) }
    }
}

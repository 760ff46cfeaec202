//! The two steps of training: choose the settings, then fit.

use alsike_engine::events::EventLog;
use alsike_engine::model::Model;
use alsike_engine::settings::Settings;

use crate::als::Als;
use crate::assemble::TrainingSet;
use crate::choices::Choices;
use crate::error::Error;
use crate::progress::{Observer, Progress};
use crate::rank;
use crate::sample::{Sample, Size, without_enormous_users};
use crate::tune::{self, Plan, Tuning};

/// Keeps what `choices` fix, and searches for the rest on a held-out part of `log`. Reused settings are only measured.
///
/// `log` need only hold the users that `whole` [samples](Size::samples), and all event types.
pub fn plan(log: &EventLog, whole: Size, choices: &Choices, observer: Observer) -> Result<Plan, Error> {
    if choices.is_plain() {
        return Ok(Plan { settings: choices.starting_point(log, whole)?, tuning: Tuning::NotAsked, order: None });
    }
    let (log, whole) = without_enormous_users(log, whole);
    let mut plan = tune::search(&log, whole, choices, choices.starting_point(&log, whole)?, observer)?;
    if !plan.settings.objective.explicit && !log.columns.times.is_empty() {
        observer(Progress::Order);
        let sample = Sample::of(&log, whole, plan.settings.seed);
        let objective = plan.settings.objective;
        plan.settings.objective.reg /= sample.reg_correction(whole, &objective);
        plan.order = rank::learn(&sample.log, &mut plan.settings)?;
        plan.settings.objective = objective;
    }
    Ok(plan)
}

/// Trains on all of `log`, in its memory.
pub fn fit(log: EventLog, settings: &Settings, observer: Observer) -> Result<Model, Error> {
    let data = TrainingSet::new(log, settings);
    let (calibration, problem) = data.problem(settings)?;
    let factors = Als::new(problem, settings).fit(settings.iterations, observer)?;
    data.whole_model(settings, calibration, factors, observer)
}

//! Fits, tunes and evaluates models. Nothing here opens a file or prints.

pub mod als;
pub mod assemble;
mod basis;
mod choices;
pub mod content;
pub mod evaluate;
pub mod metrics;
mod prior;
pub mod split;
mod tune;

use alsike_engine::events::EventLog;
use alsike_engine::model::Model;
use alsike_engine::settings::{SettingError, Settings};

pub use choices::Choices;
pub use tune::{K as TUNED_K, Size, Tuning};

use assemble::Data;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Setting(#[from] SettingError),
    #[error("the factors did not stay finite; raise --reg, or lower --alpha or the values")]
    Diverged,
    #[error(
        "no event is a like: every pair adds up to zero or less, or is rated under the middle of its scale; check --value-column and --rating-scale"
    )]
    NoLikes,
    #[error("--event-weight names `{name}`, but {}", match known.is_empty() {
        true => "the events have no types; see --event-column".into(),
        false => format!("the event types are {}", known.join(", ")),
    })]
    UnknownEventType { name: String, known: Vec<String> },
    #[error("--params cannot reuse the settings of a model that was imported without --implicit-prefs and --reg")]
    NoObjective,
    #[error("nothing can be evaluated: {reason}")]
    NothingHeldOut { reason: &'static str },
}

#[derive(Clone, Copy, Debug)]
pub enum Progress<'a> {
    /// The tuner is about to try another value of `setting`. `best` is its score so far.
    Trial {
        number: usize,
        setting: &'a str,
        best: Option<f64>,
    },
    Iteration {
        done: usize,
        total: usize,
    },
    Neighbours,
    Content,
}

pub type Observer<'a> = &'a (dyn Fn(Progress) + Sync);

/// The settings to train with, and where they came from.
pub struct Plan {
    pub settings: Settings,
    pub tuning: Tuning,
}

/// Keeps what `choices` fix, and searches for the rest on a held-out part of `log`. Reused settings are only measured.
///
/// `log` need only hold the users that `whole` [samples](Size::samples), and all event types.
pub fn plan(log: &EventLog, whole: Size, choices: &Choices, observer: Observer) -> Result<Plan, Error> {
    if choices.is_plain() {
        return Ok(Plan { settings: choices.starting_point(log, whole)?, tuning: Tuning::NotAsked });
    }
    let (log, whole) = tune::without_enormous_users(log, whole);
    tune::search(&log, whole, choices, choices.starting_point(&log, whole)?, observer)
}

/// Trains on all of `log`, in its memory.
pub fn fit(log: EventLog, settings: &Settings, observer: Observer) -> Result<Model, Error> {
    let data = Data::new(log, settings);
    let (calibration, problem) = data.problem(settings)?;
    let factors = als::Als::new(problem, settings).fit(settings.iterations, observer)?;
    Ok(data.whole_model(settings, calibration, factors, observer))
}

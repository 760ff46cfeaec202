//! Says on standard error what a training is doing.

use std::sync::{Mutex, PoisonError};

use alsike_api::Deployment;
use alsike_api::train::{Observer, Progress};
use alsike_store::models::Manifest;
use alsike_trainer::TUNED_K;

use crate::progress::Meter;
use crate::summary;

pub struct Narrator<'a> {
    deployment: &'a Deployment,
    /// Of the step that is running.
    meter: Mutex<Option<Meter>>,
}

impl Narrator<'_> {
    pub fn of<T>(deployment: &Deployment, work: impl FnOnce(Observer) -> T) -> T {
        let narrator = Narrator { deployment, meter: Mutex::default() };
        work(&|progress| narrator.tell(progress))
    }

    /// Also says that the version is in service.
    pub fn of_training<E>(
        deployment: &Deployment,
        train: impl FnOnce(Observer) -> Result<Manifest, E>,
    ) -> Result<Manifest, E> {
        Self::of(deployment, train)
            .inspect(|manifest| eprint!("{}", summary::in_service(&manifest.version, deployment)))
    }

    fn tell(&self, progress: Progress) {
        let mut meter = self.meter.lock().unwrap_or_else(PoisonError::into_inner);
        match progress {
            Progress::Reading { bytes, total } => *meter = Some(Meter::following("Reading", bytes.clone(), total)),
            Progress::Trainer(progress) => meter.get_or_insert_with(Meter::new).observe(progress),
            _ => {
                *meter = None;
                eprint!("{}", text(progress, self.deployment));
            }
        }
    }
}

/// The lines about a step that has ended. One that is running has none.
pub fn text(progress: Progress, deployment: &Deployment) -> String {
    match progress {
        Progress::Reading { .. } | Progress::Trainer(_) => String::new(),
        Progress::Read { survey, choices } => {
            summary::survey(survey, choices) + &summary::absorption(&survey.absorption, &deployment.state_location)
        }
        Progress::ReadCatalog { listing, items } => summary::catalog(listing, items),
        Progress::Tuned { plan, choices, seconds } => {
            summary::tuning(&plan.tuning, choices.params.is_some(), seconds)
                + &summary::order(plan.order.as_ref())
                + &summary::settings(&plan.settings)
        }
        Progress::TunedContent { cold, seconds } => {
            let table = cold.map(|cold| summary::cold(cold, TUNED_K, summary::is_headline)).unwrap_or_default();
            format!("Tuned the use of embeddings in {seconds:.1} s\n{table}")
        }
        Progress::Fitted { seconds } => format!("Fitted in {seconds:.1} s\n"),
        Progress::Assembled(model) => summary::imported(model) + &summary::together(model) + &summary::content(model),
    }
}

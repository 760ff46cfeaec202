//! Measures the lists of a model on events that it did not see.

use std::path::PathBuf;

use alsike_engine::model::Model;
use alsike_tables::table::sources;
use alsike_trainer::Size;
pub use alsike_trainer::evaluate::Report;
use alsike_trainer::evaluate::{DataOrigin, cold_quality, report};
use alsike_trainer::metrics::{Items, Truth, TruthOptions};
use alsike_trainer::next_step::next_step;
pub use alsike_trainer::split::Method;
use alsike_trainer::split::{Split, SplitOptions};

use crate::deployment::Deployment;
use crate::error::{Error, Result};
use crate::train::{Amendments, Job, Observer, Recipe};

#[derive(Clone)]
pub struct EvaluateOptions {
    pub recipe: Recipe,
    /// Held-out events. Otherwise a part of the recipe's is held out.
    pub test: Option<PathBuf>,
    /// Which part: by default the latest, if there are times.
    pub split: Option<Method>,
    pub test_share: f64,
    /// The length of the lists.
    pub k: usize,
    /// Counts getting an item again as a hit, and keeps seen items in the lists.
    pub repeats: bool,
}

impl EvaluateOptions {
    pub fn new(recipe: Recipe) -> Self {
        Self { recipe, test: None, split: None, test_share: 0.2, k: 20, repeats: false }
    }
}

pub struct Evaluation {
    pub report: Report,
    /// As it was trained without the held-out events.
    pub model: Model,
}

impl Deployment {
    /// Trains a model as [`train`](Self::train) would, but from the files alone, and scores it beside baselines.
    /// Nothing is saved.
    pub fn evaluate(&self, options: &EvaluateOptions, observer: Observer) -> Result<Evaluation> {
        let EvaluateOptions { test_share, k, repeats, .. } = *options;
        if !(test_share > 0.0 && test_share < 1.0) {
            return Err(Error::Conflict("--test-share must be between 0 and 1"));
        }
        let mut job = Job::new(self, &options.recipe, observer)?;
        let event_sources = job.sources()?;
        let (log, survey) = job.read_events(&event_sources, None)?;
        let data = DataOrigin {
            sources: event_sources.iter().map(|source| source.name()).collect(),
            events: survey.reading.events,
            period: survey.reading.first_time.clone().zip(survey.reading.last_time.clone()),
        };
        let Split { train, test, test_with_repeats, description } = match &options.test {
            Some(path) => {
                job.read_options.scale_matters = false;
                job.read_options.is_checked = false;
                let (test, _) = job.read_events(&sources(std::slice::from_ref(path))?, None)?;
                Split { train: log, test, test_with_repeats: None, description: "the events of the test file".into() }
            }
            None => {
                let seed = job.choices.seed.unwrap_or(0);
                let split =
                    Split::new(&{ log }, SplitOptions { method: options.split, share: test_share, seed, repeats });
                split.ok_or(Error::Conflict("the events have no times to split by; use --split random"))?
            }
        };
        let is_in_order = options.split != Some(Method::Random);
        if train.is_empty() || test.is_empty() {
            return Err(
                alsike_trainer::Error::NothingHeldOut { reason: "too few users have more than one event" }.into()
            );
        }
        let listing = job.read_catalog(&survey.reading, &train.items)?;
        let plan = job.tune(&train, Size::of(&train), listing.as_ref())?;
        let model = job.fit(train, &plan.settings, listing.as_ref(), &Amendments::default())?;

        // A test file lists what should have been recommended; our own split also holds dislikes.
        let wanted = TruthOptions { items: Items::Known, repeats, only_likes: options.test.is_none() };
        let truth = |items| Truth::new(&model, &test, TruthOptions { items, ..wanted });
        let cold = model.content.as_ref().and_then(|_| cold_quality(&model, truth(Items::Cold), k));
        let report = report(&model, plan.tuning.best_blend(), &truth(Items::Known), cold, k, description)?;
        let next =
            is_in_order.then(|| next_step(&model, test_with_repeats.as_ref().unwrap_or(&test), wanted, k)).flatten();
        Ok(Evaluation { report: Report { next, data, ..report }, model })
    }
}

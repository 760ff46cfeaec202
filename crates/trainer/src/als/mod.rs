//! Alternating least squares: items given users, then users given items.
//!
//! The loop holds the factors and never sees an event. It leaves the rows to [`Events`], here or on a cluster.

mod events;
mod half_step;
mod row_set;
mod step;

use std::sync::Arc;

use alsike_engine::matrix::{Matrix, all_finite};
use alsike_engine::model::{Factors, Side};
use alsike_engine::settings::{Objective, Settings};
use alsike_engine::solver::{Effort, Gram};
use alsike_engine::sparse::Sparse;
use alsike_engine::weighting::Calibration;
use rayon::prelude::*;

use row_set::by_item;
pub use row_set::{RowSet, place};
pub use step::{Fixed, Goal, Step};

use crate::error::Error;
use crate::prior;
use crate::progress::{Observer, Progress};
use crate::split::hash;
pub use events::{Events, Half, InMemory};
use half_step::{HalfStep, SideState};

/// Conjugate-gradient steps for each row. More gain less than another iteration does.
const STEPS: usize = 2;
/// After the first iteration each step points where the next will, so going farther saves iterations.
const RELAXATION: f32 = 1.4;
const LAST_RELAXATION: f32 = 1.25;
/// Stored users agree with users solved at request time to about this share.
const FINAL_TOLERANCE: f32 = 2e-3;

/// The values that the solver sees.
pub struct Problem {
    pub by_user: Sparse,
    pub items: usize,
    pub calibration: Calibration,
}

/// How an iteration ends.
#[derive(Clone, Copy, PartialEq)]
pub enum Finish {
    /// With a step that is good for the next iteration.
    Quick,
    /// With a plain step, good enough to judge the model by.
    Plain,
    /// With each user solved as a request would solve them.
    Exact,
}

/// For each row, how many of its events its penalty grows with.
pub fn counted(events: &Sparse, objective: &Objective) -> Vec<u32> {
    (0..events.pattern.rows()).into_par_iter().map(|row| objective.counted(events.row(row).1) as u32).collect()
}

pub struct Als<E = InMemory> {
    events: E,
    objective: Objective,
    calibration: Calibration,
    users: SideState,
    items: SideState,
    factors: Arc<Factors>,
    /// How many rated each item, if items are pulled towards a prior.
    raters: Option<Vec<u32>>,
    iterations: usize,
}

impl Als {
    pub fn new(Problem { by_user, items, calibration }: Problem, settings: &Settings) -> Self {
        let by_item = by_item(&by_user, items, &calibration.outliers);
        let counts = [&by_user, &by_item].map(|events| counted(events, &settings.objective));
        Self::over(InMemory { by_user, by_item }, counts, calibration, settings)
    }
}

impl<E: Events> Als<E> {
    /// `of_users` and `of_items` are what [`counted`] gives for each side.
    pub fn over(events: E, [of_users, of_items]: [Vec<u32>; 2], calibration: Calibration, settings: &Settings) -> Self {
        let users = of_users.len();
        let items = of_items.len();
        let width = settings.factors;
        let objective = settings.objective;
        let scale = 1.0 / (width as f32).sqrt();
        let random = |row: usize, column: usize| {
            let uniform = (hash(settings.seed, row, column) >> 40) as f32 / (1 << 24) as f32;
            scale * if objective.nonnegative { 2.0 * uniform } else { 2.0 * uniform - 1.0 }
        };
        let side =
            |factors: Matrix| Side { biases: vec![0.0; factors.rows() * usize::from(objective.explicit)], factors };
        let factors = Factors {
            users: side(Matrix::from_fn(users, width, random)),
            items: side(Matrix::zeros(items, width)),
            item_gram: Gram::diagonal(&vec![0.0; width]),
        };
        Self {
            events,
            objective,
            calibration,
            users: SideState::new(Half::Users, &of_users, items - calibration.outliers.ignored_items, settings),
            items: SideState::new(Half::Items, &of_items, users, settings),
            factors: Arc::new(factors),
            raters: (settings.item_prior && objective.explicit).then_some(of_items),
            iterations: 0,
        }
    }

    /// The factors so far. They must be dropped before the next iteration.
    pub fn factors(&self) -> Arc<Factors> {
        self.factors.clone()
    }

    pub fn into_factors(self) -> Arc<Factors> {
        self.factors
    }

    /// Runs every iteration of a model that is to be stored.
    pub fn fit(mut self, total: usize, observer: Observer) -> Result<Arc<Factors>, E::Error> {
        for done in 0..total {
            observer(Progress::Iteration { done, total });
            self.iterate(if done + 1 == total { Finish::Exact } else { Finish::Quick })?;
        }
        Ok(self.factors)
    }

    pub fn iterate(&mut self, finish: Finish) -> Result<(), E::Error> {
        let Factors { users, items, item_gram } =
            Arc::get_mut(&mut self.factors).expect("earlier factors were dropped");
        let objective = self.objective;
        let Calibration { mean_rating, outliers, .. } = self.calibration;
        let is_first = self.iterations == 0;
        let steps = |relaxation| match is_first || objective.nonnegative {
            true => Effort::Steps { steps: STEPS, relaxation: 1.0 },
            false => Effort::Steps { steps: STEPS, relaxation },
        };
        let step = |effort, prior, ignored_rows| HalfStep {
            goal: Goal { objective, mean_rating, ignored_rows, effort },
            prior,
            balance: !is_first,
        };

        let prior = match self.raters.as_ref().filter(|_| !is_first) {
            Some(raters) => Some(prior::of_items(items, users, &self.events.sum_raters(users)?, raters)?),
            None => None,
        };
        let effort = steps(if finish == Finish::Quick { RELAXATION } else { LAST_RELAXATION });
        step(effort, prior, 0).run(&self.events, (items, &self.items), (users, &mut self.users))?;
        let effort = match finish {
            Finish::Quick => steps(RELAXATION),
            Finish::Plain => steps(1.0),
            Finish::Exact => Effort::Tolerance(FINAL_TOLERANCE),
        };
        *item_gram = step(effort, None, outliers.ignored_items).run(
            &self.events,
            (users, &self.users),
            (items, &mut self.items),
        )?;
        self.iterations += 1;
        let is_finite = |side: &Side| side.factors.is_finite() && all_finite(&side.biases);
        match finish == Finish::Quick || is_finite(users) && is_finite(items) {
            true => Ok(()),
            false => Err(Error::Diverged.into()),
        }
    }
}

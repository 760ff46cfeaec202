//! The driver's line to Spark: a line of JSON names a job, its broadcast follows, and its answers come back.

use alsike_cluster::exchange::Parcel;
use alsike_engine::matrix::Matrix;
use alsike_engine::model::Side;
use alsike_trainer::als::{Events, Half, Step, place};
use anyhow::{Result, ensure};
use serde::Serialize;

use super::pipes::incoming;
use super::solving::step_parcel;

#[derive(Serialize)]
#[serde(tag = "job", rename_all = "snake_case")]
pub enum Job<'a> {
    Read { columns: Vec<&'a str> },
    Sample,
    PackUsers,
    PackItems,
    SolveUsers,
    SolveItems,
    SumRaters,
    Assemble,
    Finish { version: &'a str },
}

/// Runs `job`. Its answers, which come in the order of partitions, must all be taken.
pub fn ask(job: Job, shared: Parcel) -> Result<impl Iterator<Item = Result<Parcel>> + use<>> {
    crate::commands::print(serde_json::to_string(&job)? + "\n")?;
    shared.send(0, &mut std::io::stdout().lock())?;
    Ok(incoming().map(|answer| Ok(answer?.1)))
}

/// Events that are packed and cached on the executors.
pub struct Cluster {
    pub items: usize,
    /// Items that no executor holds a row of.
    pub ignored_items: usize,
    /// The executors hold strengths that have yet to be divided by this.
    pub unit: f32,
}

fn collect(job: Job, shared: Parcel, whole: &mut Side, ignored: usize) -> Result<()> {
    let mut placed = ignored;
    for answer in ask(job, shared)? {
        let mut answer = answer?;
        let rows: Vec<u32> = answer.take()?;
        place(&answer.take()?, &rows, whole);
        placed += rows.len();
    }
    ensure!(placed == whole.factors.rows(), "the executors solved {placed} of {} rows", whole.factors.rows());
    Ok(())
}

impl Events for Cluster {
    type Error = anyhow::Error;

    fn solve(&self, half: Half, step: &Step, solved: &mut Side) -> Result<()> {
        let (job, ignored) = match half {
            Half::Users => (Job::SolveUsers, 0),
            Half::Items => (Job::SolveItems, self.ignored_items),
        };
        collect(job, step_parcel(step, self.unit, solved)?, solved, ignored)
    }

    fn sum_raters(&self, users: &Side) -> Result<Side> {
        let mut sums =
            Side { factors: Matrix::zeros(self.items, users.factors.width()), biases: vec![0.0; self.items] };
        collect(Job::SumRaters, Parcel::default().with(users), &mut sums, self.ignored_items)?;
        Ok(sums)
    }
}

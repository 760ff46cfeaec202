//! The driver's line to Spark: a line of JSON names a job, its broadcast follows, and its answers come back.

use std::io::Write;

use alsike_engine::matrix::Matrix;
use alsike_engine::model::Side;
use alsike_trainer::als::{Events, Half, Step, place};
use anyhow::{Result, ensure};
use serde::Serialize;

use crate::message::Message;
use crate::pipes::incoming;
use crate::solving::step_message;

#[derive(Serialize)]
#[serde(tag = "job", rename_all = "snake_case")]
pub enum SparkJob<'a> {
    Read { columns: &'a [String] },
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
pub fn ask(job: SparkJob, shared: Message) -> Result<impl Iterator<Item = Result<Message>> + use<>> {
    let mut out = std::io::stdout().lock();
    writeln!(out, "{}", serde_json::to_string(&job)?)?;
    shared.send(0, &mut out)?;
    Ok(incoming().map(|answer| Ok(answer?.1)))
}

/// Events that are packed and cached on the executors.
pub struct CachedEvents {
    pub items: usize,
    /// Items that no executor holds a row of.
    pub ignored_items: usize,
    /// The executors hold strengths that have yet to be divided by this.
    pub unit: f32,
}

fn collect(job: SparkJob, shared: Message, whole: &mut Side, ignored: usize) -> Result<()> {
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

impl Events for CachedEvents {
    type Error = anyhow::Error;

    fn solve(&self, half: Half, step: &Step, solved: &mut Side) -> Result<()> {
        let (job, ignored) = match half {
            Half::Users => (SparkJob::SolveUsers, 0),
            Half::Items => (SparkJob::SolveItems, self.ignored_items),
        };
        collect(job, step_message(step, self.unit, solved)?, solved, ignored)
    }

    fn sum_raters(&self, users: &Side) -> Result<Side> {
        let mut sums =
            Side { factors: Matrix::zeros(self.items, users.factors.width()), biases: vec![0.0; self.items] };
        collect(SparkJob::SumRaters, Message::default().with(users), &mut sums, self.ignored_items)?;
        Ok(sums)
    }
}

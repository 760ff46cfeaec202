//! The tasks on sets of rows that are ready to be solved.

use std::sync::Arc;

use alsike_engine::matrix::{Matrix, PackedBlock};
use alsike_engine::model::Side;
use alsike_engine::outliers::Histogram;
use alsike_engine::sparse::{CsrIndices, Sparse};
use alsike_engine::weighting::Weighting;
use alsike_trainer::als::{Fixed, Goal, RowSet, Step, counted};
use alsike_trainer::assemble::{StrengthSums, strengths};
use anyhow::Result;
use rayon::prelude::*;

use crate::message::Message;
use crate::numbering::packing;
use crate::pipes::{Pipes, incoming, shared};

/// Rows pass through the JVM and Python at every step. In slices this small, all three reuse their memory.
const SLICE_EVENTS: usize = 1 << 17;

fn message_of(set: &RowSet) -> Message {
    let values = &set.events.values;
    // Where every event counts alike, one value stands for all, which halves the size.
    let values = if values.iter().all(|&value| value == values[0]) { &values[..values.len().min(1)] } else { values };
    Message::default().with(&set.rows).with(&set.events.pattern).with(&values.to_vec())
}

fn open(mut message: Message) -> Result<RowSet> {
    let rows = message.take()?;
    let pattern: Arc<CsrIndices> = message.take()?;
    let mut values: Vec<f32> = message.take()?;
    values.resize(pattern.columns.len(), values.first().copied().unwrap_or_default());
    Ok(RowSet { rows, events: Sparse { pattern, values } })
}

/// All the rows of the partition.
fn joined() -> Result<RowSet> {
    Ok(RowSet::joined(&incoming().map(|next| open(next?.1)).collect::<Result<Vec<_>>>()?))
}

fn answer_in_slices(pipes: &mut Pipes, set: &RowSet) -> Result<()> {
    set.sliced(SLICE_EVENTS).try_for_each(|slice| pipes.answer(0, message_of(&slice)))
}

/// Answers each slice with its rows and what `work` gives for them.
fn map_slices(pipes: &mut Pipes, work: impl Fn(&mut RowSet) -> Side + Sync) -> Result<()> {
    let answer = |next: Result<(u32, Message)>| {
        let mut set = open(next?.1)?;
        Ok(Message::default().with(&set.rows).with(&work(&mut set)))
    };
    let answers: Vec<Message> = incoming().par_bridge().map(answer).collect::<Result<_>>()?;
    answers.into_iter().try_for_each(|message| pipes.answer(0, message))
}

/// A shard's users, ready to be solved.
pub fn weigh(pipes: &mut Pipes) -> Result<()> {
    let (numbering, settings, calibration) = packing()?;
    for next in incoming() {
        let (number, shard) = next?;
        let (histories, rows) = numbering.histories(number, shard, &settings)?;
        let events = strengths(&histories, Weighting { settings: &settings, calibration: &calibration });
        answer_in_slices(pipes, &RowSet { rows, events })?;
    }
    Ok(())
}

/// Sends each event of a set of users to the set of its item.
pub fn deal(pipes: &mut Pipes, parts: usize) -> Result<()> {
    let (numbering, _, calibration) = packing()?;
    let users = joined()?;
    let sets = users.dealt(numbering.items.len(), parts, &calibration.outliers);
    sets.zip(0..).try_for_each(|(set, part)| pipes.answer(part, message_of(&set)))
}

pub fn join(pipes: &mut Pipes) -> Result<()> {
    answer_in_slices(pipes, &joined()?)
}

/// What the driver has to know of one side's events.
pub struct Counts {
    /// For each row, the events that its penalty grows with.
    pub counted: Vec<u32>,
    pub pairs: Vec<u32>,
    pub sums: StrengthSums,
    pub histogram: Histogram,
}

impl Counts {
    /// Takes the answers to `count` for a side of `rows` rows.
    pub fn of(answers: impl Iterator<Item = Result<Message>>, rows: usize) -> Result<Self> {
        let mut counts = Self {
            counted: vec![0; rows],
            pairs: vec![0; rows],
            sums: StrengthSums::default(),
            histogram: Histogram::default(),
        };
        for answer in answers {
            let mut answer = answer?;
            counts.sums = counts.sums.plus(answer.take_json()?);
            counts.histogram.add(&answer.take_json()?);
            let rows: Vec<u32> = answer.take()?;
            for whole in [&mut counts.counted, &mut counts.pairs] {
                rows.iter().zip(answer.take::<Vec<u32>>()?).for_each(|(&row, count)| whole[row as usize] = count);
            }
        }
        Ok(counts)
    }
}

pub fn count(pipes: &mut Pipes) -> Result<()> {
    let objective = packing()?.1.objective;
    pipes.map(|_, set| {
        let RowSet { rows, events } = open(set)?;
        let pairs: Vec<u32> = (0..rows.len()).map(|row| events.pattern.range(row).len() as u32).collect();
        let sums =
            Message::default().with_json(&StrengthSums::of(&events.values))?.with_json(&Histogram::of(&events))?;
        Ok(sums.with(&rows).with(&counted(&events, &objective)).with(&pairs))
    })
}

/// The broadcast for `solve`.
pub fn step_message(step: &Step, unit: f32, solved: &Side) -> Result<Message> {
    let header = (step.goal, unit, matches!(step.fixed, Fixed::Packed(_)), step.prior.is_some());
    let message = Message::default().with_json(&header)?.with(solved).with(&step.biases.to_vec());
    let message = message.with_gram(step.gram, solved.factors.width()).with(&step.rotation.map(<[f32]>::to_vec));
    let message = step.prior.into_iter().fold(message, Message::with);
    Ok(match step.fixed {
        Fixed::Packed(factors) => message.with(factors),
        Fixed::Exact(factors) => message.with(factors),
    })
}

pub fn solve(pipes: &mut Pipes) -> Result<()> {
    let mut shared = shared()?;
    let (goal, unit, is_packed, has_prior): (Goal, f32, bool, bool) = shared.take_json()?;
    let whole: Side = shared.take()?;
    let biases: Vec<f32> = shared.take()?;
    let gram = shared.take_gram()?;
    let rotation: Option<Vec<f32>> = shared.take()?;
    let prior: Option<Side> = has_prior.then(|| shared.take()).transpose()?;
    let (packed, exact): (Matrix<PackedBlock>, Matrix);
    let fixed = if is_packed {
        packed = shared.take()?;
        Fixed::Packed(&packed)
    } else {
        exact = shared.take()?;
        Fixed::Exact(&exact)
    };
    drop(shared);
    let step = Step { goal, fixed, biases: &biases, gram: &gram, rotation: rotation.as_deref(), prior: prior.as_ref() };
    map_slices(pipes, |set| {
        if unit != 1.0 {
            set.events.values.iter_mut().for_each(|value| *value /= unit);
        }
        set.solve(&step, &whole)
    })
}

pub fn sum_raters(pipes: &mut Pipes) -> Result<()> {
    let users: Side = shared()?.take()?;
    map_slices(pipes, |set| set.sum_raters(&users))
}

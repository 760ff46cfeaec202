//! The rows that the driver gave to ids, and the tasks that look at a shard in those rows.

use std::sync::Arc;

use alsike_engine::events::EventLog;
use alsike_engine::histories::Histories;
use alsike_engine::ids::Ids;
use alsike_engine::settings::Settings;
use alsike_engine::weighting::Calibration;
use alsike_trainer::Size;
use anyhow::{Context, Result, ensure};

use crate::message::Message;
use crate::pipes::{INPUT_CHANGED, Pipes, shared};
use crate::reading::open_shard;
use crate::shard::Findings;
use crate::users::among_items;

pub struct Numbering {
    pub items: Arc<Ids>,
    /// The row of each user of each shard in turn. Executors never need all the users' ids.
    user_rows: Vec<u32>,
    /// Where each shard's users start, and then where the last one's end.
    starts: Vec<usize>,
    events: Vec<usize>,
}

impl Numbering {
    /// Takes the answers to `census`. Also gives the users' ids, and what each shard found.
    pub fn of(answers: impl Iterator<Item = Result<Message>>) -> Result<(Self, Ids, Vec<Findings>)> {
        let mut findings = Vec::<Findings>::new();
        let mut users = Vec::<Ids>::new();
        let mut items = Ids::default();
        let mut starts = vec![0];
        for answer in answers {
            let mut answer = answer?;
            findings.push(answer.take_json()?);
            let own: Ids = answer.take()?;
            starts.push(starts[users.len()] + own.len());
            users.push(own);
            answer.take::<Ids>()?.iter().for_each(|id| _ = items.intern(id));
        }
        let (users, user_rows) = Ids::sorted(users.iter().flat_map(Ids::iter));
        let events = findings.iter().map(|shard| shard.events).collect();
        Ok((Self { items: Arc::new(Ids::sorted(items.iter()).0), user_rows, starts, events }, users, findings))
    }

    pub fn message(&self) -> Message {
        Message::default().with(&self.items).with(&self.user_rows).with(&self.starts).with(&self.events)
    }

    fn take(from: &mut Message) -> Result<Self> {
        Ok(Self { items: from.take()?, user_rows: from.take()?, starts: from.take()?, events: from.take()? })
    }

    /// A shard's log and its users' rows. Spark makes a lost shard anew, which is sound only if the input stayed.
    fn open(&self, number: u32, shard: Message) -> Result<(EventLog, &[u32])> {
        let number = number as usize;
        let (_, log) = open_shard(shard)?;
        let rows = &self.user_rows[self.starts[number]..self.starts[number + 1]];
        ensure!((log.users.len(), log.len()) == (rows.len(), self.events[number]), INPUT_CHANGED);
        Ok((log, rows))
    }

    pub fn histories(&self, number: u32, shard: Message, settings: &Settings) -> Result<(Histories, Vec<u32>)> {
        let (log, rows) = self.open(number, shard)?;
        let log = among_items(log, &self.items).context(INPUT_CHANGED)?;
        Ok((Histories::from_log(log, settings), rows.to_vec()))
    }
}

/// The events of the users that tuning looks at.
pub fn sample(pipes: &mut Pipes) -> Result<()> {
    let mut shared = shared()?;
    let numbering = Numbering::take(&mut shared)?;
    let (whole, seed): (Size, u64) = shared.take_json()?;
    pipes.map(|number, shard| {
        let (log, rows) = numbering.open(number, shard)?;
        let is_drawn: Vec<bool> = rows.iter().map(|&row| whole.samples(seed, row as usize)).collect();
        Ok(Message::default().with(&log.select(|user, _| is_drawn[user])))
    })
}

/// The broadcast for packing, from which the histories are made as well.
pub fn packing() -> Result<(Numbering, Settings, Calibration)> {
    let mut shared = shared()?;
    let numbering = Numbering::take(&mut shared)?;
    let (settings, calibration) = shared.take_json()?;
    Ok((numbering, settings, calibration))
}

/// A shard's users, as a model stores them.
pub fn merge(pipes: &mut Pipes) -> Result<()> {
    let (numbering, settings, _) = packing()?;
    pipes.map(|number, shard| {
        let (histories, rows) = numbering.histories(number, shard, &settings)?;
        Ok(Message::default().with(&rows).with(&histories))
    })
}

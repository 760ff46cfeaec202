//! The tasks that turn the input into shards of whole users.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use alsike_api::absorb::Snapshot;
use alsike_engine::event_class::EventClass;
use alsike_engine::events::EventLog;
use alsike_state::LiveEvent;
use alsike_store::events::{Judgement, ReadFlags, ReadOptions, read_part};
use alsike_tables::table::sources;
use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::message::Message;
use crate::pipes::{Pipes, incoming, shared};
use crate::places::Places;
use crate::shard::{Findings, Shard, cut};
use crate::users::shard_of;

/// How every executor is to read its part. The live state's snapshot and events follow it in the broadcast.
#[derive(Serialize, Deserialize)]
pub struct Instructions {
    /// With the column of every role settled.
    pub flags: ReadFlags,
    pub judgement: Judgement,
    pub predicts_ratings: bool,
    pub classes: BTreeMap<String, EventClass>,
    pub places: Places,
}

pub fn read(pipes: &mut Pipes, piece: PathBuf, shards: usize) -> Result<()> {
    let mut shared = shared()?;
    let instructions: Instructions = shared.take_json()?;
    let snapshot: Snapshot = shared.take_json()?;
    drop(shared);
    incoming().try_for_each(|next| next.map(drop))?;
    instructions.places.check_reachable()?;
    let Instructions { flags, judgement, predicts_ratings, .. } = instructions;
    let options = ReadOptions { flags, judgement: Some(judgement), predicts_ratings, ..ReadOptions::default() };
    let (log, reading) = read_part(&sources(&[piece])?, &options, &Arc::default())?;
    cut(&log, reading, &snapshot, shards)?.zip(0..).try_for_each(|(message, shard)| pipes.answer(shard, message))
}

pub fn gather(pipes: &mut Pipes, shards: usize) -> Result<()> {
    let mut shared = shared()?;
    let instructions: Instructions = shared.take_json()?;
    let snapshot: Snapshot = shared.take_json()?;
    let events: Vec<(i64, LiveEvent)> = shared.take_json()?;
    let (keys, messages): (Vec<u32>, _) = incoming().collect::<Result<_>>()?;
    let Some(&number) = keys.first() else { return Ok(()) };
    let is_own = |user: &str| shard_of(user, shards) == number as usize;
    let Shard { findings, log } =
        Shard::gather(messages, (&instructions.flags, &instructions.classes), (&snapshot, &events), is_own)?;
    pipes.answer(number, Message::default().with_json(&findings)?.with(&log))
}

pub fn open_shard(mut message: Message) -> Result<(Findings, EventLog)> {
    Ok((message.take_json()?, message.take()?))
}

/// Tells the driver a shard's findings and ids.
pub fn census(pipes: &mut Pipes) -> Result<()> {
    pipes.map(|_, shard| {
        let (findings, log) = open_shard(shard)?;
        Ok(Message::default().with_json(&findings)?.with(&log.users).with(&log.items))
    })
}

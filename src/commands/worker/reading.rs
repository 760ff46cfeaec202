//! The tasks that turn the input into shards of whole users.

use std::path::PathBuf;
use std::sync::Arc;

use alsike_cluster::exchange::{Changes, Findings, Parcel, Shard, cut};
use alsike_engine::events::EventLog;
use alsike_engine::weighting::{RatingScale, ValueKind};
use alsike_store::events::{ColumnNames, ReadOptions, read_part};
use alsike_tables::table::sources;
use alsike_tables::time::{DateOrder, Millis};
use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::assembling::Places;
use super::pipes::{Pipes, incoming, shared};

/// How every executor is to read its part.
#[derive(Serialize, Deserialize)]
pub struct Instructions {
    /// The column of each role that has one.
    pub columns: ColumnNames,
    pub values: Option<ValueKind>,
    pub rating_scale: Option<RatingScale>,
    pub date_order: Option<DateOrder>,
    pub plain: bool,
    pub now: Millis,
    pub places: Places,
}

impl Instructions {
    pub fn parcel(&self, changes: &Changes) -> Result<Parcel> {
        Ok(Parcel::default().with_json(self)?.with_json(changes)?)
    }

    fn options(&self) -> ReadOptions {
        let [user, item, value, time, event] =
            self.columns.by_role().map(|(_, name)| Some(name.unwrap_or("none").into()));
        let Self { values, rating_scale, date_order, .. } = *self;
        let columns = ColumnNames { user, item, value, time, event };
        ReadOptions { columns, values, rating_scale, date_order, ..ReadOptions::default() }
    }
}

pub fn read(pipes: &mut Pipes, piece: PathBuf, shards: usize) -> Result<()> {
    let instructions: Instructions = shared()?.take_json()?;
    incoming().try_for_each(|next| next.map(drop))?;
    instructions.places.check_reachable()?;
    let (log, reading) = read_part(&sources(&[piece])?, &instructions.options(), &Arc::default())?;
    cut(&log, reading, instructions.now, shards)?.zip(0..).try_for_each(|(parcel, shard)| pipes.answer(shard, parcel))
}

pub fn gather(pipes: &mut Pipes, shards: usize) -> Result<()> {
    let mut shared = shared()?;
    let (instructions, changes): (Instructions, _) = (shared.take_json()?, shared.take_json()?);
    let (keys, parcels): (Vec<u32>, _) = incoming().collect::<Result<_>>()?;
    let Some(&number) = keys.first() else { return Ok(()) };
    let (place, options) = ((number as usize, shards), instructions.options());
    let Shard { findings, log } = Shard::gather(parcels, place, &options, changes, instructions.plain)?;
    pipes.answer(number, Parcel::default().with_json(&findings)?.with(&log))
}

pub fn open_shard(mut parcel: Parcel) -> Result<(Findings, EventLog)> {
    Ok((parcel.take_json()?, parcel.take()?))
}

/// Tells the driver a shard's findings and ids.
pub fn census(pipes: &mut Pipes) -> Result<()> {
    pipes.map(|_, shard| {
        let (findings, log) = open_shard(shard)?;
        Ok(Parcel::default().with_json(&findings)?.with(&log.users).with(&log.items))
    })
}

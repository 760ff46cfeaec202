//! The last task, which puts the model together on one executor and writes the version.

use std::sync::Arc;

use alsike_api::train::{Amendments, read_catalog};
use alsike_engine::histories::Histories;
use alsike_engine::ids::{Ids, User};
use alsike_engine::model::Factors;
use alsike_engine::settings::Settings;
use alsike_engine::weighting::Calibration;
use alsike_store::models::{ModelDirectory, Provenance};
use alsike_trainer::assemble::model_around;
use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use crate::message::Message;
use crate::pipes::{INPUT_CHANGED, Pipes, incoming, shared};
use crate::places::Places;

/// All of a version that is not an array.
#[derive(Serialize, Deserialize)]
pub struct Outline {
    pub places: Places,
    pub settings: Settings,
    pub calibration: Calibration,
    pub record: Provenance,
    pub amendments: Amendments,
}

impl Outline {
    /// `pairs` counts each user's items.
    pub fn message(&self, [users, items]: [&Ids; 2], factors: &Factors, pairs: &Vec<u32>) -> Result<Message> {
        let message = Message::default().with_json(self)?.with(users).with(items).with(pairs);
        Ok(message.with(&factors.users).with(&factors.items).with_gram(&factors.item_gram, self.settings.factors))
    }
}

/// The shards' histories in the order of users, each of whom was announced with a number of `pairs`.
fn received_histories(pairs: &[u32]) -> Result<Histories> {
    let mut shards = Vec::new();
    for next in incoming() {
        let mut shard = next?.1;
        shards.push((shard.take::<Vec<u32>>()?, shard.take::<Histories>()?));
    }
    let mut places = vec![None; pairs.len()];
    for (shard, (users, _)) in shards.iter().enumerate() {
        users.iter().zip(0..).for_each(|(&user, row)| places[user as usize] = Some((shard, User(row))));
    }
    let sources = Vec::from_iter(shards.iter().map(|(_, histories)| histories));
    let all = Histories::gathered(&sources, places.into_iter(), Some);
    ensure!(pairs.iter().zip(0..).all(|(&count, user)| all.of(User(user)).len() == count as usize), INPUT_CHANGED);
    Ok(all)
}

pub fn assemble(pipes: &mut Pipes) -> Result<()> {
    let mut shared = shared()?;
    let Outline { places, settings, calibration, record, amendments } = shared.take_json()?;
    let users: Arc<Ids> = shared.take()?;
    let items: Arc<Ids> = shared.take()?;
    let pairs: Vec<u32> = shared.take()?;
    let factors = Arc::new(Factors { users: shared.take()?, items: shared.take()?, item_gram: shared.take_gram()? });
    drop(shared);
    let histories = Arc::new(received_histories(&pairs)?);

    places.check_reachable()?;
    let model = model_around(users, items, histories, &settings, calibration, factors, &|_| ())?;
    let flags = record.data.reusable_flags();
    let mut listing = places.catalog.map(|path| read_catalog(&path, &flags, &record.data, &model.items)).transpose()?;
    amendments.add_embeddings(listing.as_mut());
    let model = amendments.attach(model, listing.as_ref(), &|_| ())?;
    let manifest = ModelDirectory::open(places.models)?.save(&model, record)?;
    pipes.answer(0, Message::default().with_json(&manifest.version)?)
}

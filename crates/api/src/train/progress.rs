//! What a training says while it runs.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use alsike_engine::events::{EventLog, Meaning};
use alsike_engine::ids::Ids;
use alsike_engine::model::Model;
use alsike_engine::quality::ColdQuality;
use alsike_store::catalog::Listing;
use alsike_store::events::Reading;
use alsike_trainer::{Choices, Plan, Size};
use rayon::prelude::*;

use crate::absorb::Absorption;

/// What was found in the events, with the live state absorbed.
pub struct Survey {
    pub reading: Reading,
    pub meaning: Meaning,
    pub absorption: Absorption,
    pub size: Size,
    pub pairs: usize,
    pub items: Arc<Ids>,
}

impl Survey {
    pub fn of(log: &EventLog, reading: Reading, absorption: Absorption) -> Self {
        let pairs = (0..log.users.len()).into_par_iter().map(|user| log.pairs(user).count()).sum();
        Self { reading, meaning: log.meaning.clone(), absorption, size: Size::of(log), pairs, items: log.items.clone() }
    }
}

#[derive(Clone, Copy)]
pub enum Progress<'a> {
    /// Reading has begun. `bytes` counts up until the next step, to `total` if that is known.
    Reading {
        bytes: &'a Arc<AtomicU64>,
        total: Option<u64>,
    },
    Read {
        survey: &'a Survey,
        choices: &'a Choices,
    },
    /// `items` is the number of those with events.
    ReadCatalog {
        listing: &'a Listing,
        items: usize,
    },
    Trainer(alsike_trainer::Progress<'a>),
    Tuned {
        plan: &'a Plan,
        choices: &'a Choices,
        seconds: f64,
    },
    TunedContent {
        cold: Option<&'a ColdQuality>,
        seconds: f64,
    },
    Fitted {
        seconds: f64,
    },
    /// The model is whole, and about to be saved or evaluated.
    Assembled(&'a Model),
}

/// Is called from any thread.
pub type Observer<'a> = &'a (dyn Fn(Progress) + Sync);

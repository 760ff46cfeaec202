//! One user's live events that the model in service has not absorbed, merged by item.

use std::collections::HashMap;

use alsike_engine::event_class::{EventClass, Verdict};
use alsike_engine::events::RANKED;
use alsike_engine::histories::Pair;
use alsike_engine::ids::Item;
use alsike_engine::model::Model;
use alsike_engine::time::Millis;
use alsike_engine::weighting::ValueKind;
use alsike_state::LiveEvent;
use alsike_store::events::types::{Reported, known_class};
use alsike_store::models::Manifest;

/// The events of one item, which may have come in any order.
#[derive(Clone, Copy)]
struct Noted {
    pair: Pair,
    /// The time and number of the event that gave the pair's verdict.
    verdict_order: (Millis, i64),
    /// The state's number for its last event. It orders items of one time alike on every server.
    sequence: i64,
}

impl Noted {
    fn order(&self) -> (Millis, i64) {
        (self.pair.last_time, self.sequence)
    }

    fn merge(&mut self, model: &Model, new: Self) {
        let said = |noted: &Self| (noted.pair.marks.verdict() != Verdict::None, noted.verdict_order);
        let last_word = if said(&new) < said(self) { *self } else { new };
        let [earlier, later] = if new.order() < self.order() { [new, *self] } else { [*self, new] };
        let mut pair = Pair::merged([earlier.pair, later.pair], model.calibration.values);
        pair.marks = pair.marks.with_verdict(last_word.pair.marks.verdict());
        *self = Self { pair, verdict_order: last_word.verdict_order, sequence: later.sequence };
    }
}

#[derive(Default)]
pub(super) struct Activity {
    /// In the order of items.
    trained: Vec<Noted>,
    /// Items that the version was not trained with, in the order of their ids. The pairs' own items mean nothing.
    untrained: Vec<(Box<str>, Noted)>,
    /// About how much memory the two take.
    pub bytes: usize,
}

impl Activity {
    pub fn add(&mut self, model: &Model, manifest: &Manifest, sequence: i64, event: &LiveEvent) {
        if is_in_files(model, event) {
            return;
        }
        let item = trained_item(model, &event.item);
        let time = time_among_stored(model, manifest, event);
        let reported = Reported { item_id: &event.item, value: event.value, event: event.event.as_deref(), time };
        let pair = reported.pair(model, item.unwrap_or(Item(0)));
        let noted = Noted { pair, verdict_order: (time, sequence), sequence };
        match item {
            Some(_) => self.add_trained(model, noted),
            None => self.add_untrained(model, &event.item, noted),
        }
    }

    /// The events with one item so far. An item that the version was not trained with comes with its id.
    pub fn pair_with<'a>(&self, model: &Model, id: &'a str) -> Option<(Option<&'a str>, Pair)> {
        match trained_item(model, id) {
            Some(item) => {
                Some((None, self.trained[self.trained.binary_search_by_key(&item, |it| it.pair.item).ok()?].pair))
            }
            None => {
                Some((Some(id), self.untrained[self.untrained.binary_search_by(|it| (*it.0).cmp(id)).ok()?].1.pair))
            }
        }
    }

    /// What [`pair_with`](Self::pair_with) gives for each item.
    pub fn all_pairs(&self) -> impl Iterator<Item = (Option<&str>, Pair)> {
        let untrained = self.untrained.iter().map(|(id, noted)| (Some(&**id), noted.pair));
        self.trained.iter().map(|noted| (None, noted.pair)).chain(untrained)
    }

    /// Takes over all of another's.
    pub fn join(&mut self, model: &Model, other: Self) {
        other.trained.into_iter().for_each(|noted| self.add_trained(model, noted));
        other.untrained.into_iter().for_each(|(id, noted)| self.add_untrained(model, &id, noted));
    }

    fn add_trained(&mut self, model: &Model, noted: Noted) {
        match self.trained.binary_search_by_key(&noted.pair.item, |known| known.pair.item) {
            Ok(at) => self.trained[at].merge(model, noted),
            Err(at) => {
                self.trained.insert(at, noted);
                // Twice the size of an entry, since vectors may be half empty.
                self.bytes += 2 * size_of::<Noted>();
            }
        }
    }

    fn add_untrained(&mut self, model: &Model, item: &str, noted: Noted) {
        match self.untrained.binary_search_by(|(id, _)| (**id).cmp(item)) {
            Ok(at) => self.untrained[at].1.merge(model, noted),
            Err(at) => {
                self.untrained.insert(at, (item.into(), noted));
                self.bytes += 2 * size_of::<(Box<str>, Noted)>() + item.len();
            }
        }
    }

    /// With items that `model` can rank, the earliest first.
    pub fn pairs(&self, model: &Model) -> Vec<Pair> {
        let untrained = self.untrained.iter().filter(|_| !model.fresh.is_empty());
        let added = untrained.filter_map(|(id, noted)| {
            Some(Noted { pair: Pair { item: model.find_item(id)?, ..noted.pair }, ..*noted })
        });
        let mut all: Vec<Noted> = self.trained.iter().copied().chain(added).collect();
        all.sort_unstable_by_key(Noted::order);
        all.into_iter().map(|noted| noted.pair).collect()
    }

    /// The state's number for the last event with each item.
    pub fn sequences(&self, model: &Model) -> HashMap<Box<str>, i64> {
        let trained = self.trained.iter().map(|noted| (model.items.get(noted.pair.item.0).into(), noted.sequence));
        trained.chain(self.untrained.iter().map(|(id, noted)| (id.clone(), noted.sequence))).collect()
    }

    pub fn pairs_of_new_items(&self, model: &Model) -> Vec<(Box<str>, Pair)> {
        let new = self.untrained.iter().filter(|(id, _)| model.find_item(id).is_none());
        new.map(|(id, noted)| (id.clone(), noted.pair)).collect()
    }
}

/// A request that began before an item was added must not meet its row.
fn trained_item(model: &Model, id: &str) -> Option<Item> {
    model.find_item(id).filter(|item| item.row() < model.factors.items.factors.rows())
}

/// Whether the version learned the event from a row of its files before it was sent, as when orders are replayed.
/// Training makes the match that lasts, so this one goes only by what leaves no doubt: its type and its second.
pub(super) fn is_in_files(model: &Model, event: &LiveEvent) -> bool {
    let settings = &model.settings;
    let is_dated_back = event.time < event.received && settings.has_classes();
    let pair = is_dated_back.then(|| model.find_user(&event.user).zip(model.find_item(&event.item))).flatten();
    let Some((user, item)) = pair.filter(|_| model.calibration.values == ValueKind::Counts) else { return false };
    let name = event.event.as_deref().unwrap_or_default().to_lowercase();
    let is_of_type = |kind: u8| match usize::from(kind).checked_sub(1) {
        Some(place) => settings.types().nth(place).is_some_and(|(listed, _)| listed == name),
        None => known_class(&name, &settings.event_classes) == Some(EventClass::Purchase),
    };
    let mut rows = model.histories.events_with(user, item).filter(|row| row.basket < RANKED);
    rows.any(|row| row.time / 1000 == event.time / 1000 && is_of_type(row.kind))
}

/// A stored rating is no later than the reading of its file, whatever a local time or a wrong clock says. An event
/// after that has to outrank it.
fn time_among_stored(model: &Model, manifest: &Manifest, event: &LiveEvent) -> Millis {
    let time = event.counted_time();
    let stored_time =
        || Some(model.histories.pair_with(model.find_user(&event.user)?, model.find_item(&event.item)?)?.last_time);
    let files_read = manifest.record.absorbed.files_read;
    let stored = (model.calibration.values == ValueKind::Ratings).then(stored_time).flatten();
    stored.filter(|&stored| stored > files_read || time >= files_read).map_or(time, |stored| stored.max(time))
}

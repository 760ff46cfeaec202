//! One user's live events that the model in service has not absorbed, merged by item.

use alsike_engine::histories::Pair;
use alsike_engine::ids::Item;
use alsike_engine::model::Model;
use alsike_engine::time::Millis;
use alsike_engine::weighting::ValueKind;
use alsike_state::LiveEvent;
use alsike_store::events::types::event_total;
use alsike_store::models::Manifest;

#[derive(Default)]
pub(super) struct Activity {
    /// In the order of items.
    trained: Vec<Pair>,
    /// Items that the version was not trained with, in the order of their ids. The pairs' own items mean nothing.
    untrained: Vec<(Box<str>, Pair)>,
    /// About how much memory the two take.
    pub bytes: usize,
}

impl Activity {
    pub fn add(&mut self, model: &Model, manifest: &Manifest, event: &LiveEvent) {
        // A request that began before an item was added must not meet its row.
        let item = model.find_item(&event.item).filter(|item| item.row() < model.factors.items.factors.rows());
        let total = event_total(model.weighting(), event.value, event.event.as_deref());
        let last_time = time_among_stored(model, manifest, event);
        let pair = Pair { item: item.unwrap_or(Item(0)), total, last_time };
        let merge = |earlier: &mut Pair| *earlier = Pair::merged([*earlier, pair], model.calibration.values);
        // Twice the size of an entry, since vectors may be half empty.
        match item {
            Some(item) => match self.trained.binary_search_by_key(&item, |pair| pair.item) {
                Ok(at) => merge(&mut self.trained[at]),
                Err(at) => {
                    self.trained.insert(at, pair);
                    self.bytes += 2 * size_of::<Pair>();
                }
            },
            None => match self.untrained.binary_search_by(|(id, _)| (**id).cmp(&event.item)) {
                Ok(at) => merge(&mut self.untrained[at].1),
                Err(at) => {
                    self.untrained.insert(at, (event.item.as_str().into(), pair));
                    self.bytes += 2 * size_of::<(Box<str>, Pair)>() + event.item.len();
                }
            },
        }
    }

    /// With items that `model` can rank.
    pub fn pairs(&self, model: &Model) -> Vec<Pair> {
        let untrained = self.untrained.iter().filter(|_| !model.fresh.is_empty());
        let added = untrained.filter_map(|(id, pair)| Some(Pair { item: model.find_item(id)?, ..*pair }));
        self.trained.iter().copied().chain(added).collect()
    }

    pub fn pairs_of_new_items(&self, model: &Model) -> Vec<(Box<str>, Pair)> {
        self.untrained.iter().filter(|(id, _)| model.find_item(id).is_none()).cloned().collect()
    }
}

/// A stored rating is no later than the reading of its file, whatever a local time or a wrong clock says. An event
/// after that has to outrank it.
fn time_among_stored(model: &Model, manifest: &Manifest, event: &LiveEvent) -> Millis {
    let time = event.counted_time();
    let stored_time = || {
        let user = model.find_user(&event.user)?;
        let item = model.find_item(&event.item)?;
        let at = model.histories.totals.pattern.row(user.row()).binary_search(&item.0).ok()?;
        Some(model.histories.pair(model.histories.totals.pattern.range(user.row()).start + at).last_time)
    };
    let files_read = manifest.record.absorbed.files_read;
    let stored = (model.calibration.values == ValueKind::Ratings).then(stored_time).flatten();
    stored.filter(|&stored| stored > files_read || time >= files_read).map_or(time, |stored| stored.max(time))
}

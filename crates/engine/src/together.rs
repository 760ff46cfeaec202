//! What goes with a cart. If its item is in `a` of `n` groups and another in `b`, and they share `c`, that adds
//!
//! ```text
//! ((c - discount · a·b / n) / ((a + smoothing)^(1 - target_power) · (b + smoothing)^target_power))^sharpness
//! ```
//!
//! to the other's score, if it is positive and `c` is at least `support`. The score is the mean over the cart.

use crate::accumulator::Accumulator;
use crate::baskets::baskets;
use crate::cooccurrence::Cooccurrence;
use crate::ids::Item;
use crate::model::Model;
use crate::settings::Together;
use crate::top::Scored;

impl Cooccurrence {
    /// The groups that the model's settings name.
    pub fn for_together(model: &Model) -> Self {
        let settings = model.settings.together;
        let items = model.items.len();
        match settings.by_baskets {
            true => Self::of_groups(baskets(model, 1), items),
            false => Self::of_users(&model.histories, model.weighting(), items, |pair| settings.takes(pair.marks)),
        }
    }

    /// The items that share at least `support` groups with `source`, each with how many.
    pub fn shared_with(&self, source: Item, support: usize) -> Vec<Scored> {
        let mut counts = Accumulator::new(self.items());
        let least = self.spread(source, |_| 1.0, &mut counts) * (support as f32 - 0.5);
        counts.iter().filter(|shared| shared.score >= least && shared.item != source).collect()
    }
}

/// The measure, with what it needs of each item worked out.
pub struct Association {
    settings: Together,
    groups: f32,
    /// Each item's `b`, and what a score is multiplied by for it.
    targets: Vec<(f32, f32)>,
}

impl Association {
    pub fn new(groups: &Cooccurrence, settings: Together) -> Self {
        let degrees = (0..groups.items() as u32).map(|item| groups.degree(Item(item)));
        let targets = degrees.map(|b| (b, (b + settings.smoothing).powf(-settings.target_power))).collect();
        Self { settings, groups: groups.groups() as f32, targets }
    }

    /// `shared` gives what [`Cooccurrence::shared_with`] does.
    pub fn of_cart<S: AsRef<[Scored]>>(&self, cart: &[Item], shared: impl Fn(Item) -> S) -> CartScores {
        let Together { discount, smoothing, target_power, sharpness, .. } = self.settings;
        let mut sums = Accumulator::new(self.targets.len());
        let share = 1.0 / cart.len() as f32;
        // An item that came since training is in no group.
        for &source in cart.iter().filter(|source| source.row() < self.targets.len()) {
            let (a, _) = self.targets[source.row()];
            let source_scale = (a + smoothing).powf(target_power - 1.0);
            for &Scored { item, score: c } in shared(source).as_ref() {
                let (b, target_scale) = self.targets[item.row()];
                let expected = a * b / self.groups;
                // Else nothing could go with an item that most groups have.
                let surplus = c - (discount * expected).min((expected + a.min(b)) / 2.0);
                if surplus > 0.0 {
                    sums.add(item, share * (surplus * source_scale * target_scale).powi(sharpness));
                }
            }
        }
        CartScores { sums, items: self.targets.len() }
    }
}

pub struct CartScores {
    sums: Accumulator,
    items: usize,
}

impl CartScores {
    /// `None` for an item that goes with nothing in the cart.
    #[inline]
    pub fn get(&self, item: Item) -> Option<f32> {
        (item.row() < self.items).then(|| self.sums.get(item).min(1.0)).filter(|&score| score > 0.0)
    }

    pub fn iter(&self) -> impl Iterator<Item = Scored> {
        self.sums.iter().map(|scored| Scored { score: scored.score.min(1.0), ..scored })
    }
}

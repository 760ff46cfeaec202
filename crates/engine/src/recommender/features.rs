//! What the ranker is told of a person and an item.

use super::personal::Personal;
use super::signals::DESCRIBED;
use crate::ids::{Item, User};
use crate::matrix::{Block, zeros};
use crate::model::Model;
use crate::ranker::{Features, INPUTS, OWN_POOL};
use crate::sequence::step_of;
use crate::simd::{add_scaled, dot, inverse_norm};
use crate::sparse::Sparse;
use crate::time::{DAY, Millis, is_dated};
use crate::top::Scored;

/// What a step back does to an item's say in recent taste.
const TASTE_DECAYS: [f32; 2] = [0.0, 0.8];
/// What it does to an event's part in the count of an item.
const COUNT_DECAYS: [f32; 3] = [0.6, 0.9, 0.975];
/// A new item is also described by its ties to each of this many latest items.
const LINKED_ITEMS: usize = 5;
/// How many features all items have, and how many more the person's own have.
const SHARED: usize = DESCRIBED + 13;
const OF_HABITS: usize = 14;

/// What is counted of each item once.
#[derive(Default)]
pub(super) struct ItemFacts {
    users: Vec<f32>,
    /// How many of them took it again.
    returners: Vec<f32>,
    inverse_norms: Vec<f32>,
}

impl ItemFacts {
    pub fn new(model: &Model) -> Self {
        let items = model.items.len();
        let mut users = vec![0.0; items];
        model.histories.totals.pattern.columns.iter().for_each(|&item| users[item as usize] += 1.0);
        let mut returners = vec![0.0; items];
        for user in (0..model.users.len() as u32).map(User) {
            // The repeats of one item lie together.
            let mut last = None;
            let repeated =
                model.histories.repeats.of(user).filter(|event| last.replace(event.item) != Some(event.item));
            repeated.for_each(|event| returners[event.item as usize] += 1.0);
        }
        let inverse_norms = (0..items as u32).map(|item| inverse_norm(model.item_factors(Item(item)))).collect();
        Self { users, returners, inverse_norms }
    }
}

/// Items with events, and their features.
#[derive(Default)]
pub struct Pool {
    pub items: Vec<Scored>,
    pub features: Vec<Features>,
}

/// A person's dealings with one of their items.
#[derive(Clone, Copy, Default)]
struct Habit {
    count: f32,
    decayed: [f32; 3],
    steps_since_last: f32,
    steps_since_first: f32,
    days_since_last: f32,
    days_since_first: f32,
}

/// What ties an `earlier` item to a candidate, beyond the sums that the signals give.
fn between(model: &Model, earlier: Item, candidate: Item) -> [f32; 4] {
    let link = |links: &Sparse, from: Item, to: Item| {
        let (items, weights) = links.row(from.row());
        items.binary_search(&to.0).map_or(0.0, |at| weights[at])
    };
    let alike = model.neighbours.as_deref().map_or(0.0, |links| link(links, earlier, candidate));
    let Some(sequence) = model.sequence.as_deref() else { return [alike, 0.0, 0.0, 0.0] };
    [
        alike,
        link(&sequence.next, earlier, candidate),
        link(&sequence.next, candidate, earlier),
        dot(sequence.sources.row(earlier.row()), sequence.targets.row(candidate.row())),
    ]
}

pub(super) struct Describer<'a> {
    personal: &'a Personal<'a>,
    facts: &'a ItemFacts,
    best_score: f32,
    recent_tastes: [Vec<Block>; 2],
    /// The model's last time, or the person's if that is later.
    now: Option<Millis>,
}

impl<'a> Describer<'a> {
    /// `best_score` is that of the best new item.
    pub fn new(personal: &'a Personal<'a>, facts: &'a ItemFacts, best_score: f32) -> Self {
        let profile = personal.profile;
        let model = profile.model;
        let recent_tastes = TASTE_DECAYS.map(|decay| {
            let mut mean = zeros(model.settings.factors);
            for Scored { item, score } in profile.recent_voters(decay) {
                add_scaled(&mut mean, score * facts.inverse_norms[item.row()], model.item_factors(item));
            }
            mean
        });
        let times = profile.later_events().iter().map(|event| event.last_time).filter(|&time| time != Millis::MAX);
        let now = model.calibration.reference_time.map(|reference| times.fold(reference, Millis::max));
        Self { personal, facts, best_score: best_score.abs().max(1e-6), recent_tastes, now }
    }

    fn days_since(&self, time: Millis) -> f32 {
        self.now.filter(|_| is_dated(time)).map_or(0.0, |now| now.saturating_sub(time).max(0) as f32 / DAY as f32)
    }

    fn shared(&self, Scored { item, score }: Scored, place: usize) -> Features {
        let profile = self.personal.profile;
        let model = profile.model;
        let row = item.row();
        let latest = profile.recent().first();
        let [last_taste, recent_taste] = self
            .recent_tastes
            .each_ref()
            .map(|mean| dot(mean, model.item_factors(item)) * self.facts.inverse_norms[row]);
        let mut features = [0.0; INPUTS];
        features[..DESCRIBED].copy_from_slice(&self.personal.signals.describe(item));
        features[DESCRIBED..SHARED].copy_from_slice(&[
            score / self.best_score,
            place as f32,
            last_taste,
            recent_taste,
            self.facts.users[row] / model.users.len() as f32,
            self.facts.returners[row] / (self.facts.users[row] + 5.0),
            model.popularity[row],
            model.trend[row],
            profile.items().len() as f32,
            self.best_score,
            self.personal.signals.best_taste,
            latest.map_or(0.0, |latest| self.facts.users[latest.item.row()] / model.users.len() as f32),
            latest.map_or(0.0, |latest| self.days_since(latest.time)),
        ]);
        features
    }

    /// `items` are the best new ones, in order.
    pub fn new_items(&self, items: Vec<Scored>) -> Pool {
        let profile = self.personal.profile;
        let model = profile.model;
        let latest = &profile.recent()[..profile.recent().len().min(LINKED_ITEMS)];
        let describe = |(place, &scored): (usize, &Scored)| {
            let mut features = self.shared(scored, place);
            let (per_item, _) = features[SHARED..].as_chunks_mut::<4>();
            for (features, earlier) in per_item.iter_mut().zip(latest) {
                *features = between(model, earlier.item, scored.item);
            }
            features
        };
        Pool { features: items.iter().enumerate().map(describe).collect(), items }
    }

    /// One for each item of the history, and the number of its steps.
    fn habits(&self) -> (Vec<Habit>, f32) {
        let profile = self.personal.profile;
        let model = profile.model;
        let stored = profile.user().map_or_else(Vec::new, |user| model.histories.events(user));
        let stored = stored.iter().rev().map(|it| (Item(it.item), step_of(it, model.settings.steps_are_baskets)));
        let mut habits = vec![Habit::default(); profile.items().len()];
        let mut steps = 1.0;
        let mut says = [1.0; 3];
        for event in profile.placed(stored) {
            let back = event.back as f32;
            if back == steps {
                steps += 1.0;
                says = std::array::from_fn(|at| (says[at] * COUNT_DECAYS[at]).max(1e-9));
            }
            let habit = &mut habits[profile.items().partition_point(|&own| own < event.item.0)];
            if habit.count == 0.0 {
                habit.steps_since_last = back;
                habit.days_since_last = self.days_since(event.time);
            } else if habit.steps_since_first == back {
                continue;
            }
            habit.count += 1.0;
            habit.decayed = std::array::from_fn(|at| habit.decayed[at] + says[at]);
            habit.steps_since_first = back;
            habit.days_since_first = self.days_since(event.time);
        }
        (habits, steps)
    }

    /// The person's liked items that they are likeliest to take again, and then their other items, the likelier first.
    pub fn own_items(&self) -> (Pool, Vec<Item>) {
        let profile = self.personal.profile;
        let model = profile.model;
        let (habits, steps) = self.habits();
        let promise = |place: usize| {
            let pair = profile.pair(place);
            let is_open = model.weighting().likes(pair) && model.has_events(pair.item);
            if is_open { habits[place].decayed[2] + 0.1 * habits[place].count } else { -1.0 }
        };
        let mut places: Vec<(f32, usize)> = (0..habits.len()).map(|place| (promise(place), place)).collect();
        places.sort_by(|a, b| b.0.total_cmp(&a.0));
        let pooled = places.iter().take(OWN_POOL).take_while(|(promise, _)| *promise >= 0.0).count();
        let repeat_share = 1.0 - habits.len() as f32 / habits.iter().map(|habit| habit.count.max(1.0)).sum::<f32>();

        let mut pool = Pool::default();
        for (rank, &(_, place)) in places[..pooled].iter().enumerate() {
            let pair = profile.pair(place);
            let habit = habits[place];
            let scored = Scored { item: pair.item, score: self.personal.total(pair.item) };
            let usual_gap = (habit.days_since_first - habit.days_since_last) / (habit.count - 1.0).max(1.0);
            let mut features = self.shared(scored, rank);
            features[SHARED..][..OF_HABITS].copy_from_slice(&[
                habit.count,
                habit.count / steps,
                habit.count / (habit.steps_since_first + 1.0),
                habit.decayed[0],
                habit.decayed[1],
                habit.decayed[2],
                habit.steps_since_last,
                habit.days_since_last,
                usual_gap,
                if usual_gap > 0.0 { habit.days_since_last / (usual_gap + 1.0) } else { 0.0 },
                pair.total / habit.count.max(1.0),
                pair.marks.strongest().map_or(0.0, |class| class as u8 as f32),
                steps,
                repeat_share,
            ]);
            pool.items.push(scored);
            pool.features.push(features);
        }
        (pool, places[pooled..].iter().map(|&(_, place)| Item(profile.items()[place])).collect())
    }
}

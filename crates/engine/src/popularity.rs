//! Popular and trending items, with the events that came since training.
//!
//! ```text
//! popular:  the trained score + the live likes, in the same unit
//! trending: (recent - expected) / √(expected + 5)
//! ```
//!
//! `recent` counts the users who like an item, each by how fresh their last event with it is. `expected` is what it
//! would be if the item had the share of that measure which it has had over the whole log. Either way a user counts once for an item.

use std::sync::OnceLock;

use foldhash::HashMap;

use crate::event_class::{EventClass, Marks};
use crate::histories::Pair;
use crate::ids::{Item, User};
use crate::model::Model;
use crate::time::{DAY, Millis};
use crate::top::Scored;
use crate::weighting::decay;

/// Freshness halves in the time that the latest likes of this share took, within the next two limits.
const RECENT_SHARE: f64 = 0.02;
const HALF_LIFE_DAYS: (f64, f64) = (1.0, 30.0);
const SAMPLED_TIMES: usize = 10_000;
/// Keeps an item that one or two users took from leading.
const PRIOR_LIKES: f64 = 5.0;
/// An item trends if it scores more than this. The others follow, with their popularity times this.
const UNLISTED: f32 = 0.125;
/// Freshness stops growing here, far inside the range of `f64`.
const MOST_HALF_LIVES: f64 = 900.0;
/// What is left of a sum of votes once all are taken back is rounding, and no more than this.
const ROUNDING: f64 = 1e-6;

/// How much a like counts towards popularity: about the chance that such an event leads to a purchase.
pub fn say(marks: Marks) -> f64 {
    match marks.strongest() {
        Some(EventClass::Purchase) => 1.0,
        Some(EventClass::Intent) => 0.2,
        _ => 0.02,
    }
}

/// Items whose scores differ from those of training.
#[derive(Default)]
pub struct Chart {
    scores: HashMap<Item, f32>,
    order: Vec<Item>,
    /// Whether all other items come after these.
    leads: bool,
}

impl Chart {
    fn new(mut scored: Vec<Scored>, leads: bool) -> Self {
        scored.sort_unstable_by(Scored::list_order);
        let scores = scored.iter().map(|it| (it.item, it.score)).collect();
        Self { scores, order: scored.into_iter().map(|it| it.item).collect(), leads }
    }

    /// In list order.
    pub fn order(&self) -> &[Item] {
        &self.order
    }

    #[inline]
    pub(crate) fn score(&self, item: Item) -> Option<f32> {
        self.scores.get(&item).copied()
    }

    /// The score of an item that is not in the chart. Scaling by a power of two keeps their order, ties included.
    #[inline]
    pub(crate) fn unlisted(&self, popularity: f32) -> f32 {
        if self.leads { popularity * UNLISTED } else { popularity }
    }
}

/// What users' live events add to an item, after what those users had counted for it already.
#[derive(Clone, Copy, Default)]
pub struct Votes {
    say: f64,
    freshness: f64,
}

impl Votes {
    /// `sign` is 1, or -1 to take `other` back.
    pub fn add(&mut self, other: Self, sign: f64) {
        self.say += sign * other.say;
        self.freshness += sign * other.freshness;
    }
}

/// The likes of training, for each item and in all.
struct Stored {
    /// Freshness summed over all time, in units that make a like with no repeats 1.
    likes: Vec<f64>,
    fresh: Vec<f32>,
    /// The items that trend by themselves. Live events of others only raise the bar.
    rising: Vec<Item>,
    all_likes: f64,
    all_fresh: f64,
}

/// Puts live events on the scale of one model.
pub struct Scale {
    /// The end of the log counts as this time, however long before it was.
    trained_at: Millis,
    half_life: f64,
    /// The say of all likes of the most popular item.
    unit: f64,
    stored: OnceLock<Stored>,
}

fn ordinary_pairs(model: &Model) -> impl Iterator<Item = Pair> {
    (0..model.users.len() as u32).flat_map(|user| model.histories.of_ordinary(User(user), model.weighting()))
}

fn half_life(model: &Model) -> f64 {
    let times = &model.histories.last_times;
    let sample = times.iter().step_by(times.len().div_ceil(SAMPLED_TIMES).max(1));
    let age = |&time: &Millis| Some(model.calibration.reference_time?.saturating_sub(time)).filter(|&age| age >= 0);
    let mut ages: Vec<Millis> = sample.filter_map(age).collect();
    ages.sort_unstable();
    let age = ages.get((RECENT_SHARE * ages.len() as f64) as usize).map_or(0.0, |&age| age as f64);
    age.clamp(HALF_LIFE_DAYS.0 * DAY as f64, HALF_LIFE_DAYS.1 * DAY as f64)
}

fn decayed_say(model: &Model, pair: Pair) -> f64 {
    let decaying = model.calibration.reference_time.zip(model.settings.popular_half_life_days);
    say(pair.marks) * decaying.map_or(1.0, |(reference, days)| decay(pair.last_time, reference, days).into())
}

impl Scale {
    pub fn new(model: &Model, most_popular: Option<Item>, trained_at: Millis) -> Self {
        let like = |user| {
            let pair = model.histories.pair_with(User(user), most_popular?)?;
            model.weighting().likes(pair).then(|| decayed_say(model, pair))
        };
        let unit: f64 = (0..model.users.len() as u32).filter_map(like).sum();
        // A model from Spark may have no histories. Best sellers then tend to have a tenth of the users.
        let unit = if unit > 0.0 { unit } else { (model.users.len() as f64 / 10.0).max(1.0) };
        Self { trained_at, half_life: half_life(model), unit, stored: OnceLock::new() }
    }

    /// 1 at the end of the log. Without a date, or with one past that end, a stored like is not fresh.
    fn stored_freshness(&self, model: &Model, time: Millis) -> f64 {
        let reference = model.calibration.reference_time.filter(|&reference| time <= reference);
        reference.map_or(0.0, |reference| (-(reference.saturating_sub(time) as f64) / self.half_life).exp2())
    }

    /// It doubles with each half-life after training, which comes to the same as all earlier ones halving.
    fn live_freshness(&self, model: &Model, time: Millis) -> f64 {
        match model.calibration.reference_time {
            Some(reference) if time <= reference => self.stored_freshness(model, time),
            _ => (time.saturating_sub(self.trained_at).max(0) as f64 / self.half_life).min(MOST_HALF_LIVES).exp2(),
        }
    }

    /// Of one user's `live` events with an item, which come after their `stored` ones.
    pub fn votes(&self, model: &Model, stored: Option<Pair>, live: Pair) -> Votes {
        let likes = |pair: &Pair| model.weighting().likes(*pair);
        let mut votes = Votes::default();
        if !live.marks.counts() {
            return votes;
        }
        if let Some(stored) = stored.filter(likes) {
            let freshness = self.stored_freshness(model, stored.last_time);
            votes.add(Votes { say: decayed_say(model, stored), freshness }, -1.0);
        }
        if let Some(both) = Some(Pair::merged(stored.into_iter().chain([live]), model.calibration.values)).filter(likes)
        {
            let freshness = self.live_freshness(model, live.last_time).max(-votes.freshness);
            votes.add(Votes { say: decayed_say(model, both), freshness }, 1.0);
        }
        votes
    }

    pub fn popular(&self, model: &Model, live: &[(Item, Votes)]) -> Chart {
        let scored = |&(item, votes): &(Item, Votes)| {
            let trained = model.popularity.get(item.row()).copied().filter(|_| model.has_events(item));
            let score = (f64::from(trained.unwrap_or(0.0)) + votes.say / self.unit).max(0.0) as f32;
            (votes.say.abs() > ROUNDING && (trained.is_some() || score > 0.0)).then_some(Scored { item, score })
        };
        Chart::new(live.iter().filter_map(scored).collect(), false)
    }

    /// What people take every week is always fresh, and is no news. Each earlier event of a pair has kept it fresh until
    /// the next.
    fn add_repeats(&self, model: &Model, likes: &mut [f64]) {
        let users = (0..model.users.len() as u32).map(User);
        for user in users.filter(|&user| model.histories.of_ordinary(user, model.weighting()).next().is_some()) {
            let mut repeats = Vec::from_iter(model.histories.repeats.of(user).map(|event| (event.item, event.time)));
            repeats.sort_unstable();
            for events in repeats.chunk_by(|a, b| a.0 == b.0) {
                let pair = model.histories.pair_with(user, Item(events[0].0));
                let Some(pair) = pair.filter(|&pair| model.weighting().likes(pair)) else { continue };
                let next_times = events[1..].iter().map(|&(_, time)| time).chain([pair.last_time]);
                let gaps = events.iter().zip(next_times).map(|(&(_, time), next)| next.saturating_sub(time).max(0));
                likes[pair.item.row()] += gaps.map(|gap| 1.0 - (-(gap as f64) / self.half_life).exp2()).sum::<f64>();
            }
        }
    }

    fn stored(&self, model: &Model) -> &Stored {
        self.stored.get_or_init(|| {
            let mut likes = vec![0.0; model.popularity.len()];
            let mut fresh = vec![0.0; likes.len()];
            for pair in ordinary_pairs(model).filter(|&pair| model.weighting().likes(pair)) {
                likes[pair.item.row()] += 1.0;
                fresh[pair.item.row()] += self.stored_freshness(model, pair.last_time) as f32;
            }
            self.add_repeats(model, &mut likes);
            let all_likes = likes.iter().sum::<f64>().max(1.0);
            let all_fresh: f64 = fresh.iter().map(|&sum| f64::from(sum)).sum();
            let rises =
                |&row: &usize| surprise(fresh[row].into(), likes[row] / all_likes * all_fresh) > f64::from(UNLISTED);
            let rising = (0..likes.len()).filter(rises).map(|row| Item(row as u32)).collect();
            Stored { likes, fresh, rising, all_likes, all_fresh }
        })
    }

    /// Whether [`trending`](Self::trending) has read the histories, which it does once.
    pub fn is_prepared(&self) -> bool {
        self.stored.get().is_some()
    }

    /// `latest` is the time of the last live event. Freshness is counted back from there, and never from the clock.
    pub fn trending(&self, model: &Model, live: &[(Item, Votes)], latest: Millis) -> Chart {
        let stored = self.stored(model);
        let now = self.live_freshness(model, latest).max(1.0);
        let all_fresh = stored.all_fresh + live.iter().map(|(_, votes)| votes.freshness).sum::<f64>();
        let mut added: HashMap<Item, f64> = stored.rising.iter().map(|&item| (item, 0.0)).collect();
        added.extend(live.iter().map(|&(item, votes)| (item, votes.freshness)));
        let scored = |(item, added): (Item, f64)| {
            let recent = stored.fresh.get(item.row()).map_or(0.0, |&fresh| f64::from(fresh)) + added;
            let share = stored.likes.get(item.row()).unwrap_or(&0.0) / stored.all_likes;
            let score = surprise(recent / now, share * all_fresh.max(0.0) / now) as f32;
            (score > UNLISTED).then_some(Scored { item, score })
        };
        Chart::new(added.into_iter().filter_map(scored).collect(), true)
    }
}

fn surprise(recent: f64, expected: f64) -> f64 {
    (recent - expected) / (expected + PRIOR_LIKES).sqrt()
}

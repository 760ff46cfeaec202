//! What the users of each variant did after they first saw it.

use std::hash::BuildHasher;

use alsike_engine::event_class::EventClass;
use alsike_engine::time::Millis;
use alsike_state::shown::{Act, sequence_before};
use foldhash::HashMap;

use super::{Results, act_of, class_of};
use crate::error::Result;

/// Users are joined with their events in memory, at about 60 bytes each. More than this many take several passes.
pub(super) const USERS_PER_PASS: usize = 3_500_000;
/// Events are looked at from this long before the start, in case a replica's clock is behind.
const CLOCK_SKEW: Millis = 60_000;
const REMEMBERED_TYPES: usize = 64;

/// Of one variant.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Outcomes {
    pub users: u64,
    /// Those who bought anything.
    pub buyers: u64,
    /// Those who clicked on one of the experiment's lists.
    pub clickers: u64,
    /// What each user spent, less refunds, unless that is 0.
    pub revenues: Vec<f64>,
}

struct Participant {
    first_seen: Millis,
    revenue: f64,
    variant: u8,
    has_bought: bool,
}

impl Results {
    /// Splits the users by the last bits of a hash, into as many parts as it takes.
    pub(super) fn outcomes(&mut self, experiment: Millis, variants: usize) -> Result<Vec<Outcomes>> {
        let most = self.users_per_pass;
        let hasher = foldhash::quality::RandomState::default();
        let mut outcomes = vec![Outcomes::default(); variants];
        let mut parts = vec![(0, 1)];
        while let Some((remainder, divisor)) = parts.pop() {
            let key = |user: &str| Some(hasher.hash_one(user)).filter(|hash| hash % divisor == remainder);
            let mut users = HashMap::default();
            let mut clickers = vec![0; variants];
            self.log.scan_exposures(experiment, |user, exposure| {
                let variant = exposure.arm.variant.min(variants - 1);
                if let Some(key) = key(user).filter(|_| users.len() <= most) {
                    clickers[variant] += u64::from(exposure.clicked);
                    let variant = variant as u8;
                    users.insert(
                        key,
                        Participant { first_seen: exposure.time, revenue: 0.0, variant, has_bought: false },
                    );
                }
            })?;
            if users.len() > most {
                parts.extend([(remainder, 2 * divisor), (remainder + divisor, 2 * divisor)]);
                continue;
            }
            self.add_events(experiment, key, &mut users)?;
            outcomes.iter_mut().zip(clickers).for_each(|(outcomes, clickers)| outcomes.clickers += clickers);
            for user in users.into_values() {
                let outcomes = &mut outcomes[usize::from(user.variant)];
                outcomes.users += 1;
                outcomes.buyers += u64::from(user.has_bought);
                outcomes.revenues.extend((user.revenue != 0.0).then_some(user.revenue));
            }
        }
        // The order of a hash map would move the last digits of sums from one report to the next.
        outcomes.iter_mut().for_each(|outcomes| outcomes.revenues.sort_unstable_by(f64::total_cmp));
        Ok(outcomes)
    }

    fn add_events(
        &mut self,
        start: Millis,
        key: impl Fn(&str) -> Option<u64>,
        users: &mut HashMap<u64, Participant>,
    ) -> Result<()> {
        let mut classes = Vec::<(String, Option<EventClass>)>::new();
        let mut class = |event: &str| match classes.iter().find(|(name, _)| name == event) {
            Some(&(_, class)) => class,
            None => {
                let class = class_of(&self.settings, event);
                classes.extend((classes.len() < REMEMBERED_TYPES).then(|| (event.into(), class)));
                class
            }
        };
        Ok(self.state.scan_events(sequence_before(start - CLOCK_SKEW), |deed| {
            let Some(act) = act_of(class(deed.event), deed).filter(|&act| act != Act::Click) else { return };
            let user = key(deed.user).and_then(|key| users.get_mut(&key));
            if let Some(user) = user.filter(|user| deed.latest_time >= user.first_seen) {
                user.has_bought |= act == Act::Purchase;
                user.revenue += act.earnings(deed.revenue);
            }
        })?)
    }
}

//! Holds events out. Unless repeats are asked for, no pair is tested that was trained on.

use std::ops::Range;

use alsike_engine::events::EventLog;
use alsike_engine::time::Millis;

/// A split by time must leave this many users with events on both sides, or each user's latest are held out instead.
const LEAST_SPANNING_USERS: usize = 200;

/// A random number that depends on nothing but its arguments: the output function of SplitMix64, applied twice.
pub(crate) fn hash(seed: u64, a: usize, b: usize) -> u64 {
    let mix = |state: u64| {
        let state = state.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let state = (state ^ state >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let state = (state ^ state >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        state ^ state >> 31
    };
    mix(mix(seed) ^ ((a as u64) << 32 | b as u64))
}

/// Whether a draw falls within `share`.
pub(crate) fn is_drawn(draw: u64, share: f64) -> bool {
    (draw as f64) < share * u64::MAX as f64
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Method {
    /// The latest events of the log.
    Time,
    /// The latest events of each user.
    UserTime,
    Random,
}

#[derive(Clone, Copy, Debug)]
pub struct SplitOptions {
    /// Otherwise by time if there are times or positions, and else at random.
    pub method: Option<Method>,
    pub share: f64,
    pub seed: u64,
    /// Also holds out repeats of a pair that is trained on.
    pub repeats: bool,
}

pub struct Split {
    pub train: EventLog,
    pub test: EventLog,
    /// All that came after a cut in time, if `test` leaves out repeats among it.
    pub test_with_repeats: Option<EventLog>,
    pub description: String,
}

#[derive(Clone, Copy, PartialEq)]
enum Part {
    Train,
    Test,
    Neither,
}

impl Split {
    /// `None` if a split by time is asked of a log with no times.
    pub fn new(log: &EventLog, options: SplitOptions) -> Option<Self> {
        let SplitOptions { share, seed, .. } = options;
        let timeline = log.timeline();
        let cut = timeline.as_ref().map(|timeline| timeline.quantile(1.0 - share));
        let latest = timeline.map_or(Millis::MAX, |timeline| timeline.reference);
        let is_ordered = cut.is_some() || log.has_positions();
        let method = options.method.unwrap_or_else(|| match time_cut(log, share) {
            Some(_) => Method::Time,
            None if is_ordered => Method::UserTime,
            None => Method::Random,
        });
        let percent = format!("{:.0}%", 100.0 * share);
        let description = match method {
            Method::Time => {
                format!("the latest {percent} of events, from {}", jiff::Timestamp::from_millisecond(cut?).ok()?)
            }
            Method::UserTime => is_ordered.then(|| format!("the latest {percent} of each user's items"))?,
            Method::Random => format!("a random {percent} of pairs"),
        };

        let mut parts = vec![Part::Train; log.len()];
        let mut pairs = Vec::new();
        let items = &log.columns.items;
        let times = &log.columns.times;
        // An event from a wrong clock cannot be placed before or after a cut.
        let is_misdated = |at: usize| method != Method::Random && times[at] > latest;
        for user in 0..log.users.len() {
            let draw = |at: usize| hash(!seed, user, items[at] as usize);
            pairs.clear();
            pairs.extend(log.pairs(user).filter(|pair| !is_misdated(pair.start)));
            if pairs.is_empty() {
                continue;
            }
            match (method, cut) {
                (Method::Time, Some(cut)) => {
                    for pair in &pairs {
                        let part = if times[pair.start] >= cut || options.repeats { Part::Test } else { Part::Neither };
                        pair.clone().filter(|&at| times[at] >= cut).for_each(|at| parts[at] = part);
                    }
                }
                (Method::UserTime, _) => {
                    pairs.sort_unstable_by_key(|pair| (times[pair.start], draw(pair.start)));
                    // Rounded at random, so that short histories give their share too.
                    let rounding = hash(seed, user, 0) as f64 / u64::MAX as f64;
                    let held = ((pairs.len() as f64 * share + rounding) as usize).min(pairs.len() - 1);
                    pairs[pairs.len() - held..].iter().for_each(|pair| parts[pair.clone()].fill(Part::Test));
                    if options.repeats && held > 0 {
                        let cut = times[pairs[pairs.len() - held].start];
                        repeats(&pairs).filter(|&at| times[at] >= cut).for_each(|at| parts[at] = Part::Test);
                    }
                }
                _ => {
                    let held = pairs.iter().filter(|pair| is_drawn(draw(pair.start), share));
                    held.take(pairs.len() - 1).for_each(|pair| parts[pair.clone()].fill(Part::Test));
                    let is_held = |&at: &usize| options.repeats && is_drawn(hash(seed, user, at), share);
                    repeats(&pairs).filter(is_held).for_each(|at| parts[at] = Part::Test);
                }
            }
        }
        let select = |part| log.select(|_, at| parts[at] == part && !is_misdated(at));
        let (train, test) = rayon::join(|| select(Part::Train), || select(Part::Test));
        let later = || log.select(|_, at| parts[at] != Part::Train && !is_misdated(at));
        Some(Self { train, test, test_with_repeats: parts.contains(&Part::Neither).then(later), description })
    }
}

/// The time from which the latest `share` of a log is held out, if enough users have events on both sides of it.
pub(crate) fn time_cut(log: &EventLog, share: f64) -> Option<Millis> {
    let timeline = log.timeline()?;
    Some(timeline.quantile(1.0 - share))
        .filter(|&cut| spanning_users(log, cut, timeline.reference) >= LEAST_SPANNING_USERS)
}

/// The positions of all events but the first of each pair.
fn repeats(pairs: &[Range<usize>]) -> impl Iterator<Item = usize> {
    pairs.iter().flat_map(|pair| pair.start + 1..pair.end)
}

/// Users with an event before `cut`, and a new item between it and `latest`.
fn spanning_users(log: &EventLog, cut: Millis, latest: Millis) -> usize {
    let firsts = |user| log.pairs(user).map(|pair| log.columns.times[pair.start]);
    let spans =
        |&user: &usize| firsts(user).any(|time| (cut..=latest).contains(&time)) && firsts(user).any(|time| time < cut);
    (0..log.users.len()).filter(spans).take(LEAST_SPANNING_USERS).count()
}

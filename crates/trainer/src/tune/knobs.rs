//! The settings that can be searched, and the steps that each takes.

use alsike_engine::settings::{Blend, RegScaling, Settings};

/// The factors of a tuned model take at most this much memory.
const MOST_FACTOR_BYTES: usize = 2 << 30;
const MOST_TUNED_FACTORS: usize = 256;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Way {
    Up,
    Down,
}

type Turn = Box<dyn Fn(&mut Settings, Way) -> Option<()> + Sync>;

pub(super) struct Knob {
    pub name: String,
    /// Takes one step, or gives `None` at the end of the range.
    pub turn: Turn,
    /// The share by which a step from these settings has to gain.
    pub toll: fn(&Settings, Way) -> f64,
}

fn knob(name: &str, turn: impl Fn(&mut Settings, Way) -> Option<()> + Sync + 'static) -> Knob {
    Knob { name: name.into(), turn: Box::new(turn), toll: |_, _| 0.0 }
}

fn scale(value: &mut f32, way: Way, ratio: f32, range: std::ops::RangeInclusive<f32>) -> Option<()> {
    *value = if way == Way::Up { *value * ratio } else { *value / ratio };
    range.contains(&value.abs()).then_some(())
}

/// Moves to the next of `rungs`, which rise.
fn climb<T: Copy + PartialOrd>(value: &mut T, way: Way, rungs: &[T]) -> Option<()> {
    *value = *match way {
        Way::Up => rungs.iter().find(|rung| **rung > *value),
        Way::Down => rungs.iter().rfind(|rung| **rung < *value),
    }?;
    Some(())
}

/// Up is towards forgetting faster. Half-lives are shares of the log's length, so the unit of time does not matter.
fn forget(half_life: &mut Option<f32>, way: Way, span_days: f32, longest: f32, may_be_off: bool) -> Option<()> {
    *half_life = match (*half_life, way) {
        (None, Way::Up) => Some(span_days * longest),
        (None, Way::Down) => return None,
        (Some(days), Way::Up) => Some(Some(days / 2.5).filter(|&days| days > span_days / 2000.0)?),
        (Some(days), Way::Down) if days * 2.4 < span_days * longest => Some(days * 2.5),
        (Some(_), Way::Down) => may_be_off.then_some(None)?,
    };
    Some(())
}

pub(super) fn reg(ratio: f32) -> Knob {
    // Quality is nearly flat under the best value, so noise alone would lead far down.
    let toll = |_: &Settings, way| if way == Way::Down { 0.005 } else { 0.0 };
    Knob { toll, ..knob("reg", move |it, way| scale(&mut it.objective.reg, way, ratio, 1e-7..=1e5)) }
}

/// Good pairs of `alpha` and `reg` lie on a ridge, which `reg` follows if it is open.
pub(super) fn alpha(ratio: f32, with_reg: bool) -> Knob {
    knob("alpha", move |it, way| {
        scale(&mut it.objective.reg, way, if with_reg { ratio.powf(0.6) } else { 1.0 }, 0.0..=1e9)?;
        scale(&mut it.objective.alpha, way, ratio, 0.1..=5000.0)
    })
}

pub(super) fn item_prior() -> Knob {
    knob("item prior", |it, way| climb(&mut it.item_prior, way, &[false, true]))
}

pub(super) fn bias_reg(ratio: f32) -> Knob {
    knob("bias_reg", move |it, way| scale(&mut it.objective.bias_reg, way, ratio * ratio, 0.1..=1000.0))
}

/// A `reg` that the user fixed is on the scale of one of these.
pub(super) fn reg_scaling() -> Knob {
    knob("reg_scaling", |it, way| {
        let order = [RegScaling::None, RegScaling::Count, RegScaling::Frequency];
        let at = order.iter().position(|&scaling| scaling == it.objective.reg_scaling)?;
        it.objective.reg_scaling = order[(at + if way == Way::Up { 1 } else { 2 }) % 3];
        Some(())
    })
}

pub(super) fn with_count_scaling(settings: &mut Settings) {
    // The same penalty for a row of a hundred ratings.
    settings.objective.reg /= 100.0;
    settings.objective.reg_scaling = RegScaling::Count;
}

pub(super) fn factors(users: usize, items: usize) -> Knob {
    let most = MOST_TUNED_FACTORS.min(MOST_FACTOR_BYTES / 4 / (users + items)).min(users.min(items));
    let rungs: Vec<usize> = [4, 8, 16, 32, 64, 128, 256].into_iter().filter(|&rung| rung <= most.max(64)).collect();
    // Each doubling costs twice what the last did, in training and in serving.
    let toll = |it: &Settings, way| if way == Way::Up { 0.003 * it.factors as f64 / 64.0 } else { 0.0 };
    Knob { toll, ..knob("factors", move |it, way| climb(&mut it.factors, way, &rungs)) }
}

pub(super) fn damping() -> Knob {
    knob("damping", |it, way| climb(&mut it.damping, way, &[0.0, 0.25, 0.5, 0.75, 1.0]))
}

pub(super) fn half_life(span_days: f32) -> Knob {
    knob("decay", move |it, way| forget(&mut it.half_life_days, way, span_days, 0.4, true))
}

pub(super) fn event_weight(kind: &str) -> Knob {
    let kind = kind.to_owned();
    knob(&format!("weight of {kind}"), move |it, way| {
        scale(it.event_weights.get_mut(&kind)?, way, 4.0, 0.001..=1000.0)?;
        // Views are the commonest held-out events, so they would otherwise come to outweigh purchases.
        let weight_and_class = |name: &str| Some((*it.event_weights.get(name)?, *it.event_classes.get(name)?));
        let (weight, class) = weight_and_class(&kind)?;
        let others = it.types().filter_map(|(name, _)| weight_and_class(name));
        let mut rivals = others.filter(|&(other, of_other)| weight > 0.0 && other > 0.0 && of_other != class);
        rivals.all(|(other, of_other)| if class < of_other { weight > other } else { weight < other }).then_some(())
    })
}

pub(super) fn popular_half_life(span_days: f32) -> Knob {
    knob("popular list", move |it, way| forget(&mut it.popular_half_life_days, way, span_days, 1.0, false))
}

pub(super) fn trend_strength(span_days: f32) -> Knob {
    knob("trend", move |it, way| {
        climb(&mut it.trend.strength, way, &[0.0, 0.15, 0.3, 0.45, 0.6, 0.8, 1.0, 1.4, 2.0, 3.0])?;
        let half_life = it.trend.half_life_days.or(it.popular_half_life_days).unwrap_or(span_days / 30.0);
        it.trend.half_life_days = (it.trend.strength > 0.0).then_some(half_life);
        Some(())
    })
}

pub(super) fn trend_half_life(span_days: f32) -> Knob {
    knob("trend", move |it, way| {
        it.trend.half_life_days?;
        forget(&mut it.trend.half_life_days, way, span_days, 1.0, false)
    })
}

pub(super) fn trend_popularity() -> Knob {
    let rungs = [-0.6, -0.45, -0.3, -0.2, -0.1, 0.0, 0.1, 0.2, 0.35, 0.5, 0.75, 1.0, 1.5, 2.0, 3.0];
    knob("popularity", move |it, way| climb(&mut it.trend.popularity, way, &rungs))
}

fn of_blend(name: &str, turn: impl Fn(&mut Blend, Way) -> Option<()> + Sync + 'static) -> Knob {
    knob(name, move |it, way| turn(it.neighbours.as_mut()?, way))
}

pub(super) fn blend_weight() -> Knob {
    of_blend("blend", |it, way| climb(&mut it.weight, way, &[0.05, 0.12, 0.22, 0.35, 0.5, 0.65, 0.8, 0.92, 0.99]))
}

pub(super) fn target_power() -> Knob {
    of_blend("neighbours", |it, way| {
        climb(&mut it.links.target_power, way, &[0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.8, 1.0])
    })
}

pub(super) fn sharpness() -> Knob {
    of_blend("neighbours", |it, way| climb(&mut it.links.sharpness, way, &[0.7, 1.0, 1.4, 1.9]))
}

pub(super) fn links() -> Vec<Knob> {
    const POWERS: [f32; 7] = [0.0, 0.2, 0.4, 0.6, 0.8, 1.0, 1.3];
    let count = of_blend("neighbours", |it, way| climb(&mut it.links.count, way, &[25, 50, 100, 200]));
    vec![
        target_power(),
        sharpness(),
        of_blend("neighbours", |it, way| climb(&mut it.links.source_power, way, &POWERS)),
        of_blend("neighbours", |it, way| climb(&mut it.links.user_power, way, &POWERS)),
        Knob { toll: |_, way| if way == Way::Up { 0.003 } else { 0.0 }, ..count },
    ]
}

pub(super) fn history_power() -> Knob {
    of_blend("neighbours", |it, way| climb(&mut it.history_power, way, &[0.0, 0.5, 1.0]))
}

pub(super) fn vote_half_life(span_days: f32) -> Knob {
    of_blend("neighbours", move |it, way| forget(&mut it.half_life_days, way, span_days, 0.25, true))
}

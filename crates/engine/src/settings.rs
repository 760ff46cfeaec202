//! Everything that the user or the tuner chooses about a model.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::event_class::{EventClass, Marks};
use crate::ranker::Ranker;

pub const MAX_FACTORS: usize = 1024;
pub const MAX_ITERATIONS: usize = 1000;
const MAX_NEIGHBOURS: usize = 2000;

/// How a row's penalty grows with its events.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RegScaling {
    /// `reg`
    None,
    /// `reg · n`, as in Spark.
    Count,
    /// `reg · (alpha · n + rows on the other side)`, after Rendle et al., arXiv 2110.14037.
    Frequency,
}

/// The loss that ALS minimises.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Objective {
    pub explicit: bool,
    pub nonnegative: bool,
    /// The confidence that one unit of implicit feedback adds.
    pub alpha: f32,
    pub reg: f32,
    pub reg_scaling: RegScaling,
    /// The penalty on the biases of an explicit model, never scaled.
    pub bias_reg: f32,
}

impl Objective {
    /// How many of a row's events its penalty grows with.
    #[inline]
    pub fn counted(&self, values: &[f32]) -> usize {
        if self.explicit { values.len() } else { values.iter().filter(|&&value| value > 0.0).count() }
    }

    /// A row's `λ`.
    #[inline]
    pub fn penalty(&self, counted: f32, other_rows: usize) -> f32 {
        match self.reg_scaling {
            RegScaling::None => self.reg,
            RegScaling::Count => self.reg * counted,
            RegScaling::Frequency => {
                self.reg * (if self.explicit { 1.0 } else { self.alpha } * counted + other_rows as f32)
            }
        }
    }
}

/// Multiplies an item's positive scores by `((recent + 0.5) / (total + 5))^strength · (total + 5)^popularity`,
/// divided by the largest such factor. `total` counts the item's users, and `recent` counts them with decay.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Trend {
    pub half_life_days: Option<f32>,
    pub strength: f32,
    pub popularity: f32,
}

/// RP3β links from item to item: the `count` strongest of each row of `Dᵢ^-source · Xᵀ · Dᵤ^-user · X · Dᵢ^-target`,
/// each raised to `sharpness`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Links {
    pub count: usize,
    pub source_power: f32,
    pub user_power: f32,
    pub target_power: f32,
    /// Above 1, one strong link counts for more than several weak ones.
    pub sharpness: f32,
}

/// How RP3β neighbours join the score.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Blend {
    /// The neighbours' share, from 0 to 1.
    pub weight: f32,
    /// A history item votes with its strength to this power.
    pub history_power: f32,
    /// Votes halve with this much time before the user's latest event.
    pub half_life_days: Option<f32>,
    #[serde(flatten)]
    pub links: Links,
}

/// The settings of [what goes with a cart](crate::together). The default is the cosine of two items' sets of users.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Together {
    /// Whether the groups are baskets, and not whole histories.
    pub by_baskets: bool,
    /// The weakest class of event that counts.
    pub weakest: EventClass,
    /// The fewest groups that two items have to share.
    pub support: usize,
    pub discount: f32,
    pub smoothing: f32,
    pub target_power: f32,
    pub sharpness: i32,
}

impl Default for Together {
    fn default() -> Self {
        Self {
            by_baskets: false,
            weakest: EventClass::View,
            support: 1,
            discount: 0.0,
            smoothing: 0.0,
            target_power: 0.5,
            sharpness: 1,
        }
    }
}

impl Together {
    #[inline]
    pub fn takes(&self, marks: Marks) -> bool {
        marks.strongest().is_some_and(|class| class <= self.weakest)
    }
}

/// How much each signal of what follows what adds, where the best item by taste has 1.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct SequenceWeights {
    /// Of the close links from the last step and the last few, and of the far links from the last few and many.
    pub links: [f32; 4],
    /// Of the factors of the last few steps and of many.
    pub factors: [f32; 2],
}

/// How embeddings stand in for events. [`content`](crate::content) has the formula.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct ContentSettings {
    /// The sharpness of the kernel of the map from embeddings to factors.
    pub sharpness: f32,
    /// The penalty of the map from embeddings to factors.
    pub reg: f32,
    pub link_weight: f32,
    /// What gave held-out items their share of the lists.
    pub boost: f32,
    /// How far the boost may rise to give a catalogue's own new items their share.
    pub most_boost: f32,
    pub rare_users: f32,
}

/// What is known of a model that Spark trained, besides its factors.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Imported {
    /// Whether the objective is the one that it was trained to.
    pub has_objective: bool,
    pub has_histories: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Settings {
    /// ALS alone, on the values as they are.
    pub plain: bool,
    pub factors: usize,
    pub iterations: usize,
    pub seed: u64,
    #[serde(flatten)]
    pub objective: Objective,
    /// For an explicit model: pulls each item towards what its raters suggest, and not towards zero.
    pub item_prior: bool,
    /// Totals are raised to this power: 1 keeps them, and 0 makes every pair count alike.
    pub damping: f32,
    /// A pair's strength halves with this much time since its last event.
    pub half_life_days: Option<f32>,
    pub event_weights: BTreeMap<String, f32>,
    /// The class of each type. It has the empty name if the files have no types.
    #[serde(default)]
    pub event_classes: BTreeMap<String, EventClass>,
    /// Those that the user chose, and that a later training therefore reuses.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub given_classes: BTreeMap<String, EventClass>,
    /// The types that hide an item, if the user chose them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hide_after: Option<Vec<String>>,
    /// What the values of an item are divided by, for those that are sold in other units than the rest.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub units: BTreeMap<String, f32>,
    #[serde(default)]
    pub together: Together,
    /// The half-life of the counts behind the popular list.
    pub popular_half_life_days: Option<f32>,
    pub trend: Trend,
    pub neighbours: Option<Blend>,
    /// Present if the order of events helps.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sequence: Option<SequenceWeights>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ranker: Option<Ranker>,
    /// Whether a user's events at one time are one step of their order.
    #[serde(default)]
    pub steps_are_baskets: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub content: Option<ContentSettings>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub imported: Option<Imported>,
}

#[derive(Debug, thiserror::Error)]
#[error("{name} must be between {least} and {most}, not {value}")]
pub struct SettingError {
    name: String,
    value: f32,
    least: f32,
    most: f32,
}

impl Settings {
    /// ALS alone, on events with no types.
    pub fn plain(factors: usize, objective: Objective) -> Self {
        Self {
            plain: true,
            factors,
            iterations: 10,
            seed: 0,
            objective,
            item_prior: false,
            damping: 1.0,
            half_life_days: None,
            event_weights: BTreeMap::new(),
            event_classes: BTreeMap::from([(String::new(), EventClass::Purchase)]),
            given_classes: BTreeMap::new(),
            hide_after: None,
            units: BTreeMap::new(),
            together: Together::default(),
            popular_half_life_days: None,
            trend: Trend::default(),
            neighbours: None,
            sequence: None,
            ranker: None,
            steps_are_baskets: false,
            content: None,
            imported: None,
        }
    }

    pub fn check(&self) -> Result<(), SettingError> {
        let within = |name: &str, value: f32, least: f32, most: f32| match (least..=most).contains(&value) {
            true => Ok(()),
            false => Err(SettingError { name: name.into(), value, least, most }),
        };
        within("factors", self.factors as f32, 1.0, MAX_FACTORS as f32)?;
        within("iterations", self.iterations as f32, 1.0, MAX_ITERATIONS as f32)?;
        within("alpha", self.objective.alpha, 0.0, 1e6)?;
        within("reg", self.objective.reg, 1e-9, 1e9)?;
        within("bias_reg", self.objective.bias_reg, 1e-9, 1e9)?;
        within("damping", self.damping, 0.0, 1.0)?;
        within("trend.strength", self.trend.strength, 0.0, 8.0)?;
        within("trend.popularity", self.trend.popularity, -2.0, 4.0)?;
        for (event, &weight) in &self.event_weights {
            within(&format!("the weight of {event}"), weight, -1e6, 1e6)?;
        }
        for (item, &unit) in &self.units {
            within(&format!("the unit of {item}"), unit, 1.0, f32::MAX)?;
        }
        within("together.discount", self.together.discount, 0.0, 100.0)?;
        within("together.smoothing", self.together.smoothing, 0.0, 1e6)?;
        within("together.target_power", self.together.target_power, 0.0, 1.0)?;
        within("together.sharpness", self.together.sharpness as f32, 1.0, 4.0)?;
        for weight in self.sequence.iter().flat_map(|weights| weights.links.into_iter().chain(weights.factors)) {
            within("a weight of sequence", weight, 0.0, 1e6)?;
        }
        let blend_half_life = self.neighbours.and_then(|blend| blend.half_life_days);
        let half_lives = [self.half_life_days, self.popular_half_life_days, self.trend.half_life_days, blend_half_life];
        for days in half_lives.into_iter().flatten() {
            within("half_life_days", days, 1e-12, 1e9)?;
        }
        if let Some(Blend { weight, history_power, links, .. }) = self.neighbours {
            within("neighbours.weight", weight, 0.0, 1.0)?;
            within("neighbours.count", links.count as f32, 1.0, MAX_NEIGHBOURS as f32)?;
            for power in [history_power, links.source_power, links.user_power, links.target_power, links.sharpness] {
                within("a power of neighbours", power, 0.0, 2.0)?;
            }
        }
        if let Some(ContentSettings { sharpness, reg, link_weight, boost, most_boost, rare_users }) = self.content {
            within("content.sharpness", sharpness, 0.01, 100.0)?;
            within("content.reg", reg, 1e-3, 1e6)?;
            within("content.link_weight", link_weight, 0.0, 1000.0)?;
            within("content.boost", boost, 1e-4, 1000.0)?;
            within("content.most_boost", most_boost, boost, 1000.0)?;
            within("content.rare_users", rare_users, 0.0, 1000.0)?;
        }
        Ok(())
    }
}

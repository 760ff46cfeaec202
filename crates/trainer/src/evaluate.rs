//! A model beside its baselines on held-out events, all ranked by the public `Recommender`.

use std::collections::BTreeMap;
use std::sync::Arc;

use alsike_engine::content::users_by_item;
use alsike_engine::ids::Item;
use alsike_engine::matrix::Matrix;
use alsike_engine::model::{Factors, Model, Side};
use alsike_engine::quality::{Baseline, ColdQuality, Quality};
use alsike_engine::recommender::{Recommender, Similarity};
use alsike_engine::settings::{Blend, Objective, RegScaling, Settings, Trend};
use alsike_engine::solver::Gram;
use serde::Serialize;

use crate::als::{Als, Finish};
use crate::assemble::TrainingSet;
use crate::error::Error;
use crate::metrics::{Estimate, TestRows, Truth, rating_metrics};
use crate::next_step::most_bought;

const HISTORY_LENGTHS: [(usize, &str); 6] =
    [(2, "1–2"), (5, "3–5"), (15, "6–15"), (50, "16–50"), (150, "51–150"), (usize::MAX, "over 150")];
/// Items by falling popularity, cut at these shares of the catalogue.
const POPULARITY_BANDS: [(f64, &str); 4] = [(0.01, "top 1%"), (0.1, "next 9%"), (0.4, "next 30%"), (1.0, "last 60%")];
const SAMPLES: usize = 6;
const SAMPLE_LENGTH: usize = 10;

/// One figure for the model and each baseline, on a part of the held-out events.
#[derive(Debug, Serialize)]
pub struct Slice {
    pub label: &'static str,
    /// Users, or held-out pairs.
    pub size: usize,
    pub model: f64,
    pub baselines: BTreeMap<Baseline, f64>,
}

#[derive(Debug)]
pub struct SampleList {
    pub user: String,
    pub history_length: usize,
    /// The latest first.
    pub history: Vec<Item>,
    /// Each with whether it was held out for this user.
    pub list: Vec<(Item, bool)>,
}

#[derive(Debug, Serialize)]
pub struct Report {
    #[serde(flatten)]
    pub quality: Quality,
    pub test: TestRows,
    /// On each user's first held-out item or basket alone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<Quality>,
    pub ndcg_by_history_length: Vec<Slice>,
    /// The share of held-out pairs that the lists found.
    pub recall_by_item_popularity: Vec<Slice>,
    #[serde(skip)]
    pub samples: Vec<SampleList>,
    /// Whoever read the events fills it in.
    #[serde(skip)]
    pub data: DataOrigin,
}

/// What was evaluated, for a reader who finds the report later.
#[derive(Debug, Default)]
pub struct DataOrigin {
    /// The names of the files and queries.
    pub sources: Vec<String>,
    pub events: usize,
    /// The first and last times of the events.
    pub period: Option<(String, String)>,
}

/// `model` with nothing but the votes of its neighbours.
pub(crate) fn neighbours_alone(data: &TrainingSet, model: &Model, blend: Blend) -> Model {
    let side = |rows| Side { factors: Matrix::zeros(rows, 1), biases: Vec::new() };
    let factors =
        Factors { users: side(model.users.len()), items: side(model.items.len()), item_gram: Gram::diagonal(&[0.0]) };
    let settings = Settings {
        factors: 1,
        objective: Objective { explicit: false, ..model.settings.objective },
        trend: Trend::default(),
        neighbours: Some(Blend { weight: 1.0, ..blend }),
        sequence: None,
        ranker: None,
        ..model.settings.clone()
    };
    let is_same = model.settings.neighbours.is_some_and(|own| own.links == blend.links);
    let links = model.neighbours.clone().filter(|_| is_same).unwrap_or_else(|| data.links(&settings, blend.links));
    data.model(&settings, model.calibration, Arc::new(factors), Some(links))
}

pub(crate) fn biases_alone(data: &TrainingSet, model: &Model) -> Result<Model, Error> {
    // One factor, which the penalty holds at zero.
    let objective =
        Objective { reg: 1e9, reg_scaling: RegScaling::None, nonnegative: false, ..model.settings.objective };
    let settings = Settings { factors: 1, objective, item_prior: false, ..model.settings.clone() };
    let (calibration, problem) = data.problem(&settings)?;
    let mut als = Als::new(problem, &settings);
    [Finish::Plain; 4].into_iter().try_for_each(|finish| als.iterate(finish))?;
    Ok(data.model(&settings, calibration, als.into_factors(), None))
}

/// `truth` is of cold items. `None` if it has none.
pub fn cold_quality(model: &Model, truth: Truth, k: usize) -> Option<ColdQuality> {
    let items =
        model.content.as_ref().filter(|_| !truth.wanted.is_empty())?.users.iter().filter(|&&users| users == 0).count();
    let recommender = Recommender::new(model.clone());
    let mut among_all = truth.ranking_metrics(&truth.lists(&recommender, k, false), k, model.items.len());
    let truth = truth.among_cold(model);
    let mut among_cold = truth.ranking_metrics(&truth.lists(&recommender, k, false), k, items);
    if !truth.ratings.is_empty() {
        among_all.extend(rating_metrics(&truth.errors(model)));
        among_cold.extend(rating_metrics(&truth.errors(model)));
    }
    let alike = truth.lists_by(usize::MAX, &recommender, k, |profile, options| {
        recommender.similar(
            &Vec::from_iter(profile.items().iter().map(|&item| Item(item))),
            Similarity::Content,
            profile,
            options,
        )
    });
    let content_similarity = truth.ranking_metrics(&alike, k, items);
    Some(ColdQuality { items, users: truth.wanted.len(), among_cold, content_similarity, among_all })
}

/// `blend` sets up the baseline of neighbours alone.
pub fn report(
    model: &Model,
    blend: Blend,
    truth: &Truth,
    cold: Option<ColdQuality>,
    k: usize,
    split: String,
) -> Result<Report, Error> {
    if truth.wanted.is_empty() && truth.ratings.is_empty() && cold.is_none() {
        return Err(Error::NothingHeldOut {
            reason: "no held-out event is of a known user and a known item new to them",
        });
    }
    let data = TrainingSet::of(model);
    let lists_of = |model: Model, popular| truth.lists(&Recommender::new(model), k, popular);
    let popular = |popular_half_life_days| {
        let settings = Settings { popular_half_life_days, neighbours: None, sequence: None, ..model.settings.clone() };
        lists_of(data.model(&settings, model.calibration, model.factors.clone(), None), true)
    };
    let own = lists_of(model.clone(), false);
    let mut others = BTreeMap::from([(Baseline::Popular, popular(None))]);
    if model.calibration.reference_time.is_some() {
        others.insert(Baseline::RecentlyPopular, popular(model.settings.popular_half_life_days.or(Some(14.0))));
    }
    others.insert(Baseline::Neighbours, lists_of(neighbours_alone(&data, model, blend), false));
    others.extend(truth.has_repeats().then(|| (Baseline::MostBought, most_bought(model, truth, k))));

    let measure = |lists: &[Vec<Item>]| truth.ranking_metrics(lists, k, model.items.len());
    let baselines = others.iter().map(|(&baseline, lists)| (baseline, measure(lists))).collect();
    let mut quality = Quality { split, k, users: truth.wanted.len(), model: measure(&own), baselines, cold };
    if !truth.ratings.is_empty() {
        quality.model.extend(rating_metrics(&truth.errors(model)));
        quality.baselines.insert(Baseline::Biases, rating_metrics(&truth.errors(&biases_alone(&data, model)?)));
    }
    let comparison = Comparison { model, truth, k, own, others };
    Ok(Report {
        quality,
        test: truth.counts,
        next: None,
        ndcg_by_history_length: comparison.by_history_length(),
        recall_by_item_popularity: comparison.by_item_popularity(),
        samples: comparison.samples(),
        data: DataOrigin::default(),
    })
}

/// Everyone's lists for the same users.
struct Comparison<'a> {
    model: &'a Model,
    truth: &'a Truth,
    k: usize,
    own: Vec<Vec<Item>>,
    others: BTreeMap<Baseline, Vec<Vec<Item>>>,
}

impl Comparison<'_> {
    /// `cases` gives a label's index and a value for each user or pair.
    fn slices(&self, labels: &[&'static str], cases: impl Fn(&[Vec<Item>]) -> Vec<(usize, f64)>) -> Vec<Slice> {
        let own = cases(&self.own);
        let others: Vec<_> = self.others.iter().map(|(&baseline, lists)| (baseline, cases(lists))).collect();
        let slice = |(at, &label): (usize, _)| {
            let mean =
                |cases: &[(usize, f64)]| Estimate::of(cases.iter().filter(|case| case.0 == at).map(|case| case.1)).mean;
            let baselines = others.iter().map(|(baseline, cases)| (*baseline, mean(cases))).collect();
            Slice { label, size: own.iter().filter(|case| case.0 == at).count(), model: mean(&own), baselines }
        };
        labels.iter().enumerate().map(slice).filter(|slice| slice.size > 0).collect()
    }

    fn by_history_length(&self) -> Vec<Slice> {
        let band = |user| HISTORY_LENGTHS.partition_point(|&(most, _)| most < self.model.histories.of(user).len());
        self.slices(&HISTORY_LENGTHS.map(|(_, label)| label), |lists| {
            let judged = self.truth.wanted.iter().zip(self.truth.judge(lists, self.k));
            judged.map(|(&(user, _), judgement)| (band(user), judgement.ndcg)).collect()
        })
    }

    fn by_item_popularity(&self) -> Vec<Slice> {
        let users = users_by_item(&self.model.histories, self.model.items.len());
        let mut order: Vec<usize> = (0..users.len()).collect();
        order.sort_by_key(|&item| !users[item]);
        let mut bands = vec![0; users.len()];
        for (rank, item) in order.into_iter().enumerate() {
            bands[item] = POPULARITY_BANDS.partition_point(|&(share, _)| share <= rank as f64 / users.len() as f64);
        }
        let bands = &bands;
        self.slices(&POPULARITY_BANDS.map(|(_, label)| label), |lists| {
            let pairs = self.truth.wanted.iter().zip(lists);
            pairs
                .flat_map(|((_, wanted), list)| {
                    wanted.iter().map(move |item| (bands[item.row()], list.contains(item).into()))
                })
                .collect()
        })
    }

    /// Users at even steps through all, whatever their lists are like.
    fn samples(&self) -> Vec<SampleList> {
        let users = self.truth.wanted.iter().zip(&self.own).step_by(self.own.len().div_ceil(SAMPLES).max(1));
        users
            .map(|((user, wanted), list)| {
                let mut history: Vec<_> = self.model.histories.of(*user).collect();
                history.sort_by_key(|pair| !pair.last_time);
                SampleList {
                    user: self.model.users.get(user.0).into(),
                    history_length: history.len(),
                    history: history.iter().take(SAMPLE_LENGTH).map(|pair| pair.item).collect(),
                    list: list.iter().take(SAMPLE_LENGTH).map(|&item| (item, wanted.contains(item))).collect(),
                }
            })
            .collect()
    }
}

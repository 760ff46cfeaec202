//! Random models, and their exact arithmetic in `f64`.

use std::sync::Arc;

use alsike_engine::catalog::{Catalog, Column, Field, FieldType, Value};
use alsike_engine::event_class::{EventClass, Marks};
use alsike_engine::histories::Histories;
use alsike_engine::ids::Ids;
use alsike_engine::matrix::Matrix;
use alsike_engine::model::{Factors, Model, Side};
use alsike_engine::ranker::{Network, Parameters, Ranker};
use alsike_engine::rp3beta::Rp3Beta;
use alsike_engine::sequence::{Reach, Sequence, Steps};
use alsike_engine::settings::{Blend, Links, Objective, RegScaling, SequenceWeights, Settings};
use alsike_engine::solver::Gram;
use alsike_engine::sparse::{CsrIndices, Sparse};
use alsike_engine::weighting::{Calibration, RatingScale, ValueKind, Weighting};
use bytemuck::Zeroable;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

pub type Random = Xoshiro256PlusPlus;

pub const BRANDS: [&str; 4] = ["Acme", "Bolt", "O'Neil", "bolt 100%"];
pub const TAGS: [&str; 3] = ["new", "sale", "eco"];

pub fn seeded(seed: u64) -> Random {
    Random::seed_from_u64(seed)
}

pub fn pick<T: Copy>(random: &mut Random, choices: &[T]) -> T {
    choices[random.random_range(0..choices.len())]
}

pub fn dot(a: &[f32], b: &[f32]) -> f64 {
    a.iter().zip(b).map(|(&a, &b)| f64::from(a) * f64::from(b)).sum()
}

/// Rows of very different lengths, some equal to the row before and some zero, so that there are ties.
pub fn matrix(random: &mut Random, rows: usize, width: usize, nonnegative: bool) -> Matrix {
    let mut values: Vec<Vec<f32>> = Vec::new();
    for _ in 0..rows {
        let scale = pick(random, &[0.0, 0.05, 0.3, 0.3, 0.3, 0.5, 0.5, 1.0]);
        let fresh =
            (0..width).map(|_| scale * random.random_range(if nonnegative { 0.0 } else { -1.0 }..1.0)).collect();
        values.push(values.last().filter(|_| random.random_bool(0.1)).cloned().unwrap_or(fresh));
    }
    Matrix::from_fn(rows, width, |row, column| values[row][column])
}

pub fn gram(factors: &Matrix) -> Matrix {
    let entry =
        |a, b| (0..factors.rows()).map(|row| f64::from(factors.values(row)[a] * factors.values(row)[b])).sum::<f64>();
    Matrix::from_fn(factors.width(), factors.width(), |a, b| entry(a, b) as f32)
}

pub fn objective(random: &mut Random) -> Objective {
    let (reg_scaling, reg) =
        pick(random, &[(RegScaling::None, 2.0), (RegScaling::Count, 0.2), (RegScaling::Frequency, 0.01)]);
    let explicit = random.random_bool(0.3);
    let nonnegative = random.random_bool(0.25);
    Objective { explicit, nonnegative, alpha: pick(random, &[1.0, 10.0, 40.0]), reg, reg_scaling, bias_reg: 3.0 }
}

pub fn catalog(random: &mut Random, ids: &Arc<Ids>) -> Catalog {
    let mut field = |name: &str, kind, value: fn(&mut Random) -> Value<'static>| {
        let mut column = Column::new(kind);
        for _ in 0..ids.len() {
            column.push(&if random.random_bool(0.1) { Value::Null } else { value(random) });
        }
        Field { name: name.into(), column: Arc::new(column) }
    };
    let fields = vec![
        field("price", FieldType::Number, |random| Value::Number(f64::from(random.random_range(-2..100)) / 2.0)),
        field("brand", FieldType::Text, |random| Value::Text(pick(random, &BRANDS))),
        field("tags", FieldType::List, |random| {
            Value::List(TAGS.into_iter().filter(|_| random.random_bool(0.4)).collect())
        }),
        field("order", FieldType::Boolean, |random| Value::Boolean(random.random_bool(0.5))),
        field("date", FieldType::Date, |random| Value::Date(random.random_range(0..9) * alsike_engine::time::DAY)),
    ];
    Catalog { ids: ids.clone(), fields }
}

fn network(random: &mut Random) -> Option<Network> {
    let mut parameters = Parameters::zeroed();
    let numbers: &mut [f32] = bytemuck::cast_slice_mut(std::slice::from_mut(&mut parameters));
    numbers.fill_with(|| random.random_range(-1.0..1.0));
    random.random_bool(0.7).then(|| Network::new(parameters))
}

/// Half the models of lists get times, signals of order and rankers, each of which may also be missing.
pub fn sometimes_with_order(random: &mut Random, mut model: Model) -> Model {
    if model.settings.objective.explicit || random.random_bool(0.5) {
        return model;
    }
    let last_times = (0..model.histories.len()).map(|_| random.random_range(0..30)).collect();
    Arc::get_mut(&mut model.histories).unwrap().last_times = last_times;
    model.settings.steps_are_baskets = random.random_bool(0.5);
    model.settings.ranker = Some(Ranker { new: network(random), own: network(random) });
    if random.random_bool(0.8) {
        let steps = Steps::new(&model, model.settings.steps_are_baskets);
        let near =
            Reach { steps: 3, events: 20, decay: 0.5, backward: 0.0, source_power: 0.5, target_power: 0.5, links: 9 };
        let [sources, targets] = [(); 2].map(|()| matrix(random, model.items.len(), 9, false));
        let soon = steps.links(Reach { steps: 9, links: 150, ..near });
        model.sequence = Some(Arc::new(Sequence { next: steps.links(near), soon, sources, targets }));
        let mut weight = |_| pick(random, &[0.0, 0.3, 4.0]);
        let links = std::array::from_fn(&mut weight);
        model.settings.sequence = Some(SequenceWeights { links, factors: std::array::from_fn(weight) });
    }
    model
}

/// A model of any kind. Its factors were never trained, so that scores take every sign and size.
pub fn model(random: &mut Random) -> Model {
    let items = pick(random, &[3, 33, 250, 700]);
    model_of(random, items)
}

pub fn model_of(random: &mut Random, items: usize) -> Model {
    let users = 40;
    let width = pick(random, &[1, 7, 16, 17, 33, 65, 140]);
    let objective = objective(random);
    let ids = |count: usize| {
        Arc::new(Ids::from_iter((0..count).map(|id| id.to_string()).collect::<Vec<_>>().iter().map(String::as_str)))
    };
    let mut pattern = CsrIndices::default();
    let mut totals = Vec::new();
    for _ in 0..users {
        let share = pick(random, &[0.0, 0.01, 0.05, 0.3]);
        pattern.push_row((0..items as u32).filter(|_| random.random_bool(share)).collect::<Vec<_>>());
        let values: &[f32] = if objective.explicit { &[1.0, 3.0, 5.0] } else { &[-1.0, 0.0, 1.0, 1.0, 2.0, 9.0] };
        totals.resize_with(pattern.columns.len(), || pick(random, values));
    }
    let view = Marks::of_event(EventClass::View, None);
    let typed = if objective.explicit || random.random_bool(0.5) { 0 } else { totals.len() };
    let marks = (0..typed).map(|_| pick(random, &[Marks::UNTYPED, view]).0).collect();
    let histories =
        Histories { totals: Sparse { pattern: Arc::new(pattern), values: totals }, marks, ..Histories::default() };
    let links =
        Links { count: pick(random, &[5, 200]), source_power: 0.5, user_power: 0.5, target_power: 0.3, sharpness: 1.4 };
    let blend = Blend { weight: pick(random, &[0.1, 0.5, 0.99, 1.0]), history_power: 0.5, half_life_days: None, links };
    let settings = Settings {
        plain: false,
        damping: 0.5,
        neighbours: (!objective.explicit && random.random_bool(0.6)).then_some(blend),
        ..Settings::plain(width, objective)
    };
    let calibration = Calibration {
        values: if objective.explicit { ValueKind::Ratings } else { ValueKind::Counts },
        rating_scale: objective.explicit.then_some(RatingScale { lowest: 1.0, highest: 5.0 }),
        reference_time: None,
        unit: 1.3,
        mean_rating: if objective.explicit { 3.2 } else { 0.0 },
        outliers: Default::default(),
    };
    let mut side = |rows: usize| Side {
        factors: matrix(random, rows, width, objective.nonnegative),
        biases: (0..rows * usize::from(objective.explicit)).map(|_| pick(random, &[-0.5, 0.0, 0.25])).collect(),
    };
    let user_side = side(users);
    let item_side = side(items);
    let weighting = Weighting { settings: &settings, calibration: &calibration };
    let neighbours = settings.neighbours.map(|_| Arc::new(Rp3Beta::new(&histories, weighting, items).links(links)));
    let item_ids = ids(items);
    Model {
        users: ids(users),
        factors: Arc::new(Factors {
            item_gram: Gram::new(gram(&item_side.factors)),
            users: user_side,
            items: item_side,
        }),
        histories: Arc::new(histories),
        popularity: (0..items).map(|_| pick(random, &[0.0, 0.1, 0.5, 1.0])).collect(),
        trend: (0..items).map(|_| if objective.explicit { 1.0 } else { pick(random, &[0.01, 0.5, 1.0]) }).collect(),
        sequence: None,
        catalog: Some(Arc::new(catalog(random, &item_ids))),
        items: item_ids,
        content: None,
        fresh: Arc::default(),
        neighbours,
        settings,
        calibration,
    }
}

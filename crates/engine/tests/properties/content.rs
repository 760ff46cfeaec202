//! Random models with embeddings, and with items that were changed or added since training.

use std::sync::Arc;

use alsike_engine::content::{
    Anchors, Content, ContentBoost, ContentMap, ContentScale, Embeddings, Space, users_by_item,
};
use alsike_engine::matrix::{Block, Matrix, zeros};
use alsike_engine::recommender::Recommender;
use alsike_engine::settings::ContentSettings;
use alsike_engine::sparse::{CsrIndices, Sparse};
use rand::RngExt;

use crate::world::{Random, catalog, matrix, model, pick, sometimes_with_order};

/// One in ten is missing in each space.
fn embedding(random: &mut Random, spaces: &[Space]) -> Vec<Block> {
    let mut row = zeros(Embeddings::width(spaces));
    for (at, space) in spaces.iter().enumerate() {
        let scale = f32::from(random.random_bool(0.9));
        let values: Vec<f32> = (0..space.width).map(|_| scale * random.random_range(-0.5..1.0)).collect();
        space.write(&values, &mut row[Embeddings::blocks_of(spaces, at)]).unwrap();
    }
    row
}

pub fn with_content(random: &mut Random) -> Recommender {
    let plain = model(random);
    let mut model = sometimes_with_order(random, plain);
    let items = model.items.len();
    let width = model.settings.factors;
    let objective = model.settings.objective;
    let widths = pick(random, &[&[2][..], &[40], &[17, 5]]);
    let spaces: Vec<Space> = widths.iter().map(|&width| Space { name: width.to_string(), width }).collect();
    let rows: Vec<_> = (0..items).map(|_| embedding(random, &spaces)).collect();
    let rows = Matrix::gathered(items, Embeddings::width(&spaces), |row| Some(&rows[row]));
    let embeddings = Embeddings { items: model.items.clone(), spaces: spaces.clone(), rows };
    let users = users_by_item(&model.histories, items);
    let mut pattern = CsrIndices::default();
    for _ in 0..items {
        pattern.push_row(Vec::from_iter((0..items as u32).filter(|_| random.random_bool(0.01))));
    }
    let values = pattern.columns.iter().map(|_| random.random_range(0.0..0.5)).collect();
    let lift = ContentBoost {
        factors: matrix(random, items, width, objective.nonnegative),
        links: Sparse { pattern: Arc::new(pattern), values },
    };
    let landmarks = Matrix::directions(3, embeddings.rows.width(), |row| embeddings.rows.row(row));
    model.settings.content = Some(ContentSettings {
        sharpness: 2.0,
        reg: 1.0,
        link_weight: 2.0,
        boost: 0.7,
        most_boost: 0.7,
        rare_users: 2.0,
    });
    model.content = Some(Arc::new(Content {
        anchors: Arc::new(Anchors::new(&embeddings, &users, 50, 0.6)),
        embeddings: Arc::new(embeddings),
        users,
        map: Arc::new(ContentMap { landmarks, weights: matrix(random, 3, width + 1, false), sharpness: 2.0 }),
        lift: (!objective.explicit).then(|| Arc::new(lift)),
        scale: ContentScale {
            spread: 0.6,
            fitted_items: items,
            anchors: 50,
            boost: 0.7,
            new_trend: if objective.explicit { 1.0 } else { 0.4 },
        },
    }));

    let share = pick(random, &[0.0, 0.05, 0.3]);
    let ids: Vec<String> = (0..items + 60).filter(|_| random.random_bool(share)).map(|id| id.to_string()).collect();
    let changed = Recommender::new(model)
        .with_embeddings(ids.iter().map(|id| (id.as_str(), embedding(random, &spaces))).collect());
    changed.with_items(Some(Arc::new(catalog(random, &changed.model().items))), Arc::default())
}

pub fn sometimes_with_content(random: &mut Random) -> Recommender {
    if random.random_bool(0.4) {
        return with_content(random);
    }
    let plain = model(random);
    Recommender::new(sometimes_with_order(random, plain))
}

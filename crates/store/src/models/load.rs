//! Puts a model together from its files.

use std::path::Path;
use std::sync::Arc;

use alsike_engine::catalog::Catalog;
use alsike_engine::content::{
    Anchors, Content, ContentBoost, ContentMap, Embeddings, MAX_EMBEDDING_WIDTH, users_by_item,
};
use alsike_engine::model::{Factors, Model, Side};
use alsike_engine::sequence::Sequence;
use alsike_engine::solver::Gram;
use rayon::join;

use super::error::{Error, Result};
use super::files::*;
use super::histories;
use super::manifest::{self, ContentSummary, Manifest};
use super::stored_table::StoredTable;

pub(super) fn model(folder: &Path, manifest: &Manifest) -> Result<Model> {
    let settings = &manifest.settings;
    let users = manifest.users;
    let items = manifest.items;
    let open = |name| StoredTable::open(folder, name, manifest);
    let side = |name, rows| {
        let table = open(name)?.with_rows(rows)?;
        let (ids, factors) = join(|| table.ids("id"), || table.vectors(settings.factors));
        let biases = if settings.objective.explicit { table.finite("bias")? } else { Vec::new() };
        Ok((Arc::new(ids?), Side { factors: factors?, biases }))
    };
    let histories = || histories::load(folder, manifest);
    let neighbours = || settings.neighbours.map(|_| open(NEIGHBOURS)?.sparse(LINK_COLUMNS, items, items)).transpose();
    let catalog = || manifest.files.contains_key(CATALOG).then(|| open(CATALOG)?.catalog()).transpose();

    let ((user_side, item_side), (histories, (neighbours, catalog))): ((Result<_>, Result<_>), (Result<_>, _)) = join(
        || join(|| side(USER_FACTORS, users), || side(ITEM_FACTORS, items)),
        || join(histories, || join(neighbours, catalog)),
    );
    let (user_ids, users) = user_side?;
    let (item_ids, items) = item_side?;
    let catalog = catalog?;
    if catalog.as_ref().is_some_and(|catalog| !catalog.ids.iter().take(item_ids.len()).eq(item_ids.iter())) {
        return Err(Error::damaged(&folder.join(CATALOG), "does not start with the model's items"));
    }
    let weights = open(ITEM_WEIGHTS)?.with_rows(item_ids.len())?;
    let item_gram = Gram::new(open(ITEM_GRAM)?.with_rows(settings.factors)?.vectors(settings.factors)?);
    let mut model = Model {
        settings: settings.clone(),
        calibration: manifest.calibration,
        users: user_ids,
        items: item_ids,
        factors: Arc::new(Factors { users, items, item_gram }),
        histories: Arc::new(histories?),
        popularity: weights.finite("popularity")?.into(),
        trend: weights.finite("trend")?.into(),
        neighbours: neighbours?.map(Arc::new),
        sequence: settings.sequence.map(|_| sequence(folder, manifest).map(Arc::new)).transpose()?,
        catalog: catalog.map(Arc::new),
        content: None,
        fresh: Arc::default(),
    };
    model.content =
        manifest.content.as_ref().map(|it| content(folder, manifest, it, &model).map(Arc::new)).transpose()?;
    Ok(model)
}

fn sequence(folder: &Path, manifest: &Manifest) -> Result<Sequence> {
    let items = manifest.items;
    let open = |name| StoredTable::open(folder, name, manifest);
    let sources = open(SOURCE_FACTORS)?.with_rows(items)?;
    let width = sources.width()?;
    Ok(Sequence {
        next: open(NEXT_LINKS)?.sparse(LINK_COLUMNS, items, items)?,
        soon: open(SOON_LINKS)?.sparse(LINK_COLUMNS, items, items)?,
        sources: sources.vectors(width)?,
        targets: open(TARGET_FACTORS)?.with_rows(items)?.vectors(width)?,
    })
}

pub(super) fn catalog(folder: &Path, manifest: &Manifest) -> Result<Catalog> {
    StoredTable::open(folder, CATALOG, manifest)?.catalog()
}

fn content(
    folder: &Path,
    manifest: &Manifest,
    ContentSummary { spaces, scale }: &ContentSummary,
    model: &Model,
) -> Result<Content> {
    let open = |name| StoredTable::open(folder, name, manifest);
    let items = model.items.len();
    let factors = model.settings.factors;
    let is_sound = !spaces.is_empty()
        && spaces.iter().all(|space| (1..=MAX_EMBEDDING_WIDTH).contains(&space.width))
        && scale.spread > 0.0;
    let Some(settings) = model.settings.content.filter(|_| is_sound) else {
        return Err(Error::damaged(&folder.join(manifest::FILE), "has a bad description of the embeddings"));
    };
    let width = Embeddings::width(spaces);
    let rows = open(EMBEDDINGS)?.with_rows(items)?.vectors(width)?;
    let embeddings = Embeddings { items: model.items.clone(), spaces: spaces.clone(), rows };
    let landmarks = open(LANDMARKS)?.vectors(width)?;
    let weights = open(LANDMARK_WEIGHTS)?.with_rows(landmarks.rows())?.vectors(factors + 1)?;
    let lift = || {
        let factors = open(LIFTED_FACTORS)?.with_rows(items)?.vectors(factors)?;
        Ok::<_, Error>(Arc::new(ContentBoost {
            factors,
            links: open(CONTENT_LINKS)?.sparse(LINK_COLUMNS, items, items)?,
        }))
    };
    let users = users_by_item(&model.histories, items);
    Ok(Content {
        anchors: Arc::new(Anchors::new(&embeddings, &users, scale.anchors.min(items), scale.spread)),
        embeddings: Arc::new(embeddings),
        users,
        map: Arc::new(ContentMap { landmarks, weights, sharpness: settings.sharpness / scale.spread }),
        lift: manifest.files.contains_key(LIFTED_FACTORS).then(lift).transpose()?,
        scale: *scale,
    })
}

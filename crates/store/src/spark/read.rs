//! From Spark's folder to a model.

use std::path::Path;
use std::sync::Arc;

use alsike_engine::events::EventLog;
use alsike_engine::histories::Histories;
use alsike_engine::ids::{Ids, User};
use alsike_engine::matrix::{Matrix, all_finite, zeros};
use alsike_engine::model::{Factors, Model, Side};
use alsike_engine::settings::{Imported, MAX_FACTORS, Objective, RegScaling, Settings};
use alsike_engine::simd::{add_scaled, dot};
use alsike_engine::solver::Gram;
use alsike_engine::sparse::{CsrIndices, Sparse};
use alsike_engine::weighting::{Calibration, ValueKind};
use foldhash::HashMap;

use super::*;
use alsike_tables::error::{Error, Result};
use alsike_tables::table::{Cell, Chunk, Hints, Table, sources};

/// What the model was trained with, which Spark does not save.
#[derive(Clone, Copy, Debug)]
pub struct SparkSettings {
    pub implicit_prefs: bool,
    pub reg: f32,
    pub alpha: f32,
    pub nonnegative: bool,
}

pub(crate) fn is_saved_model(root: &Path) -> bool {
    [METADATA, ITEMS.factors].iter().all(|folder| root.join(folder).is_dir())
}

/// Hands over each row of the files in `folder`, with the places of the named columns.
fn each_row<const N: usize>(
    folder: &Path,
    names: [&str; N],
    mut take: impl FnMut(&Chunk, usize, [usize; N]) -> Result<()> + Send,
) -> Result<()> {
    if folder.join("_temporary").exists() {
        return Err(Error::table(&folder.display().to_string(), "is still being written by Spark"));
    }
    let hints = Hints { header_words: Vec::new(), several_columns: false };
    for source in sources(&[folder.into()])? {
        let Some(table) = Table::open(&source, &hints, &Arc::default())? else { continue };
        let columns = names.map(|name| table.names.iter().position(|known| known == name));
        if let Some((name, _)) = names.iter().zip(columns).find(|(_, column)| column.is_none()) {
            return Err(Error::table(&table.file, format!("has no `{name}`, so it is no part of a saved ALSModel")));
        }
        let columns = columns.map(Option::unwrap_or_default);
        table.read(&columns, |chunks| {
            chunks.iter().try_for_each(|chunk| (0..chunk.rows).try_for_each(|row| take(chunk, row, columns)))
        })?;
    }
    Ok(())
}

/// The rank, and when the model was saved.
fn metadata(root: &Path) -> Result<(usize, jiff::Timestamp)> {
    let folder = root.join(METADATA);
    let mut found = None;
    each_row(&folder, ["class"], |chunk, row, [class]| match chunk.cell(row, class) {
        Cell::Text(CLASS) => Ok(()),
        _ => Err(chunk.error(row, class, "is not an ALSModel; of a pipeline, name the folder of its ALS stage")),
    })?;
    each_row(&folder, ["rank", "timestamp"], |chunk, row, [rank, time]| {
        let number = |column| chunk.cell(row, column).text().parse::<i64>().ok();
        let rank = (number(rank).filter(|rank| (1..=MAX_FACTORS as i64).contains(rank)))
            .ok_or_else(|| chunk.error(row, rank, "is not a rank from 1 to 1,024"))?;
        let saved = number(time).and_then(|time| jiff::Timestamp::from_millisecond(time).ok());
        found.get_or_insert((rank as usize, saved.ok_or_else(|| chunk.error(row, time, "is not a time"))?));
        Ok(())
    })?;
    found.ok_or_else(|| Error::table(&folder.display().to_string(), "is empty"))
}

/// A name that changes when Spark saves over the folder, and the time of that.
pub(crate) fn version(root: &Path) -> Result<(String, jiff::Timestamp)> {
    let (_, saved) = metadata(root)?;
    Ok((format!("spark-{}", saved.strftime("%Y%m%d-%H%M%S-%3f")), saved))
}

fn side(root: &Path, folders: &Folders, rank: usize, explicit: bool) -> Result<(Arc<Ids>, Side)> {
    let mut originals = HashMap::<String, String>::default();
    if root.join(folders.ids).is_dir() {
        each_row(&root.join(folders.ids), ["id", ORIGINAL_ID], |chunk, row, [id, original]| {
            originals.insert(chunk.cell(row, id).text().into(), chunk.cell(row, original).text().into());
            Ok(())
        })?;
    }
    let folder = root.join(folders.factors);
    let mut ids = Ids::default();
    let mut values = Vec::new();
    each_row(&folder, ["id", "features"], |chunk, row, [id, features]| {
        let text = chunk.cell(row, id).text();
        let count = ids.len();
        if text.is_empty() || ids.intern(originals.get(&*text).map_or(&*text, String::as_str)) as usize != count {
            return Err(chunk.error(row, id, "is blank, or the id of an earlier row too"));
        }
        match chunk.cell(row, features) {
            Cell::Vector(vector) if vector.len() == rank && all_finite(vector) => values.extend_from_slice(vector),
            _ => return Err(chunk.error(row, features, &format!("is not a list of {rank} finite numbers"))),
        }
        Ok(())
    })?;
    if ids.is_empty() {
        return Err(Error::table(&folder.display().to_string(), "has no rows"));
    }
    let (sorted, new_rows) = Ids::sorted(ids.iter());
    let mut old_rows = vec![0; ids.len()];
    new_rows.iter().enumerate().for_each(|(old, &new)| old_rows[new as usize] = old);
    let factors = Matrix::from_fn(ids.len(), rank, |row, column| values[old_rows[row] * rank + column]);
    Ok((Arc::new(sorted), Side { factors, biases: vec![0.0; ids.len() * usize::from(explicit)] }))
}

/// A plain model with no histories. Its popular list is that of the mean user.
pub fn read(root: &Path, known: Option<SparkSettings>) -> Result<Model> {
    let (rank, _) = metadata(root)?;
    let SparkSettings { implicit_prefs, reg, alpha, nonnegative } =
        known.unwrap_or(SparkSettings { implicit_prefs: true, reg: 0.1, alpha: 1.0, nonnegative: false });
    let explicit = !implicit_prefs;
    // Spark has no biases, so their penalty holds them at zero.
    let objective =
        Objective { explicit, nonnegative, alpha, reg: reg.max(1e-9), reg_scaling: RegScaling::Count, bias_reg: 1e9 };
    let imported = Some(Imported { has_objective: known.is_some(), has_histories: false });
    let settings = Settings { imported, ..Settings::plain(rank, objective) };
    settings.check().map_err(|error| Error::table("the setting", error))?;
    let (user_ids, users) = side(root, &USERS, rank, explicit)?;
    let (item_ids, items) = side(root, &ITEMS, rank, explicit)?;
    let mut mean_user = zeros(rank);
    (0..user_ids.len())
        .for_each(|user| add_scaled(&mut mean_user, 1.0 / user_ids.len() as f32, users.factors.row(user)));
    let pattern = Arc::new(CsrIndices { offsets: vec![0; user_ids.len() + 1], columns: Vec::new() });
    let values = if explicit { ValueKind::Ratings } else { ValueKind::Counts };
    Ok(Model {
        settings,
        calibration: Calibration::new(values, None, None),
        popularity: (0..item_ids.len()).map(|item| dot(&mean_user, items.factors.row(item))).collect(),
        trend: vec![1.0; item_ids.len()].into(),
        histories: Arc::new(Histories { totals: Sparse { pattern, values: Vec::new() }, ..Histories::default() }),
        factors: Arc::new(Factors { item_gram: Gram::of(&items.factors), users, items }),
        users: user_ids,
        items: item_ids,
        neighbours: None,
        sequence: None,
        catalog: None,
        content: None,
        fresh: Arc::default(),
    })
}

/// The pairs of `log` whose user and item the model has, in its rows.
pub fn histories(model: &Model, log: EventLog, settings: &Settings) -> Histories {
    let items: Vec<Option<u32>> = log.items.iter().map(|id| model.items.find(id)).collect();
    let log_users = log.users.clone();
    let users = model.users.iter().map(|id| Some((0, User(log_users.find(id)?))));
    Histories::gathered(&[&Histories::from_log(log, settings)], users, |item| items[item as usize])
}

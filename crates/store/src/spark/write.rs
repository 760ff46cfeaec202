//! From vectors to a folder that `ALSModel.load` opens.

use std::path::Path;
use std::sync::Arc;

use alsike_engine::ids::plain_integer;
use arrow_array::{ArrayRef, Int32Array};
use serde_json::json;

use super::*;
use crate::arrays::id_array;
use crate::export::Vectors;
use crate::models::table::{ParquetTable, vectors};
use alsike_tables::error::{Context, Result};

/// Gives a note for each side that needed a table of ids.
pub(crate) fn write(root: &Path, users: &Vectors, items: &Vectors) -> Result<Vec<String>> {
    let now = jiff::Timestamp::now().as_millisecond();
    // `load` refuses any other parameter, and `transform` fails without these.
    let parameters = json!({
        "userCol": "user", "itemCol": "item", "predictionCol": "prediction", "coldStartStrategy": "nan", "blockSize": 4096,
    });
    let metadata = json!({
        "class": CLASS, "timestamp": now, "sparkVersion": "3.5.0", "uid": format!("ALS_{now:012x}"),
        "paramMap": {}, "defaultParamMap": parameters, "rank": items.width,
    });
    let path = part(root, METADATA, "part-00000")?;
    std::fs::write(&path, format!("{metadata}\n")).doing("write", &path)?;
    Ok([side(root, &USERS, users)?, side(root, &ITEMS, items)?].into_iter().flatten().collect())
}

fn part(root: &Path, folder: &str, name: &str) -> Result<std::path::PathBuf> {
    std::fs::create_dir(root.join(folder)).doing("create", root.join(folder))?;
    Ok(root.join(folder).join(name))
}

fn side(root: &Path, folders: &Folders, side: &Vectors) -> Result<Option<String>> {
    let own: Option<Vec<i32>> = side.ids.iter().map(|id| plain_integer(id)?.try_into().ok()).collect();
    let numbers = own.clone().unwrap_or_else(|| (0..side.ids.len() as i32).collect());
    let ids = |rows: &std::ops::Range<usize>| {
        ("id".into(), Arc::new(Int32Array::from(numbers[rows.clone()].to_vec())) as ArrayRef)
    };
    let factors = |rows| vec![ids(&rows), ("features".into(), vectors(side.values(rows), side.width))];
    ParquetTable::new(numbers.len(), side.width, factors).write(&part(root, folders.factors, "part-00000.parquet")?)?;
    if own.is_some() {
        return Ok(None);
    }
    let originals = |rows| vec![ids(&rows), (ORIGINAL_ID.into(), id_array(side.ids[rows].iter().copied(), false))];
    ParquetTable::new(numbers.len(), 8, originals).write(&part(root, folders.ids, "part-00000.parquet")?)?;
    let Folders { factors, ids } = folders;
    Ok(Some(format!(
        "The ids in {factors} are row numbers, since Spark takes only 32-bit integers; {ids} maps `id` to `{ORIGINAL_ID}`."
    )))
}

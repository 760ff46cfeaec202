//! Factors and embeddings for other systems. Hidden items and deleted users stay out.

mod pgvector;
mod search_engine;
mod target;
mod vectors;

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

pub use target::Target;
pub use vectors::Vectors;

use crate::arrays::id_array;
use crate::lists::Format;
use crate::models::table::{ParquetTable, vectors};
use alsike_tables::durable::{PendingFile, sync_folder};
use alsike_tables::error::{Context, Error, Result};

/// Says what a folder holds, and marks it as one that a later export may replace.
const NOTES: &str = "README-alsike.txt";

/// For Spark, `tables` are the users and then the items. Gives `notes` with those of the target. Nothing appears
/// at `path` until all is written.
pub fn write(target: Target, tables: &[Vectors], path: &Path, mut notes: Vec<String>) -> Result<Vec<String>> {
    let is_misnamed =
        |ending: &str| path.extension().is_some_and(|own| !own.eq_ignore_ascii_case(ending)) && target.is_file(path);
    if path == Path::new("-") || path.starts_with("s3:") || target.extension().is_some_and(is_misnamed) {
        let file = target.extension().map(|ending| format!(", or a .{ending} file")).unwrap_or_default();
        return Err(Error::table("--out", format!("must be a folder on this machine{file}")));
    }
    alsike_tables::outputs::check(path, &[])?;
    if target.is_file(path) {
        return one_file(target, tables, path).map(|()| notes);
    }
    holds_export(path)?;
    let absolute = std::path::absolute(path).doing("write", path)?;
    let parent = absolute.parent().unwrap_or(&absolute);
    std::fs::create_dir_all(parent).doing("create", parent)?;
    let staging = tempfile::Builder::new().prefix(".partial-").tempdir_in(parent).doing("write in", parent)?;
    let [new, old] = ["new", "old"].map(|name| staging.path().join(name));
    std::fs::create_dir(&new).doing("create", &new)?;
    match (target.extension(), tables) {
        (Some(extension), _) => tables.iter().try_for_each(|table| {
            one_file(target, std::slice::from_ref(table), &new.join(format!("{}.{extension}", table.name)))
        })?,
        (_, [users, items]) if target == Target::Spark => notes.extend(crate::spark::write(&new, users, items)?),
        _ => tables.iter().try_for_each(|table| search_engine::write(target, table, &new))?,
    }
    std::fs::write(new.join(NOTES), notes.join("\n") + "\n").doing("write", path)?;
    // Asked again, since writing may have taken long.
    if holds_export(path)? {
        std::fs::rename(path, old).doing("replace", path)?;
    }
    std::fs::rename(new, path).doing("write", path)?;
    sync_folder(parent).map(|()| notes)
}

/// False if nothing is at `path`, or an empty folder. Fails if replacing it would lose anything but an export.
fn holds_export(path: &Path) -> Result<bool> {
    if path.read_dir().map_or(!path.exists(), |mut entries| entries.next().is_none()) {
        return Ok(false);
    }
    let refusal = |path: &Path, problem| Err(Error::table(&path.display().to_string(), problem));
    if !path.join(NOTES).is_file() {
        return refusal(path, "exists and is not an earlier export; name another path");
    }
    let mut entries = path.read_dir().doing("list", path)?.flatten();
    match entries.find(|entry| !is_exported(&entry.file_name().to_string_lossy())) {
        Some(entry) => refusal(&entry.path(), "is no part of an export, so its folder is not replaced"),
        None => Ok(true),
    }
}

fn is_exported(name: &str) -> bool {
    let is_number = |text: &str| text.parse::<usize>().is_ok();
    let is_table = |table: &str| match table.split('_').collect::<Vec<_>>()[..] {
        ["item" | "user", "factors"] | ["embeddings"] => true,
        ["embeddings", place, _] => is_number(place),
        _ => false,
    };
    match name.split('.').collect::<Vec<_>>()[..] {
        ["metadata" | "userFactors" | "itemFactors" | "userIds" | "itemIds"] => true,
        [table, "sql" | "parquet" | "jsonl"] | [table, "index", "json"] => is_table(table),
        [table, part, "ndjson"] => is_table(table) && is_number(part),
        _ => name == NOTES,
    }
}

fn one_file(target: Target, tables: &[Vectors], path: &Path) -> Result<()> {
    let file = PendingFile::create(path)?;
    match (target, tables) {
        (Target::Pgvector, _) => buffered(file.handle()?, |out| pgvector::write(tables, out)).doing("write", path)?,
        (Target::Parquet, [table]) => {
            let numeric = Format::Parquet.holds_as_numbers(table.ids.iter().copied());
            let columns = |rows: std::ops::Range<usize>| {
                let ids = id_array(table.ids[rows.clone()].iter().copied(), numeric);
                vec![("id".into(), ids), (table.column().into(), vectors(table.values(rows), table.width))]
            };
            ParquetTable::new(table.ids.len(), table.width, columns).write_to(file.handle()?).doing("write", path)?;
        }
        (_, [table]) => {
            let numeric = Format::JsonLines.holds_as_numbers(table.ids.iter().copied());
            let line = |id: &str, vector: &str| format!("{}\n", table.document(id, numeric, vector));
            buffered(file.handle()?, |out| table.each_line(line, |text| out.write_all(text.as_bytes())))
                .doing("write", path)?;
        }
        _ => {
            return Err(Error::table(
                &path.display().to_string(),
                "can hold one table; name a folder, or choose one with --what",
            ));
        }
    }
    file.commit()
}

fn buffered(file: File, write: impl FnOnce(&mut BufWriter<File>) -> std::io::Result<()>) -> std::io::Result<()> {
    let mut out = BufWriter::new(file);
    write(&mut out)?;
    out.flush()
}

//! An index definition and `_bulk` bodies, for Elasticsearch or OpenSearch.

use std::path::Path;

use serde_json::{Value, json};

use super::{Target, Vectors};
use alsike_tables::error::{Context, Error, Result};

/// Well under the 100 MB that both accept by default.
const BODY_BYTES: usize = 10 << 20;
const MAX_ID_BYTES: usize = 512;

/// The server would refuse these only once the rows are sent, and then in a reply of 200.
fn check_limits(target: Target, table: &Vectors) -> Result<()> {
    let max_width = if target == Target::Opensearch { 16_000 } else { 4096 };
    let problem = match table.ids.iter().find(|id| id.len() > MAX_ID_BYTES) {
        Some(id) => format!("has an id of {} bytes (`{id:.40}…`), and an `_id` may have {MAX_ID_BYTES}", id.len()),
        None if table.width > max_width => {
            format!("has {} dimensions, and the index may have {max_width}", table.width)
        }
        None => return Ok(()),
    };
    Err(Error::table(&table.name, problem))
}

fn definition(target: Target, table: &Vectors) -> Value {
    let mappings = |field: Value| json!({"properties": {"id": {"type": "keyword"}, table.column(): field}});
    if target == Target::Opensearch {
        let space = if table.is_embedding { "cosinesimil" } else { "innerproduct" };
        let method = json!({"name": "hnsw", "engine": "lucene", "space_type": space});
        let field = json!({"type": "knn_vector", "dimension": table.width, "method": method});
        return json!({"settings": {"index": {"knn": true}}, "mappings": mappings(field)});
    }
    // `dot_product` would demand unit vectors, and the default index is quantised.
    let similarity = if table.is_embedding { "cosine" } else { "max_inner_product" };
    json!({"mappings": mappings(json!({
        "type": "dense_vector", "dims": table.width, "index": true, "similarity": similarity, "index_options": {"type": "hnsw"},
    }))})
}

pub(super) fn write(target: Target, table: &Vectors, folder: &Path) -> Result<()> {
    check_limits(target, table)?;
    let path = folder.join(format!("{}.index.json", table.name));
    std::fs::write(&path, format!("{:#}\n", definition(target, table))).doing("write", &path)?;
    let index = format!("alsike_{}", table.name);
    let lines = |id: &str, vector: &str| {
        format!("{}\n{}\n", json!({"index": {"_index": index, "_id": id}}), table.document(id, false, vector))
    };
    let mut body = String::new();
    let mut parts = 1..;
    let mut flush = |body: &mut String| {
        std::fs::write(
            folder.join(format!("{}.{:05}.ndjson", table.name, parts.next().unwrap_or(0))),
            std::mem::take(body),
        )
    };
    let written = table.each_line(lines, |text| {
        if body.len() + text.len() > BODY_BYTES {
            flush(&mut body)?;
        }
        body.push_str(text);
        Ok(())
    });
    written.and_then(|()| if body.is_empty() { Ok(()) } else { flush(&mut body) }).doing("write in", folder)
}

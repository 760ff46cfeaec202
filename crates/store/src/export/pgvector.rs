//! A script for `psql` that replaces its tables in one transaction.

use std::io::Write;

use super::Vectors;
use crate::lists::Format;

/// The widest `vector` and `halfvec` that pgvector indexes.
const MOST_INDEXED: [usize; 2] = [2000, 4000];

pub(super) fn write(tables: &[Vectors], out: &mut impl Write) -> std::io::Result<()> {
    writeln!(
        out,
        "\\set ON_ERROR_STOP on\nSET client_encoding = 'UTF8';\nBEGIN;\nCREATE EXTENSION IF NOT EXISTS vector;"
    )?;
    for table in tables {
        let (name, column, width) = (format!("alsike_{}", table.name), table.column(), table.width);
        let id_type = if Format::Parquet.holds_as_numbers(table.ids.iter().copied()) { "bigint" } else { "text" };
        writeln!(out, "DROP TABLE IF EXISTS {name};")?;
        writeln!(out, "CREATE TABLE {name} (id {id_type} PRIMARY KEY, {column} vector({width}) NOT NULL);")?;
        writeln!(out, "COPY {name} (id, {column}) FROM stdin;")?;
        table.each_line(|id, vector| format!("{}\t{vector}\n", escaped(id)), |text| out.write_all(text.as_bytes()))?;
        writeln!(out, "\\.")?;
        let metric = if table.is_embedding { "cosine" } else { "ip" };
        let key = match MOST_INDEXED.iter().position(|&most| width <= most) {
            Some(0) => format!("{column} vector_{metric}_ops"),
            Some(_) => format!("({column}::halfvec({width})) halfvec_{metric}_ops"),
            None => continue,
        };
        // Users are looked up by id, and their index would be the slowest to build.
        let comment = if table.name.starts_with("user") { "-- " } else { "" };
        writeln!(out, "{comment}CREATE INDEX ON {name} USING hnsw ({key}) WITH (m = 32, ef_construction = 200);")?;
    }
    writeln!(out, "COMMIT;")
}

/// As the text format of `COPY` wants it, so that an id can end neither its cell nor the data.
fn escaped(id: &str) -> String {
    id.replace('\\', "\\\\").replace('\t', "\\t").replace('\n', "\\n").replace('\r', "\\r")
}

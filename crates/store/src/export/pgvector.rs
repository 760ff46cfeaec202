//! A script for `psql` that refills its tables in one transaction. They are never dropped, so grants and views stay.

use std::io::Write;

use super::Vectors;
use crate::lists::Format;

/// The widest `vector` and `halfvec` that pgvector indexes.
const MOST_INDEXED: [usize; 2] = [2000, 4000];

pub(super) fn write(tables: &[Vectors], out: &mut impl Write) -> std::io::Result<()> {
    writeln!(out, "{}", alsike_tables::outputs::SCRIPT_START)?;
    writeln!(out, "SET client_encoding = 'UTF8';\nBEGIN;\nCREATE EXTENSION IF NOT EXISTS vector;")?;
    for table in tables {
        let name = format!("alsike_{}", table.name);
        let column = table.column();
        let width = table.width;
        // Users are looked up by id, and their index would be the slowest to build.
        let index_comment = if table.name.starts_with("user") { "-- " } else { "" };
        let id_type = if Format::Parquet.holds_as_numbers(table.ids.iter().copied()) { "bigint" } else { "text" };
        let vector_type = format!("vector({width})");
        writeln!(
            out,
            "CREATE TABLE IF NOT EXISTS {name} (id {id_type} PRIMARY KEY, {column} {vector_type} NOT NULL);"
        )?;
        writeln!(out, "TRUNCATE {name};\n{index_comment}DROP INDEX IF EXISTS {name}_{column}_idx;")?;
        for (column, sql_type) in [("id", id_type), (column, &vector_type)] {
            writeln!(out, include_str!("retype.sql"), table = name, column = column, sql_type = sql_type)?;
        }
        writeln!(out, "COPY {name} (id, {column}) FROM stdin;")?;
        table.each_line(|id, vector| format!("{}\t{vector}\n", escaped(id)), |text| out.write_all(text.as_bytes()))?;
        writeln!(out, "\\.")?;
        let metric = if table.is_embedding { "cosine" } else { "ip" };
        let key = match MOST_INDEXED.iter().position(|&most| width <= most) {
            Some(0) => format!("{column} vector_{metric}_ops"),
            Some(_) => format!("({column}::halfvec({width})) halfvec_{metric}_ops"),
            None => continue,
        };
        let method = format!("hnsw ({key}) WITH (m = 32, ef_construction = 200)");
        writeln!(out, "{index_comment}CREATE INDEX {name}_{column}_idx ON {name} USING {method};")?;
    }
    writeln!(out, "COMMIT;")
}

/// As the text format of `COPY` wants it, so that an id can end neither its cell nor the data.
fn escaped(id: &str) -> String {
    id.replace('\\', "\\\\").replace('\t', "\\t").replace('\n', "\\n").replace('\r', "\\r")
}

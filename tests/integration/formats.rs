//! The same events give the same factors, however they are stored.

use std::io::Write;
use std::sync::Arc;

use arrow_array::{ArrayRef, Float64Array, Int64Array, RecordBatch};
use flate2::Compression;
use flate2::write::GzEncoder;
use parquet::arrow::ArrowWriter;
use rand::seq::SliceRandom;

use crate::harness::Workspace;
use crate::logs::{QUICK, SHOP, Shape, Values, seeded};

fn rows(csv: &str) -> Vec<Vec<&str>> {
    csv.lines().skip(1).map(|line| line.split(',').collect()).collect()
}

/// The columns from `first` on.
fn parquet(rows: &[Vec<&str>], first: usize) -> Vec<u8> {
    let column = |at: usize| -> ArrayRef {
        match at {
            2 => Arc::new(Float64Array::from_iter_values(rows.iter().map(|row| row[at].parse().unwrap()))),
            _ => Arc::new(Int64Array::from_iter_values(rows.iter().map(|row| row[at].parse().unwrap()))),
        }
    };
    let names = ["user_id", "item_id", "quantity", "timestamp"];
    let batch = RecordBatch::try_from_iter((first..4).map(|at| (names[at], column(at)))).unwrap();
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), None).unwrap();
    writer.write(&batch).unwrap();
    writer.into_inner().unwrap()
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

#[track_caller]
fn assert_like_clean_csv(workspace: &Workspace, case: &str) {
    let clean = Workspace::trained(&SHOP.csv(), QUICK);
    assert!(workspace.factor_files() == clean.factor_files(), "{case} gives other factors");
    for key in ["events", "first_time", "last_time"] {
        assert_eq!(workspace.manifest()["data"][key], clean.manifest()["data"][key], "{case}");
    }
}

#[test]
fn every_format_reads_like_clean_csv_from_a_file_or_a_pipe() {
    let csv = SHOP.csv();
    let body = csv.split_once('\n').unwrap().1;
    let object = |row: &Vec<&str>| {
        format!(
            r#"{{"user_id": {}, "item_id": "{}", "quantity": {}, "timestamp": {}}}"#,
            row[0], row[1], row[2], row[3]
        )
    };
    let marked = format!("\u{feff}{csv}");
    let cases: [(&str, Vec<u8>); 11] = [
        ("clean.csv", csv.clone().into()),
        ("tabs.tsv", csv.replace(',', "\t").into()),
        ("semicolons.csv", csv.replace(',', ";").replace('.', ",").into()),
        ("colons.dat", body.replace(',', "::").into()),
        ("bare.csv", body.into()),
        ("packed.csv.gz", gzip(csv.as_bytes())),
        ("lines.jsonl", rows(&csv).iter().map(object).collect::<Vec<_>>().join("\n").into()),
        ("table.parquet", parquet(&rows(&csv), 0)),
        ("utf16.csv", marked.encode_utf16().flat_map(u16::to_le_bytes).collect()),
        ("marked.csv", marked.into()),
        (
            "sheet.csv",
            format!("Sales 2026,,,\r\n,,,\r\nUser ID,Item ID,Quantity,Timestamp\r\n\r\n{body},,,\r\n").into(),
        ),
    ];
    for (name, bytes) in cases {
        let workspace = Workspace::new();
        workspace.write(name, &bytes);
        for (source, stdin) in [(name, &[][..]), ("-", &bytes)] {
            workspace.run_with(&[&["train", source], QUICK].concat(), &[], stdin).succeeds();
            assert_like_clean_csv(&workspace, &format!("{name} read as {source}"));
        }
    }
}

#[test]
fn a_spark_folder_reads_like_clean_csv() {
    let workspace = Workspace::new();
    let csv = SHOP.csv();
    workspace.write("out/_SUCCESS", "");
    for part in rows(&csv).chunk_by(|a, b| a[0] == b[0]) {
        let folder = format!("out/user_id={}", part[0][0]);
        workspace.write(&format!("{folder}/part-00000.parquet"), parquet(part, 1));
        workspace.write(&format!("{folder}/.part-00000.parquet.crc"), "crc\0");
    }
    workspace.run(&[&["train", "out"], QUICK].concat()).succeeds();
    assert_like_clean_csv(&workspace, "the folder");
}

#[test]
fn factors_depend_on_neither_threads_nor_row_order() {
    let ratings = Shape { values: Values::Ratings, ..SHOP };
    for (shape, flags) in
        [(SHOP, &["--plain"][..]), (SHOP, &[]), (SHOP, &["--nonnegative"]), (ratings, &["--explicit"])]
    {
        let csv = shape.csv();
        let mut lines: Vec<&str> = csv.lines().collect();
        lines[1..].shuffle(&mut seeded(2));
        let factors = |events: &str, threads| {
            Workspace::trained(events, &[flags, &["--threads", threads]].concat()).factor_files()
        };
        assert!(factors(&csv, "1") == factors(&lines.join("\n"), "3"), "{flags:?}");
    }
}

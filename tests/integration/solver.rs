//! Ill-posed problems end in finite factors or a refusal.

use std::fs::File;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Float32Array, ListArray, RecordBatch};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_reader::ParquetRecordBatchReader;
use serde_json::json;

use crate::harness::{Workspace, array, scored};
use crate::logs::BASE;

const MODES: [&[&str]; 4] = [&[], &["--plain"], &["--explicit"], &["--nonnegative"]];

/// JSON shows a score that is not finite as `null`.
#[track_caller]
fn assert_finite_scores(workspace: &Workspace) {
    let server = workspace.serve();
    for request in [json!({"user_id": "a", "include_seen": true}), json!({"history": ["x"], "include_seen": true})] {
        let scores = scored(array(&server.predict(request)["recommendations"]));
        assert!(scores.len() >= 3 && scores.iter().all(|(_, score)| score.is_finite()), "{scores:?}");
    }
}

#[test]
fn more_factors_than_users_or_items() {
    let events = "user,item,value\na,x,1\na,y,2\nb,y,1\nb,z,3\nc,z,1\n";
    for mode in MODES {
        assert_finite_scores(&Workspace::trained(events, &[mode, &["--factors", "32"]].concat()));
    }
}

#[test]
fn next_to_no_penalty_is_refused_or_solved() {
    for (events, reg) in [(BASE.to_owned(), "0"), (format!("{BASE}a,z,1e9\n"), "1e-6")] {
        for mode in MODES {
            let workspace = Workspace::new();
            let outcome = workspace.train(&events, &[mode, &["--reg", reg, "--factors", "32"]].concat());
            if outcome.status.success() {
                assert_finite_scores(&workspace);
            } else {
                outcome.fails(&["reg"]);
                assert!(!workspace.path("models/CURRENT").exists());
            }
        }
    }
}

/// Sets every factor in a file of the version in service, and makes the checksum agree.
fn overwrite_factors(workspace: &Workspace, name: &str, value: f32) {
    let file = workspace.version_file(name);
    let mut reader = ParquetRecordBatchReader::try_new(File::open(workspace.path(&file)).unwrap(), 1000).unwrap();
    let (schema, mut columns, _) = reader.next().unwrap().unwrap().into_parts();
    let (field, offsets, values, nulls) = columns[1].as_list::<i32>().clone().into_parts();
    columns[1] =
        Arc::new(ListArray::new(field, offsets, Arc::new(Float32Array::from_value(value, values.len())), nulls));
    let mut writer = ArrowWriter::try_new(Vec::new(), schema.clone(), None).unwrap();
    writer.write(&RecordBatch::try_new(schema, columns).unwrap()).unwrap();
    let bytes = writer.into_inner().unwrap();
    let mut crc = flate2::Crc::new();
    let mut manifest = workspace.manifest();
    crc.update(&bytes);
    manifest["files"][name] = json!({"bytes": bytes.len(), "crc32": crc.sum()});
    workspace.write(&file, bytes);
    workspace.write(&workspace.version_file("manifest.json"), manifest.to_string());
}

#[test]
fn a_model_that_is_not_finite_is_never_loaded() {
    for (name, value) in [("user_factors.parquet", f32::NAN), ("item_factors.parquet", f32::INFINITY)] {
        let workspace = Workspace::trained(BASE, &[]);
        overwrite_factors(&workspace, name, 0.5);
        assert_finite_scores(&workspace);
        overwrite_factors(&workspace, name, value);
        workspace.run(&["recommend", "--all"]).fails(&[name, "finite"]);
    }
}

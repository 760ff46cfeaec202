//! Damaged input gives a result or an error, and never a panic. `FUZZ_SCALE=100` makes a long run.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use alsike_engine::ids::{Ids, Item, User};
use alsike_engine::recommender::{ListOptions, Recommender, Similarity};
use alsike_store::models::ModelDirectory;
use alsike_tables::table::sources;
use alsike_tables::time;
use rand::RngExt;

use crate::harness::Workspace;
use crate::logs::{QUICK, SHOP, Shape, TIMED, seeded};

const SPLICES: [&str; 22] = [
    "-",
    "+",
    "0",
    "9",
    ".",
    ",",
    ":",
    "/",
    " ",
    "\"",
    "'",
    "(",
    ")",
    "\n",
    "é",
    "−",
    "e308",
    "99999999999999999999",
    "null",
    "NOT ",
    "%",
    "\\",
];

/// Calls `check` with `rounds` seeded mutations of the samples.
fn fuzz(samples: &[impl AsRef<[u8]>], rounds: u64, check: impl Fn(&[u8])) {
    let scale = std::env::var("FUZZ_SCALE").map_or(1, |scale| scale.parse().unwrap());
    let is_fatal = |&seed: &u64| {
        let mut random = seeded(seed);
        let mut bytes = samples[seed as usize % samples.len()].as_ref().to_vec();
        for _ in 0..random.random_range(1..4) {
            let at = random.random_range(0..=bytes.len());
            let end = bytes.len().min(at + random.random_range(0..4));
            match random.random_range(0..5) {
                0 => bytes[at..end].fill(random.random()),
                1 => bytes[at..end].iter_mut().for_each(|byte| *byte ^= 1 << random.random_range(0..8)),
                2 => _ = bytes.drain(at..end),
                _ => _ = bytes.splice(at..end, SPLICES[random.random_range(0..SPLICES.len())].bytes()),
            }
        }
        catch_unwind(AssertUnwindSafe(|| check(&bytes))).is_err()
    };
    let fatal: Vec<u64> = (0..rounds * scale).filter(is_fatal).take(10).collect();
    assert!(fatal.is_empty(), "these seeds panic: {fatal:?}");
}

fn read_events(path: &Path) {
    let options = alsike_store::events::ReadOptions { is_checked: true, scale_matters: true, ..Default::default() };
    alsike_store::events::read(&sources(&[path.into()]).unwrap(), &options, &Arc::default()).ok();
}

#[test]
fn a_time_that_is_read_can_be_written_and_read_again() {
    let samples = [
        "2026-03-04 10:00:00.123+02:00",
        "4/3/2026 1:05 PM",
        "Wed, 04 Mar 2026 10:00:00 GMT",
        "March 4th, 26",
        "1772611200",
        "20260304T100000Z",
    ];
    fuzz(&samples, 20_000, |bytes| {
        let text = String::from_utf8_lossy(bytes);
        time::parse_date(&text).map(|date| date.resolve(Some(time::DateOrder::DayFirst)));
        if let Some(read) = time::parse(&text).filter(|&read| read >= 0) {
            assert_eq!(time::parse(&time::format(read)).map(|again| again / 1000), Some(read / 1000), "{text}");
        }
    });
}

#[test]
fn every_id_keeps_a_row_of_its_own() {
    fuzz(&["7 007 17850.0 -3 18446744073709551615 9007199254740993", "1 2 10 9 -1"], 5000, |bytes| {
        let text = String::from_utf8_lossy(bytes);
        let (sorted, rows) = Ids::sorted(text.split(' '));
        for (id, row) in text.split(' ').zip(rows) {
            assert_eq!((sorted.get(row), sorted.find(sorted.spelling(id))), (id, Some(row)));
        }
    });
}

#[test]
fn filters() {
    let workspace = SHOP.trained(QUICK);
    let recommender =
        Recommender::new(ModelDirectory::open(workspace.path("models")).unwrap().load(&workspace.current()).unwrap().0);
    let samples = [
        "price < 20.5 AND brand IN ('b1', 'b2') OR NOT title ILIKE '%em _\\%' ESCAPE '\\'",
        "price BETWEEN -1 AND 1e3 AND \"title\" IS NOT NULL AND item_id <> 7 AND 'b1' = ANY(brand)",
        "array_contains(brand, 'b1') AND price >= DATE '2020-01-01'",
    ];
    fuzz(&samples, 5000, |bytes| {
        recommender
            .check(&ListOptions {
                filter: Some(alsike_engine::filter::FilterText {
                    sql: String::from_utf8_lossy(bytes).into(),
                    read_date: time::date_literal,
                }),
                ..ListOptions::top(3)
            })
            .ok();
    });
}

#[test]
fn text_tables() {
    let workspace = Workspace::new();
    let items = Ids::from_iter(["x", "y"]);
    let samples = [
        TIMED,
        "Sales\r\n\r\nUser ID;SKU;Rating;Date\r\n1.0;x;4,5;04.03.2026\r\n2;\"y\";1;13.03.2026\r\n",
        "1 2 3 4 5 6\n2 3 4\n3 1 2 5\n",
        "1,26-03-04,\"x \\\"y\\\"\",view\n2,26-03-05,y,cart\nTotal,,2,\n",
        "[{\"user\":{\"id\":1},\"items\":[{\"id\":\"x\",\"qty\":2},{\"id\":\"y\"}]},\n{\"user\":null,\"items\":[]}]",
        "item,property,value,time\nx,a,1,2026-03-04\nx,b,2,\ny,a,3,\n",
        "{\"user\":1,\"item\":\"x\",\"count\":2,\"embedding\":[1,0.5],\"tags\":[\"a\"]}\n{\"user\":2,\"item\":\"y\",\"count\":1e3}\n",
    ];
    fuzz(&samples, 1400, |bytes| {
        workspace.write("table", bytes);
        read_events(&workspace.path("table"));
        alsike_store::catalog::read(&workspace.path("table"), &items, &Default::default()).ok();
    });
}

#[test]
fn parquet() {
    let workspace = Shape { users: 8, items: 12, ..SHOP }.trained(QUICK);
    workspace.run(&["recommend", "--all", "--fields", "*", "--out", "lists.parquet"]).succeeds();
    let samples = [workspace.read("lists.parquet"), workspace.read(&workspace.version_file("item_factors.parquet"))];
    fuzz(&samples, 1500, |bytes| {
        workspace.write("table", bytes);
        read_events(&workspace.path("table"));
        alsike_store::catalog::read(&workspace.path("table"), &Ids::from_iter(["1"]), &Default::default()).ok();
    });
}

#[test]
fn a_manifest_that_loads_also_serves() {
    let workspace = crate::content::trained(Shape { users: 20, ..SHOP }, &[]);
    let name = workspace.version_file("manifest.json");
    let models = ModelDirectory::open(workspace.path("models")).unwrap();
    let loaded = AtomicUsize::new(0);
    fuzz(&[workspace.manifest().to_string()], 600, |bytes| {
        workspace.write(&name, bytes);
        let Ok((model, _)) = models.load(&workspace.current()) else { return };
        loaded.fetch_add(1, Ordering::Relaxed);
        let recommender = Recommender::new(model);
        let options = ListOptions { explain: 2, ..ListOptions::top(3) };
        let profile = recommender.profile(Some(User(1)), recommender.model().histories.of(User(2)).collect());
        assert!(
            recommender
                .recommend(&profile, &options)
                .is_ok_and(|list| list.items.iter().all(|it| it.score.is_finite()))
        );
        recommender.similar(&[Item(1)], Similarity::Content, &profile, &options).ok();
    });
    assert!(loaded.into_inner() >= 30, "too few of the damaged manifests load for the test to say anything");
}

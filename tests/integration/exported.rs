//! One small log, to be spelled in many layouts and compared with its clean form.

use crate::harness::Workspace;
use crate::logs::QUICK;

#[derive(Clone, Copy)]
pub struct Row {
    /// From 0.
    pub number: usize,
    pub user: usize,
    pub item: usize,
    /// From 1 to 5, and mostly high.
    pub rating: usize,
    /// Mostly 1.
    pub count: usize,
    pub event: &'static str,
    /// Since 1970.
    pub seconds: usize,
}

impl Row {
    pub fn date(self) -> String {
        alsike_tables::time::format(1000 * self.seconds as i64)
    }
}

/// 30 users with 5 of 17 items each, and no pair twice.
pub fn rows() -> impl Iterator<Item = Row> {
    (0..150).map(|number| Row {
        number,
        user: 101 + number / 5,
        item: 501 + (number / 5 * 7 + number % 5 * 3) % 17,
        rating: [5, 4, 4, 3, 5, 1, 2][number % 7],
        count: [1, 1, 2, 1, 1, 1, 1, 2, 1, 1, 4][number % 11],
        event: ["view", "view", "cart", "purchase"][number % 4],
        seconds: 1_772_400_000 + 9000 * number,
    })
}

/// With no header if that is empty.
pub fn spelled(header: &str, line: impl Fn(Row) -> String) -> String {
    let lines = Some(header.to_owned()).filter(|header| !header.is_empty()).into_iter().chain(rows().map(line));
    lines.map(|line| line + "\n").collect()
}

pub fn pairs() -> String {
    spelled("user,item", |it| format!("{},{}", it.user, it.item))
}

pub fn ratings() -> String {
    spelled("user,item,rating,time", |it| format!("{},{},{},{}", it.user, it.item, it.rating, it.seconds))
}

pub fn typed_counts() -> String {
    spelled("user,item,count,time,event", |it| {
        format!("{},{},{},{},{}", it.user, it.item, it.count, it.seconds, it.event)
    })
}

/// All that a version says of its events.
#[derive(Debug, PartialEq)]
pub struct Learned {
    meaning: String,
    files: [u32; 3],
}

impl Learned {
    pub fn of(workspace: &Workspace) -> Self {
        let manifest = workspace.manifest();
        let calibration = &manifest["calibration"];
        let parts = [
            &manifest["data"]["events"],
            &manifest["data"]["last_time"],
            &calibration["values"],
            &calibration["rating_scale"],
        ];
        let checksum = |name| crc32fast::hash(&workspace.read(&workspace.version_file(name)));
        let files = ["user_factors.parquet", "item_factors.parquet", "histories.parquet"].map(checksum);
        Self { meaning: parts.map(ToString::to_string).join(" "), files }
    }

    #[track_caller]
    pub fn from(events: impl AsRef<[u8]>, flags: &[&str]) -> Self {
        let workspace = Workspace::new();
        workspace.train(events, &[QUICK, flags].concat()).succeeds();
        Self::of(&workspace)
    }
}

/// Checks that `events` are refused with `words` and the advice to pass `flags`, and trains with those.
#[track_caller]
pub fn refused_then_trained(events: &str, words: &[&str], flags: &str, more: &[&str]) -> Workspace {
    let workspace = Workspace::new();
    workspace.train(events, more).fails(&[words, &[&format!("pass {flags}")]].concat());
    assert!(!workspace.path("models/CURRENT").exists());
    workspace.train(events, &[more, &Vec::from_iter(flags.split(' '))].concat()).succeeds();
    workspace
}

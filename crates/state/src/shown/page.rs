//! What one page showed.

use std::borrow::Cow;
use std::str::FromStr;

use alsike_engine::time::{DAY, Millis};

use super::write::Slot;
use crate::assignments::Arm;

/// What a row takes on disk besides its texts, with its entries in two indexes.
const ROW_BYTES: usize = 160;

/// Names one list for good. It holds its page's key, so that an event finds the list with no index of ids.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ListId {
    pub time: Millis,
    pub nonce: u32,
    /// Its place on the page.
    pub row: usize,
}

impl std::fmt::Display for ListId {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "L{:x}-{:x}-{}", self.time, self.nonce, self.row)
    }
}

impl FromStr for ListId {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        let parse = || {
            let (time, rest) = text.strip_prefix('L')?.split_once('-')?;
            let (nonce, row) = rest.split_once('-')?;
            let time = Millis::from_str_radix(time, 16).ok()?;
            Some(Self { time, nonce: u32::from_str_radix(nonce, 16).ok()?, row: row.parse().ok()? })
        };
        parse().ok_or(())
    }
}

pub struct ShownList<'a> {
    pub scenario: Cow<'a, str>,
    pub arm: Arm,
    pub model_version: Cow<'a, str>,
    pub items: Vec<Cow<'a, str>>,
}

impl ShownList<'_> {
    /// Where it is counted, if it was shown at `time`.
    pub fn slot(&self, time: Millis) -> Slot {
        Slot { scenario: self.scenario.to_string(), day: time.div_euclid(DAY), arm: self.arm }
    }
}

/// A list is stored as a JSON array of its scenario, experiment, variant, model version and items.
type StoredList = (String, i64, usize, String, Vec<Cow<'static, str>>);

pub(super) fn parse_lists(text: &str) -> serde_json::Result<Vec<ShownList<'static>>> {
    let list = |(scenario, experiment, variant, version, items): StoredList| ShownList {
        scenario: scenario.into(),
        arm: Arm { experiment, variant },
        model_version: version.into(),
        items,
    };
    Ok(serde_json::from_str::<Vec<StoredList>>(text)?.into_iter().map(list).collect())
}

/// A page on its way into the log.
pub struct ShownPage {
    pub(super) time: Millis,
    pub(super) nonce: u32,
    pub(super) user: Option<String>,
    pub(super) lists: String,
    pub slots: Vec<Slot>,
}

impl ShownPage {
    pub fn new(time: Millis, nonce: u32, user: Option<&str>, lists: &[ShownList]) -> Self {
        let stored =
            lists.iter().map(|it| (&it.scenario, it.arm.experiment, it.arm.variant, &it.model_version, &it.items));
        Self {
            time,
            nonce,
            user: user.map(String::from),
            lists: serde_json::to_string(&Vec::from_iter(stored)).expect("texts and numbers"),
            slots: lists.iter().map(|list| list.slot(time)).collect(),
        }
    }

    /// About how much disk it takes. It takes about as much memory.
    pub fn bytes(&self) -> usize {
        // Pages of the file are never quite full.
        (ROW_BYTES + self.lists.len() + 2 * self.user.as_ref().map_or(0, String::len)) * 5 / 4
    }
}

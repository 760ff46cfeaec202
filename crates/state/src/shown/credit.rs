//! Finds the list that led to an event.

use std::collections::{BTreeMap, BTreeSet};

use alsike_engine::time::{DAY, Millis};
use serde::{Deserialize, Serialize};

use super::page::{ListId, ShownList, parse_lists};
use super::write::{Tally, add_results};
use crate::assignments::Arm;
use crate::database::Parameter::{Integer, Text};
use crate::database::{Database, Outcome, Row};
use crate::events::LiveEvent;

/// The most that one event earns, so that no sum of them overflows.
pub const MAX_REVENUE: f64 = 1e12;
/// An event with no `list_id` is looked for on this many of its user's latest pages, within these times.
const SEARCHED_PAGES: usize = 100;
const CLICK_WINDOW: Millis = DAY / 24;
const PURCHASE_WINDOW: Millis = 7 * DAY;
/// Anyone with a page's id can click on ever more items, and the page's row must not grow with them.
const MAX_CREDITS: usize = 200;

/// What an event is to a report.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Act {
    Click,
    Purchase,
    Refund,
}

impl Act {
    /// What an event with this `revenue` earns. A refund takes money back, whichever sign it was sent with.
    pub fn earnings(self, revenue: Option<f64>) -> f64 {
        let revenue = revenue.unwrap_or(0.0).clamp(-MAX_REVENUE, MAX_REVENUE);
        match self {
            Self::Click => 0.0,
            Self::Purchase => revenue,
            Self::Refund => -revenue.abs(),
        }
    }
}

/// A page's time and nonce.
type PageKey = (Millis, u32);
/// What a page has been credited with: the act, the item and the row.
type Credits = BTreeSet<(Act, String, usize)>;

struct Page {
    key: PageKey,
    lists: Vec<ShownList<'static>>,
    credits: Credits,
}

/// The credits of some events, until they are stored together.
#[derive(Default)]
pub(super) struct Crediting<'a> {
    tally: Tally,
    changed: BTreeMap<PageKey, Credits>,
    clicked: Vec<(&'a str, Arm)>,
}

impl<'a> Crediting<'a> {
    /// `row` has the time, nonce, lists and credits.
    fn page(&self, row: &dyn Row) -> Outcome<Page> {
        let key = (row.integer(0)?, row.integer(1)?.try_into()?);
        let stored = serde_json::from_str(row.text(3)?.unwrap_or("[]"))?;
        let credits = self.changed.get(&key).cloned().unwrap_or(stored);
        Ok(Page { key, lists: parse_lists(row.text(2)?.unwrap_or_default())?, credits })
    }

    /// The row that `event` names, if that was its own user's or nobody's.
    fn named(&self, database: &mut dyn Database, event: &LiveEvent) -> Outcome<Option<(Page, usize)>> {
        let Some(Ok(ListId { time, nonce, row })) = event.list.as_deref().map(str::parse) else { return Ok(None) };
        let sql = "SELECT time, nonce, lists, credits FROM alsike_shown
                   WHERE time = $1 AND nonce = $2 AND (user_id = $3 OR user_id IS NULL)";
        let key = [Integer(time), Integer(nonce.into()), Text(Some(&event.user))];
        let page = database.rows(sql, &key, |row| self.page(row))?.pop();
        Ok(page.filter(|page| row < page.lists.len()).map(|page| (page, row)))
    }

    /// The last row that showed the event's item to its user. For a refund, the last that got a purchase of it.
    fn latest(&self, database: &mut dyn Database, event: &LiveEvent, act: Act) -> Outcome<Option<(Page, usize)>> {
        let start = match act {
            Act::Click => event.counted_time() - CLICK_WINDOW,
            Act::Purchase => event.counted_time() - PURCHASE_WINDOW,
            Act::Refund => 0,
        };
        let row_of = |page: &Page| match act {
            Act::Refund => page.credits.iter().find(|it| it.0 == Act::Purchase && it.1 == event.item).map(|it| it.2),
            _ => page.lists.iter().position(|list| list.items.iter().any(|item| *item == event.item)),
        };
        // A purchase may be weeks and many pages before its refund.
        let pages = if act == Act::Refund { 10 * SEARCHED_PAGES } else { SEARCHED_PAGES };
        let sql = format!(
            "SELECT time, nonce, lists, credits FROM alsike_shown WHERE user_id = $1 AND time >= $2 AND time <= $3
             ORDER BY time DESC, nonce DESC LIMIT {pages}"
        );
        let bounds = [Text(Some(&event.user)), Integer(start), Integer(event.deed().latest_time)];
        let quoted = serde_json::to_string(&event.item)?;
        let mut found = None;
        database.query(&sql, &bounds, &mut |row| {
            if found.is_none() && (act == Act::Refund || row.text(2)?.is_some_and(|lists| lists.contains(&quoted))) {
                let page = self.page(row)?;
                found = row_of(&page).map(|row| (page, row));
            }
            Ok(())
        })?;
        Ok(found)
    }

    /// A click counts once for a row and an item, since the view of the item's page follows it.
    pub fn add(&mut self, database: &mut dyn Database, event: &'a LiveEvent, act: Act) -> Outcome<()> {
        let named = self.named(database, event)?;
        let found = if named.is_some() { named } else { self.latest(database, event, act)? };
        let Some((Page { key, lists, mut credits }, row)) = found else { return Ok(()) };
        let is_new =
            credits.len() < MAX_CREDITS && act != Act::Refund && credits.insert((act, event.item.clone(), row));
        if is_new {
            self.changed.insert(key, credits);
        }
        let list = &lists[row];
        let counts = self.tally.entry(list.slot(key.0)).or_default();
        counts.clicks += i64::from(act == Act::Click && is_new);
        counts.purchases += i64::from(act == Act::Purchase);
        counts.revenue += act.earnings(event.revenue);
        self.clicked.extend((act == Act::Click && list.arm.experiment != 0).then_some((&*event.user, list.arm)));
        Ok(())
    }

    pub fn store(self, database: &mut dyn Database) -> Outcome<()> {
        for ((time, nonce), credits) in self.changed {
            let sql = "UPDATE alsike_shown SET credits = $1 WHERE time = $2 AND nonce = $3";
            database
                .execute(sql, &[Text(Some(&serde_json::to_string(&credits)?)), Integer(time), Integer(nonce.into())])?;
        }
        for (user, arm) in self.clicked {
            let sql = "UPDATE alsike_exposures SET clicked = 1 WHERE user_id = $1 AND experiment = $2";
            database.execute(sql, &[Text(Some(user)), Integer(arm.experiment)])?;
        }
        add_results(database, &self.tally)
    }
}

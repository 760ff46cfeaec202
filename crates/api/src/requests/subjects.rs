//! Those whom a file of lists is for.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use alsike_engine::events::Event;
use alsike_engine::histories::Pair;
use alsike_engine::ids::Ids;
use alsike_engine::time::{Millis, is_dated};
use alsike_store::events::types::Reported;
use alsike_store::events::{NOBODY, ReadFlags, ReadOptions, read};
use alsike_store::lists::{ListedUser, UserList, read_users};
use alsike_tables::table::sources;

use crate::live::Served;

/// Users, each perhaps with events that come after those that the model has of them.
#[derive(Default)]
pub struct Subjects {
    pub users: Ids,
    events: Vec<Vec<Pair>>,
    /// The parameters that each line has a value for. With none, there is a line for each user.
    pub(super) param_names: Vec<String>,
    lines: Vec<ListedUser>,
    /// Events that were left out because the model does not know their item.
    pub unknown_items: usize,
}

impl From<Ids> for Subjects {
    fn from(users: Ids) -> Self {
        Self { users, ..Self::default() }
    }
}

impl Subjects {
    /// How many lists they get.
    pub fn lists(&self) -> usize {
        if self.param_names.is_empty() { self.users.len() } else { self.lines.len() }
    }

    /// The user of a list, with their events and the cell of each parameter.
    pub(super) fn of_list(&self, list: usize) -> (&str, &[Pair], &[String]) {
        let (user, cells) = self.lines.get(list).map_or((list as u32, &[][..]), |line| (line.user, &line.cells));
        (self.users.get(user), self.events.get(user as usize).map_or(&[], Vec::as_slice), cells)
    }

    /// The users that a file lists. A column with one of the `param_names` gives that parameter for each of them.
    pub fn listed(path: &Path, param_names: &[String]) -> alsike_tables::Result<Self> {
        let UserList { users, columns, lines } = read_users(path, param_names)?;
        Ok(Self { users, param_names: columns, lines, ..Self::default() })
    }

    /// The users of event files, which are read with the column flags that the version was trained with.
    pub fn read(served: &Served, paths: &[PathBuf]) -> alsike_tables::Result<Self> {
        let model = served.recommender.model();
        let trained_with = served.manifest.record.data.reusable_flags();
        let flags = ReadFlags { values: None, rating_scale: model.calibration.rating_scale, ..trained_with };
        let (log, _) = read(&sources(paths)?, &ReadOptions { flags, ..ReadOptions::default() }, &Arc::default())?;
        let items: Vec<_> = log.items.iter().map(|id| model.find_item(model.items.spelling(id))).collect();
        let pair = |event: &Event| {
            let item = items[event.item as usize]?;
            let reported = Reported {
                item_id: model.items.get(item.0),
                value: (!log.columns.values.is_empty()).then_some(event.value),
                event: log.meaning.kinds.get(usize::from(event.kind)).map(String::as_str),
                time: if is_dated(event.time) { event.time } else { Millis::MAX },
            };
            Some(reported.pair(model, item))
        };
        let mut subjects = Self::default();
        for (user, id) in log.users.iter().enumerate().filter(|(_, id)| *id != NOBODY) {
            let mut events: Vec<Event> = log.range(user).map(|at| log.columns.get(at)).collect();
            events.sort_by_key(Event::order);
            let pairs: Vec<Pair> = events.iter().filter_map(pair).collect();
            subjects.unknown_items += events.len() - pairs.len();
            subjects.users.intern(id);
            subjects.events.push(pairs);
        }
        Ok(subjects)
    }
}

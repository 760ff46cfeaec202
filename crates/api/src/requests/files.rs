//! Lists for many users, written to a file.

use std::path::Path;

use alsike_store::lists::{Encoded, Format, ListLayout, ListWriter, UserRows};
use rayon::prelude::*;

use super::invalid::Invalid;
use super::question::{Asker, Question};
use super::rules::Param;
use super::subjects::Subjects;

/// One task ranks about this many rows.
const TASK_ROWS: usize = 4096;
const TASKS_PER_THREAD: usize = 8;

/// Why lists were not written.
#[derive(Debug, thiserror::Error)]
pub enum WriteListsError {
    #[error(transparent)]
    Invalid(#[from] Invalid),
    #[error(transparent)]
    File(#[from] alsike_tables::Error),
}

impl Question<'_> {
    fn list_of<'s>(&self, subjects: &'s Subjects, list: usize) -> Result<UserRows<'s>, Invalid> {
        let (user, events, cells) = subjects.of_list(list);
        // A blank cell leaves the value that the question has, if it has one.
        let is_given = |(name, cell): &(&String, &String)| !cell.is_empty() || !self.options.params.contains_key(*name);
        let given = subjects.param_names.iter().zip(cells).filter(is_given);
        let params = given.map(|(name, cell)| (name.clone(), Param::from_text(cell).0)).collect();
        let ranked = self.rank_for(&Asker { person: &self.served.person(user), events, params: &params });
        let placed = |invalid| if cells.is_empty() { invalid } else { Invalid::at(format!("user {user}"), invalid) };
        Ok(UserRows { user, cells, list: ranked.map_err(placed)?.list })
    }

    /// Asks this question for each of `subjects` in place of its own user, and writes a row for each item listed.
    ///
    /// The rows go to standard output, or to a file that appears at `path` only once it is whole. Several threads call
    /// `on_progress`, each time with a number of further users who have been ranked.
    pub fn write_lists(
        &self,
        subjects: &Subjects,
        path: Option<&Path>,
        format: Format,
        on_progress: &(dyn Fn(usize) + Sync),
    ) -> Result<(), WriteListsError> {
        if let Some(name) = self.param_names()?.into_iter().find(|name| {
            !subjects.param_names.contains(name) && self.chain().all(|it| !it.options.params.contains_key(name))
        }) {
            let advice =
                format!("`:{name}` has no value; pass --param {name}=VALUE, or give --users a column `{name}`");
            return Err(Invalid::at("", advice).into());
        }
        let served = self.served;
        let users = &subjects.users;
        let layout = ListLayout {
            format,
            numeric_users: format.holds_as_numbers(users.iter()),
            items: &served.recommender.model().items,
            item_id_type: served.manifest.record.item_id_type,
            fields: self.fields.clone().unwrap_or_default(),
            params: &subjects.param_names,
            first_rank: self.options.offset + 1,
            explained: self.has_reasons,
        };
        let task_users = TASK_ROWS.div_ceil(self.options.count);
        let task = |&start: &usize| {
            let lists = (start..subjects.lists().min(start + task_users)).map(|list| self.list_of(subjects, list));
            let lists = lists.collect::<Result<Vec<_>, Invalid>>()?;
            on_progress(lists.len());
            Ok(layout.encode(&lists)?)
        };
        let starts = Vec::from_iter((0..subjects.lists()).step_by(task_users));
        let mut writer = ListWriter::create(path, &layout)?;
        let mut write = |wave: Vec<Encoded>| wave.into_iter().try_for_each(|rows| writer.write(rows));
        // Each wave of tasks is written while the next is ranked.
        let mut ranked = Vec::new();
        for wave in starts.chunks(TASKS_PER_THREAD * rayon::current_num_threads()) {
            let rank = || wave.par_iter().map(task).collect::<Result<Vec<_>, WriteListsError>>();
            let (written, next) = rayon::join(|| write(ranked), rank);
            written?;
            ranked = next?;
        }
        write(ranked)?;
        Ok(writer.finish()?)
    }
}

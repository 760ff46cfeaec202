//! Lists as rows: for many users, written to a file or kept in memory.

use std::ops::Range;
use std::path::Path;

use alsike_store::lists::{Encoded, Format, ListLayout, ListWriter, UserRows};
use alsike_tables::error::Context;
use arrow_array::RecordBatch;
use rayon::prelude::*;

use super::invalid::Invalid;
use super::question::{Asker, Question};
use super::reply::Answer;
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

    fn check_params(&self, subjects: &Subjects) -> Result<(), Invalid> {
        if let Some(name) = self.param_names()?.into_iter().find(|name| {
            !subjects.param_names.contains(name) && self.chain().all(|it| !it.options.params.contains_key(name))
        }) {
            let advice =
                format!("`:{name}` has no value; pass --param {name}=VALUE, or give --users a column `{name}`");
            return Err(Invalid::at("", advice));
        }
        Ok(())
    }

    fn layout<'l>(
        &'l self,
        format: Format,
        users: impl Iterator<Item = &'l str>,
        params: &'l [String],
    ) -> ListLayout<'l> {
        ListLayout {
            format,
            numeric_users: format.holds_as_numbers(users),
            items: &self.served.recommender.model().items,
            item_id_type: self.served.manifest.record.item_id_type,
            fields: self.fields.clone().unwrap_or_default(),
            params,
            first_rank: self.options.offset + 1,
            explained: self.has_reasons,
        }
    }

    /// The lists of each task.
    fn tasks(&self, subjects: &Subjects) -> Vec<Range<usize>> {
        let size = TASK_ROWS.div_ceil(self.options.count);
        (0..subjects.lists()).step_by(size).map(|start| start..subjects.lists().min(start + size)).collect()
    }

    fn lists_of<'s>(
        &self,
        subjects: &'s Subjects,
        lists: &Range<usize>,
        on_progress: &(dyn Fn(usize) + Sync),
    ) -> Result<Vec<UserRows<'s>>, Invalid> {
        let lists = lists.clone().map(|list| self.list_of(subjects, list)).collect::<Result<Vec<_>, Invalid>>()?;
        on_progress(lists.len());
        Ok(lists)
    }

    /// The rows that [`write_lists`](Self::write_lists) would write as Parquet, in at least one batch.
    pub fn rows_for(
        &self,
        subjects: &Subjects,
        on_progress: &(dyn Fn(usize) + Sync),
    ) -> Result<Vec<RecordBatch>, WriteListsError> {
        self.check_params(subjects)?;
        let layout = self.layout(Format::Parquet, subjects.users.iter(), &subjects.param_names);
        let mut tasks = self.tasks(subjects);
        tasks.resize(tasks.len().max(1), 0..0);
        let task =
            |lists| Ok(layout.batch(&self.lists_of(subjects, lists, on_progress)?).doing("write", "the lists")?);
        tasks.par_iter().map(task).collect()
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
        self.check_params(subjects)?;
        let layout = self.layout(format, subjects.users.iter(), &subjects.param_names);
        let task = |lists: &Range<usize>| Ok(layout.encode(&self.lists_of(subjects, lists, on_progress)?)?);
        let tasks = self.tasks(subjects);
        let mut writer = ListWriter::create(path, &layout)?;
        let mut write = |wave: Vec<Encoded>| wave.into_iter().try_for_each(|rows| writer.write(rows));
        // Each wave of tasks is written while the next is ranked.
        let mut ranked = Vec::new();
        for wave in tasks.chunks(TASKS_PER_THREAD * rayon::current_num_threads()) {
            let rank = || wave.par_iter().map(task).collect::<Result<Vec<_>, WriteListsError>>();
            let (written, next) = rayon::join(|| write(ranked), rank);
            written?;
            ranked = next?;
        }
        write(ranked)?;
        Ok(writer.finish()?)
    }
}

impl Answer<'_> {
    /// A row for each item, as in a file of lists. A list for no user has no `user_id`.
    pub fn into_rows(self) -> alsike_tables::Result<RecordBatch> {
        let Self { question, list, .. } = self;
        let id = question.user_id.map(|id| id.text());
        let user = id.as_deref().unwrap_or_default();
        let layout = question.layout(Format::Parquet, std::iter::once(user), &[]);
        let mut rows = layout.batch(&[UserRows { user, cells: &[], list }]).doing("write", "the list")?;
        if id.is_none() {
            rows.remove_column(0);
        }
        Ok(rows)
    }
}

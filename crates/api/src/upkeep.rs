//! Looking after the live state: export, pruning, backups, and taking another state in its place.

use std::io::Write;
use std::path::Path;

use alsike_state::{ItemEdit, LiveEvent, State, StateLocation};
use alsike_store::events::event_id;
use alsike_store::events::types::{event_value, known_class};
use alsike_store::models::Manifest;
use alsike_tables::durable::PendingFile;
use alsike_tables::error::Context;
use alsike_tables::time::{self, Millis};
use serde::Serialize;

use crate::availability::describes;
use crate::deployment::Deployment;
use crate::error::{Error, Result};
use crate::storefront::Storefront;

/// An event as [`Deployment::export_events`] writes it. Its first keys are [`alsike_store::events::EXPORT_COLUMNS`].
#[derive(Serialize)]
struct ExportedEvent<'a> {
    user_id: &'a str,
    item_id: &'a str,
    /// Written out, since a file's blank value is not a default. Blank for what is no rating, among ratings.
    value: Option<f32>,
    event: Option<&'a str>,
    timestamp: String,
    id: String,
    alsike_live: bool,
    /// On every line, since a reader takes the columns from the first lines.
    basket_id: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    revenue: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    list_id: Option<&'a str>,
}

impl Deployment {
    /// Writes the stored events as JSON Lines. Each has an id, so it counts once however many exports hold it.
    pub fn export_events(&self, out: &mut dyn Write) -> Result<()> {
        let Manifest { settings, calibration, .. } = self.models.manifest(&self.models.require_current()?)?;
        let mut state = self.state()?;
        let head = state.require_position()?;
        let mut unread = 0..head.sequence;
        let mut out = std::io::BufWriter::new(out);
        while let Some(page) = state.next_events(&mut unread)? {
            for (sequence, live) in &page {
                let LiveEvent { user, item, value, event, id, basket, revenue, list, .. } = live;
                let class = known_class(&event.as_deref().unwrap_or_default().to_lowercase(), &settings.given_classes);
                let exported = ExportedEvent {
                    user_id: user,
                    item_id: item,
                    value: event_value(*value, class, calibration.values, calibration.rating_scale).or(*value),
                    event: event.as_deref(),
                    timestamp: time::format(live.counted_time()),
                    id: id.clone().unwrap_or_else(|| event_id::made(&head.state_id, *sequence)),
                    alsike_live: true,
                    basket_id: basket.as_deref(),
                    revenue: *revenue,
                    list_id: list.as_deref(),
                };
                serde_json::to_writer(&mut out, &exported).map_err(std::io::Error::from).map_err(Error::Output)?;
                out.write_all(b"\n").map_err(Error::Output)?;
            }
        }
        out.flush().map_err(Error::Output)
    }

    /// Deletes the events received before `before` that the version in service has absorbed, and gives their number.
    /// Later trainings have them only from files, and versions that lack them can no longer be put in service.
    ///
    /// It leaves those that a running experiment's report counts, and those that a version named by a scenario lacks.
    pub fn prune_events(&self, before: Millis) -> Result<usize> {
        let mut state = self.state()?;
        let head = state.require_position()?;
        let storefront = Storefront::read(&mut state)?;
        let before = storefront.running().map(|running| running.id).fold(before, Millis::min);
        let mut through = i64::MAX;
        for version in storefront.named_versions().into_iter().chain([self.models.require_current()?]) {
            through = through.min(self.models.manifest(&version)?.record.absorbed.through(&head));
        }
        if through == 0 {
            return Err(Error::NothingAbsorbed);
        }
        let pruned = state.prune_events(through, before)?;
        self.remember(&state.require_position()?)?;
        Ok(pruned)
    }

    /// Stores the changes of an [`ItemsRequest`](crate::requests::ItemsRequest), all or none.
    pub fn edit_items(&self, edits: Vec<(String, ItemEdit)>) -> Result<()> {
        let mut state = self.state()?;
        state.edit_items(edits)?;
        // Models that cannot be written to lose only this note.
        self.remember(&state.require_position()?).ok();
        Ok(())
    }

    /// Drops the fields that were set live, so that the catalogue's hold again. Gives the number of items.
    pub fn prune_item_fields(&self) -> Result<usize> {
        let catalog = self.models.catalog(&self.models.manifest(&self.models.require_current()?)?)?.unwrap_or_default();
        let mut state = self.state()?;
        state.require_position()?;
        Ok(state.prune_item_fields(|id| describes(&catalog, id))?)
    }

    /// Writes the whole state to one SQLite file, which appears only once it is whole. Servers go on meanwhile.
    pub fn back_up_state(&self, file: &Path) -> Result<()> {
        self.check_is_not_the_state(file)?;
        if file.exists() && !matches!(State::new(StateLocation::File(file.into())).position(), Ok(Some(_))) {
            return Err(Error::NotABackup { file: file.into() });
        }
        let pending = PendingFile::create(file)?;
        let scratch = tempfile::tempdir().doing("write", file)?;
        let copy = scratch.path().join("state.db");
        self.state()?.back_up(&copy)?;
        let mut copy = std::fs::File::open(copy).doing("write", file)?;
        std::io::copy(&mut copy, &mut pending.handle()?).doing("write", file)?;
        Ok(pending.commit()?)
    }

    /// Replaces the state with a backup, and accepts it. Users who were deleted since the backup stay deleted, if the
    /// state that is replaced still has their marks.
    pub fn restore_state(&self, file: &Path) -> Result<()> {
        self.check_is_not_the_state(file)?;
        self.replace_state(|state| state.restore(file))
    }

    /// Goes on with the state as it is, or with a new one if there is none. What it lacks is given up.
    pub fn accept_state(&self) -> Result<()> {
        self.replace_state(State::accept)
    }

    fn replace_state(&self, replace: impl FnOnce(&mut State) -> alsike_state::Result<()>) -> Result<()> {
        // Every version, so that a rollback finds its state accepted too.
        let versions = if self.models.is_spark() { Vec::new() } else { self.models.versions()? };
        let mut state = self.state_under(&versions)?;
        replace(&mut state)?;
        // The state itself records what it stands in for, so models that cannot be written to lose nothing.
        self.remember(&state.require_position()?).ok();
        Ok(())
    }

    fn check_is_not_the_state(&self, file: &Path) -> Result<()> {
        match (&self.state_location, file.canonicalize()) {
            (StateLocation::File(state), Ok(file)) if state.canonicalize().is_ok_and(|state| state == file) => {
                Err(Error::NotABackup { file })
            }
            _ => Ok(()),
        }
    }
}

//! The version in service together with those that scenarios and experiments name.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use alsike_state::State;

use super::Storefront;
use super::edit::Edit;
use super::shape::{Shape, Shapes};
use crate::deployment::Deployment;
use crate::error::{Error, Result};
use crate::live::Served;

/// What a page reads. Each version has the live state over it.
#[derive(Clone)]
pub struct Versions {
    pub current: Arc<Served>,
    pub named: Vec<Arc<Served>>,
}

impl Versions {
    /// The version in service for `None`. `None` for one that is not loaded.
    pub(super) fn get(&self, version: Option<&str>) -> Option<&Served> {
        let is_it = |served: &&Arc<Served>| version.is_none_or(|version| served.manifest.version == version);
        [&self.current].into_iter().chain(&self.named).find(is_it).map(|served| &**served)
    }
}

impl Storefront {
    pub(crate) fn read(state: &mut State) -> Result<Self> {
        let Some(head) = state.position()? else { return Ok(Self::default()) };
        Ok(Self::new(&state.documents(&head)?))
    }
}

impl Deployment {
    pub fn storefront(&self) -> Result<Storefront> {
        Storefront::read(&mut self.state()?)
    }

    /// The version in service and those that are named, with the live state as it is now.
    pub fn load_versions(&self) -> Result<Versions> {
        let current = self.load()?;
        let mut named = Vec::new();
        for version in current.storefront.named_versions().into_iter().filter(|it| *it != current.manifest.version) {
            named.push(self.follow(&version, usize::MAX)?.0.served().clone());
        }
        Ok(Versions { current, named })
    }

    /// The versions that must not be deleted, beside the one in service.
    pub(crate) fn named_versions(&self) -> Result<BTreeSet<String>> {
        match self.storefront() {
            // A state that was never seen with a storefront need not be at hand.
            Err(_) if self.models.state_position()?.is_none_or(|seen| seen.documents == 0) => Ok(BTreeSet::new()),
            storefront => Ok(storefront?.named_versions()),
        }
    }

    /// What `edit` is checked against. `current` is the version in service, if it is loaded.
    pub fn shapes(&self, edit: &Edit, current: Option<&Served>) -> Result<Shapes> {
        let mut state = self.state()?;
        let storefront = Storefront::read(&mut state)?;
        let mut named = BTreeMap::new();
        for version in storefront.named_versions().into_iter().chain(edit.named_versions(&storefront)) {
            let shape = match (self.models.manifest(&version), state.position()?) {
                (Err(_), _) => Err("there is no such version, or it cannot be read".into()),
                (Ok(manifest), Some(head)) if manifest.record.absorbed.through(&head) < head.pruned => {
                    Err("that version lacks live events that have been pruned since".into())
                }
                (Ok(manifest), _) => Ok(Shape::of(&manifest).with_live_fields(&mut state)?),
            };
            named.insert(version, shape);
        }
        let current_version =
            current.map_or_else(|| self.models.require_current(), |it| Ok(it.manifest.version.clone()))?;
        let current = match current {
            Some(served) => Shape::of_served(served),
            None if self.models.is_spark() => Shape::of_served(&*self.load()?),
            None => Shape::of(&self.models.manifest(&current_version)?).with_live_fields(&mut state)?,
        };
        Ok(Shapes { current, current_version, named })
    }

    /// Saves or deletes a scenario or an experiment. Running servers have the change within a second.
    pub fn edit_storefront(&self, edit: &Edit) -> Result<()> {
        let shapes = self.shapes(edit, None)?;
        let mut state = self.state()?;
        edit.apply(&mut state, &shapes)?.map_err(Error::Storefront)?;
        // Models that cannot be written to lose only this note.
        self.remember(&state.require_position()?).ok();
        Ok(())
    }
}

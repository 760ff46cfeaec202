//! Choosing the version in service, and deleting old ones.

use alsike_store::models::Manifest;

use crate::deployment::Deployment;
use crate::error::{Error, Result};
use crate::storefront::{Shape, Storefront};

/// What [`Deployment::prune_versions`] did.
pub struct PrunedVersions {
    pub deleted: Vec<String>,
    /// Folders with no manifest that can be read, which were left.
    pub strays: Vec<String>,
}

impl Deployment {
    /// Checks a version and puts it in service, until the next training. One that lacks live events which have since
    /// been pruned is refused, as is one that would break a scenario, unless `force` gives those up.
    pub fn use_version(&self, version: &str, force: bool) -> Result<()> {
        let (_, manifest) = self.models.load(version)?;
        // The directory's own note stands in for a state that cannot be read just now.
        let position = self.state()?.position().ok().flatten().or(self.models.state_position()?);
        if !force && position.is_some_and(|head| manifest.record.absorbed.through(&head) < head.pruned) {
            return Err(Error::LacksPrunedEvents { version: version.into() });
        }
        // A rollback must not wait for a state that is down.
        if !force && let Ok(Some(reason)) = self.broken_scenario(Shape::of(&manifest)) {
            return Err(Error::BreaksStorefront { version: version.into(), reason });
        }
        Ok(self.models.put_in_service(version)?)
    }

    /// Why a version of this shape should not replace the one in service, if a scenario is the reason.
    pub(crate) fn broken_scenario(&self, shape: Shape) -> Result<Option<String>> {
        let mut state = self.state()?;
        let storefront = Storefront::read(&mut state)?;
        if storefront.scenarios.is_empty() {
            return Ok(None);
        }
        let in_service = self.models.manifest_in_service()?.map(|it| Shape::of(&it).with_live_fields(&mut state));
        Ok(storefront.broken_by(in_service.transpose()?, shape.with_live_fields(&mut state)?))
    }

    /// The version that the one in service replaced or, if that is gone, the one before it.
    pub fn previous_version(&self) -> Result<String> {
        let current = self.models.require_current()?;
        let versions = self.models.versions()?;
        // If the one in service is too damaged to be listed, the newest that is whole comes before it.
        let older = versions.iter().position(|manifest| manifest.version == current).map_or(0, |at| at + 1);
        let replaced = older.checked_sub(1).and_then(|at| versions[at].record.replaces.as_ref());
        let found = versions.iter().find(|manifest| Some(&manifest.version) == replaced);
        let found = found.or(versions[older..].iter().find(|manifest| manifest.record.refused.is_none()));
        Ok(found.ok_or(Error::NoEarlierVersion { current })?.version.clone())
    }

    /// Deletes all but the newest `keep` versions, the one in service, and those that scenarios and experiments name.
    pub fn prune_versions(&self, keep: usize) -> Result<PrunedVersions> {
        // Refused versions have a count of their own, so that a run of them cannot push out every one to go back to.
        let (refused, passed): (Vec<_>, Vec<_>) =
            self.models.versions()?.into_iter().partition(|it| it.record.refused.is_some());
        let oldest_kept = passed.get(keep.saturating_sub(1)).map_or(0, Manifest::created_at);
        let stale = refused.iter().enumerate().filter(|&(at, it)| at >= keep || it.created_at() < oldest_kept);
        let mut deleted = Vec::new();
        for manifest in passed.iter().skip(keep).chain(stale.map(|(_, manifest)| manifest)) {
            // Read each time, since a trainer or a rollback may be changing it.
            if self.models.require_current()? != manifest.version && !self.named_versions()?.contains(&manifest.version)
            {
                self.models.remove(manifest)?;
                deleted.push(manifest.version.clone());
            }
        }
        self.models.remove_abandoned()?;
        Ok(PrunedVersions { deleted, strays: self.models.strays()? })
    }
}

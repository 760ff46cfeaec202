//! The log of shown lists as JSON Lines, for a notebook.

use std::io::{BufWriter, Write};

use alsike_state::Arm;
use alsike_tables::time;
use serde::Serialize;
use serde_json::json;

use super::Results;
use crate::error::{Error, Result};
use crate::storefront::Storefront;

/// Of the experiment and the variant. Both are `None` outside an experiment, or once it has been deleted.
fn names(storefront: &Storefront, arm: Arm) -> (Option<&str>, Option<&str>) {
    let found = storefront.experiments.iter().find(|(_, experiment)| experiment.started == arm.experiment);
    let variant = found.and_then(|(_, experiment)| experiment.request.variants.get(arm.variant)?.get("name")?.as_str());
    (found.map(|(name, _)| name.as_str()), variant)
}

fn write_line(out: &mut impl Write, line: &impl Serialize) -> Result<()> {
    serde_json::to_writer(&mut *out, line).map_err(std::io::Error::from).map_err(Error::Output)?;
    out.write_all(b"\n").map_err(Error::Output)
}

impl Results {
    /// A line for each list that is still kept, the earliest first.
    pub fn export_lists(&mut self, out: &mut dyn Write) -> Result<()> {
        let storefront = self.catch_up()?;
        let mut out = BufWriter::new(out);
        let mut lists = self.log.next_lists(None)?;
        while let Some(&(last, ..)) = lists.last() {
            for (id, user, list) in lists {
                let (experiment, variant) = names(&storefront, list.arm);
                let line = json!({
                    "list_id": id.to_string(),
                    "timestamp": time::format(id.time),
                    "user_id": user,
                    "scenario": list.scenario,
                    "experiment": experiment,
                    "variant": variant,
                    "model_version": list.model_version,
                    "item_ids": list.items,
                });
                write_line(&mut out, &line)?;
            }
            lists = self.log.next_lists(Some(last))?;
        }
        out.flush().map_err(Error::Output)
    }

    /// A line for each user of each experiment, with the variant that they saw first and when.
    pub fn export_exposures(&mut self, out: &mut dyn Write) -> Result<()> {
        let storefront = self.catch_up()?;
        let mut out = BufWriter::new(out);
        let mut written = Ok(());
        for experiment in storefront.experiments.values() {
            self.log.scan_exposures(experiment.started, |user, exposure| {
                let (experiment, variant) = names(&storefront, exposure.arm);
                let line = json!({
                    "experiment": experiment,
                    "user_id": user,
                    "variant": variant,
                    "timestamp": time::format(exposure.time),
                    "clicked": exposure.clicked,
                });
                if written.is_ok() {
                    written = write_line(&mut out, &line);
                }
            })?;
        }
        written.and_then(|()| out.flush().map_err(Error::Output))
    }
}

//! Keeps the embedding of each changed item in step with its fields.

use std::sync::Arc;
use std::time::{Duration, Instant};

use alsike_api::live::{EncoderInput, ItemEdit, LiveVector, Served};
use alsike_engine::content::Space;
use alsike_engine::matrix::zeros;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::app::App;
use crate::encoders::{EncodeError, Encoder, Input};
use crate::error::ApiError;
use alsike_api::requests::Invalid;

const REFRESH_EVERY: Duration = Duration::from_secs(30);

fn spaces(served: &Served) -> &[Space] {
    served.recommender.embeddings().map_or(&[], |embeddings| &embeddings.spaces)
}

/// Takes the embeddings that a client sent out of an item's fields. `null` clears one.
pub(crate) fn take_given(served: &Served, fields: &mut Map<String, Value>) -> Result<Vec<(String, Vec<f32>)>, Invalid> {
    let mut given = Vec::new();
    for space in spaces(served) {
        let name = fields.keys().find(|name| name.eq_ignore_ascii_case(&space.name)).cloned();
        let Some(json) = name.and_then(|name| fields.remove(&name)) else { continue };
        let values =
            Option::<Vec<f32>>::deserialize(json).map_err(|_| Invalid::at(&space.name, "must be a list of numbers"))?;
        values
            .iter()
            .try_for_each(|values| space.write(values, &mut zeros(space.width)))
            .map_err(|error| Invalid::at(&space.name, error))?;
        given.push((space.name.clone(), values.unwrap_or_default()));
    }
    Ok(given)
}

/// An embedding that has to be made.
struct Missing {
    space: Space,
    encoder: Arc<dyn Encoder>,
    input: EncoderInput,
}

impl Missing {
    fn of(app: &App, served: &Served, id: &str, edit: &ItemEdit) -> Result<Vec<Self>, EncodeError> {
        let mut missing = Vec::new();
        for space in spaces(served) {
            let Some(encoder) = app.encoders.of(served, &space.name)? else { continue };
            let input = served.encoder_input(id, edit, &space.name, &encoder.fields());
            missing.extend((!input.is_embedded).then(|| Self { space: space.clone(), encoder, input }));
        }
        Ok(missing)
    }

    fn embed(&self) -> Result<Vec<f32>, EncodeError> {
        let values = self.encoder.embed(Input::Item(&self.input.fields))?;
        match values.is_empty() || values.len() == self.space.width {
            true => Ok(values),
            false => {
                Err(EncodeError::Unavailable(format!("it gave {} numbers, not {}", values.len(), self.space.width)))
            }
        }
    }

    fn add_to(&self, edit: &mut ItemEdit, values: Vec<f32>) {
        edit.set_vector(&self.space.name, LiveVector { stamp: self.input.stamp, values });
    }
}

/// Adds the `given` embeddings to `edit`, and makes those of the rest whose fields it changes.
pub(crate) async fn complete(
    app: &App,
    served: &Served,
    id: &str,
    mut edit: ItemEdit,
    given: Vec<(String, Vec<f32>)>,
) -> Result<ItemEdit, ApiError> {
    for (space, values) in given {
        let names = app.encoders.of(served, &space).ok().flatten().map(|encoder| encoder.fields()).unwrap_or_default();
        let stamp = served.encoder_input(id, &edit, &space, &names).stamp;
        edit.set_vector(&space, LiveVector { stamp, values });
    }
    // With no encoder to ask, the refresh does it later.
    for missing in Missing::of(app, served, id, &edit).unwrap_or_default() {
        let (values, missing) = app.encoders.run(move || (missing.embed(), missing)).await?;
        missing.add_to(&mut edit, values.map_err(|error| error.at(&missing.space.name))?);
    }
    Ok(edit)
}

/// Embeds the items that were put under a version with another encoder or none, or by two requests at once.
pub(crate) fn refresh(app: &App) -> ! {
    let mut last = None::<(String, Instant)>;
    loop {
        let served = app.served();
        let is_due = last
            .as_ref()
            .is_none_or(|(version, at)| *version != served.manifest.version || at.elapsed() > REFRESH_EVERY);
        if is_due && !served.manifest.record.encoders.is_empty() {
            if let Err(error) = served.changed_items().iter().try_for_each(|id| refresh_item(app, id)) {
                tracing::error!(error, "some changed items have yet to be embedded");
            }
            last = Some((served.manifest.version.clone(), Instant::now()));
        }
        drop(served);
        std::thread::sleep(Duration::from_millis(500));
    }
}

fn refresh_item(app: &App, id: &str) -> Result<(), String> {
    let cause = |(EncodeError::Input(why) | EncodeError::Unsupported(why) | EncodeError::Unavailable(why))| why;
    for missing in Missing::of(app, &app.served(), id, &ItemEdit::none()).map_err(cause)? {
        let values = match missing.embed() {
            Err(EncodeError::Input(error)) => {
                tracing::warn!(item = id, error, "an item cannot be embedded");
                Vec::new()
            }
            other => other.map_err(cause)?,
        };
        let mut edit = ItemEdit::none();
        missing.add_to(&mut edit, values);
        let id = id.to_owned();
        if !app.writer.change_blocking(move |state| state.edit_items(vec![(id, edit)])) {
            return Err("the live state cannot be written".into());
        }
    }
    Ok(())
}

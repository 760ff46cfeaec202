//! Searching by a text or a picture, with the encoders that made the catalogue's embeddings.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use alsike_api::live::Served;
use alsike_api::requests::{Answer, Invalid, SearchRequest, search};
use alsike_enrich::{EncodeError, Encoder, Permissions};
use anyhow::{Context, Result, anyhow};

/// The endpoints and the paths that an encoder may use, besides the usual ones.
type Allowed = (Vec<String>, Vec<PathBuf>);

/// Keeps encoders loaded, by the name of their column and what they were allowed.
#[derive(Default)]
pub struct Searcher(Mutex<HashMap<(String, Allowed), Arc<Encoder>>>);

impl Searcher {
    fn encoder(&self, served: &Served, column: &str, allowed: &Allowed) -> Result<Option<Arc<Encoder>>> {
        let Some(record) = served.manifest.record.encoders.get(column) else { return Ok(None) };
        let key = (column.to_owned(), allowed.clone());
        let mut loaded = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if !loaded.contains_key(&key) {
            let endpoints = allowed.0.iter().map(|text| text.parse()).collect::<Result<_, _>>();
            let permissions = Permissions {
                catalog_folder: served.manifest.record.catalog_folder.clone(),
                paths: allowed.1.clone(),
                endpoints: endpoints.map_err(|problem| anyhow!("allow_endpoint: {problem}"))?,
                ..Permissions::default()
            };
            loaded.insert(key.clone(), Arc::new(Encoder::new(record, permissions)?));
        }
        Ok(loaded.get(&key).cloned())
    }

    /// The request has a text or a vector, unless there is an `image`.
    pub fn answer<'a>(
        &self,
        served: &'a Served,
        request: &'a SearchRequest,
        image: Option<&[u8]>,
        allowed: Allowed,
    ) -> Result<Answer<'a>> {
        let question = request.question(served)?;
        // The options are checked before an encoder is paid for.
        question.check()?;
        let column = request.column.as_deref();
        if let Some(vector) = &request.vector {
            let spaces = &served.recommender.embeddings().map_err(Invalid::from)?.spaces;
            return Ok(question.near(search::space_of_vector(spaces, column, vector)?, vector.clone()).answer()?);
        }
        let text = request.text.as_deref().unwrap_or_default();
        let argument = if image.is_some() { "image" } else { search::check_text(text).map(|()| "text")? };
        let mut refusal = EncodeError::Unsupported(search::NO_ENCODER.into());
        for (place, space) in search::spaces_to_try(served, column, image.is_some())? {
            let Some(encoder) = self.encoder(served, &space.name, &allowed)? else { continue };
            match image.map_or_else(|| encoder.embed_text(text), |bytes| encoder.embed_image(bytes)) {
                Err(error @ EncodeError::Unsupported(_)) => refusal = error,
                vector => return Ok(question.near(place, vector.context(argument)?).answer()?),
            }
        }
        Err(refusal).context(argument)
    }
}

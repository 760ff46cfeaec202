//! One vector at a time, in the space of a column that an earlier run made.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde_json::{Map, Value};

use crate::backend::ModelInput;
use crate::cache::Key;
use crate::column::Enricher;
use crate::control::{Call, Control};
use crate::error::{Error, ModelError};
use crate::input::{InputFormat, text_of};
use crate::permissions::Permissions;
use crate::spec::{ColumnKind, Spec};
use crate::sync::lock;
use crate::vector;

const PATIENCE: Duration = Duration::from_secs(10);
/// A failed load stands for this long, so that a queue of callers does not repeat it one by one.
const LOAD_AGAIN_AFTER: Duration = Duration::from_secs(2);

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{0}")]
pub enum EncodeError {
    Input(String),
    /// The picture that a row names cannot be had. That may change while the row stays the same.
    Picture(String),
    /// The model has no tower for this sort of input.
    Unsupported(String),
    /// The model, or the server of a row's picture, cannot be reached just now.
    Unavailable(String),
}

type Loaded = Result<Arc<Enricher>, EncodeError>;

/// Its calls block, so they do not belong on an async thread.
pub struct Encoder {
    spec: Spec,
    format: InputFormat,
    permissions: Permissions,
    /// The latest attempt to load the model, and when it ended.
    loaded: Mutex<Option<(Instant, Loaded)>>,
}

impl Encoder {
    /// `record` is what a run recorded of one column. Nothing is loaded until the first use.
    pub fn new(record: &Value, permissions: Permissions) -> Result<Self, Error> {
        let spec = permissions.spec_of(record)?;
        if spec.kind() != ColumnKind::Embedding {
            return Err(spec.error("it is not an embedding"));
        }
        Ok(Self { format: InputFormat::new(&spec)?, spec, permissions, loaded: Mutex::default() })
    }

    /// The fields of a row that are read.
    pub fn fields(&self) -> Vec<String> {
        self.format.fields()
    }

    /// `None` when every field that is read is blank.
    pub fn embed_row(&self, row: &Map<String, Value>) -> Result<Option<Vec<f32>>, EncodeError> {
        let cells: Vec<_> = self.fields().into_iter().filter_map(|it| Some((text_of(row.get(&it)?), it))).collect();
        let cell = |field: &str| cells.iter().find(|(_, name)| name == field).map_or("", |(text, _)| text);
        let Some(input) = self.format.apply(cell) else { return Ok(None) };
        let load = |column: &Enricher, call: Call| {
            column.load(Key::default(), input, call).map_err(|failure| match failure {
                ModelError::Refused(why) | ModelError::Unsupported(why) => EncodeError::Picture(why),
                other => EncodeError::Unavailable(other.to_string()),
            })
        };
        self.embed(load).map(Some)
    }

    /// For a search: the column's `query_prefix` goes in front, and its template is not used.
    pub fn embed_text(&self, text: &str) -> Result<Vec<f32>, EncodeError> {
        if text.trim().is_empty() {
            return Err(EncodeError::Input("the text is blank".into()));
        }
        let text = format!("{}{}", self.spec.query_prefix.as_deref().unwrap_or_default(), text.trim());
        self.embed(|_, _| {
            Ok(ModelInput { key: Key::default(), text: Some(self.format.cut(&text).into()), image: None })
        })
    }

    pub fn embed_image(&self, bytes: &[u8]) -> Result<Vec<f32>, EncodeError> {
        let column = self.column()?;
        // A model that takes no pictures says so first, since another file would not help.
        column.model.check_takes_images().map_err(|failure| self.explained(failure, true))?;
        let image = column.images.accept(bytes.into()).map_err(EncodeError::Input)?;
        self.embed(|_, _| Ok(ModelInput { key: Key::default(), text: None, image: Some(image) }))
    }

    /// What a client is told names neither the model's folder nor its server.
    fn explained(&self, failure: ModelError, has_image: bool) -> EncodeError {
        let Spec { name, endpoints, image, .. } = &self.spec;
        match failure {
            ModelError::Refused(why) => {
                let why = endpoints.iter().find_map(|url| why.strip_prefix(url)?.strip_prefix(": ")).unwrap_or(&why);
                match has_image && image.is_none() {
                    true => EncodeError::Unsupported(format!(
                        "the column `{name}` was made of text alone, and its model refused the picture: {why}"
                    )),
                    false => EncodeError::Input(why.into()),
                }
            }
            ModelError::Unsupported(_) => {
                let only = if has_image { "text" } else { "pictures" };
                EncodeError::Unsupported(format!("the model of the column `{name}` embeds only {only}"))
            }
            other => EncodeError::Unavailable(other.to_string()),
        }
    }

    fn column(&self) -> Loaded {
        let mut loaded = lock(&self.loaded);
        loaded.take_if(|(when, outcome)| outcome.is_err() && when.elapsed() >= LOAD_AGAIN_AFTER);
        let load = || {
            let open = |()| Enricher::open(self.spec.clone(), 1).map_err(|error| error.to_string());
            let outcome = self.permissions.check_model(&self.spec).and_then(open);
            (Instant::now(), outcome.map(Arc::new).map_err(EncodeError::Unavailable))
        };
        loaded.get_or_insert_with(load).1.clone()
    }

    fn embed(
        &self,
        input: impl FnOnce(&Enricher, Call) -> Result<ModelInput, EncodeError>,
    ) -> Result<Vec<f32>, EncodeError> {
        let column = self.column()?;
        let control = Control::default();
        let call = Call { control: &control, deadline: Some(Instant::now() + PATIENCE), cache: None };
        let input = input(&column, call)?;
        let has_image = input.image.is_some();
        let answers = column.model.answer(&[input], call).map_err(|failure| self.explained(failure, has_image))?;
        let vector = vector::from_bytes(&answers.concat());
        let given = vector.len();
        match self.spec.width.filter(|&width| width != given) {
            Some(width) => {
                Err(EncodeError::Unavailable(format!("the model gives {given} values, but the column has {width}")))
            }
            None => Ok(vector),
        }
    }
}

//! One vector at a time, in the space of a column that an earlier run made.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde_json::{Map, Value};

use crate::cache::Key;
use crate::column::{Column, Input};
use crate::control::{Call, Control, lock};
use crate::error::{Error, Failure};
use crate::images::ObjectReader;
use crate::input::{Recipe, text_of};
use crate::permissions::Permissions;
use crate::spec::{Kind, Spec};
use crate::vector;

const PATIENCE: Duration = Duration::from_secs(10);
/// A failed load stands for this long, so that a queue of callers does not repeat it one by one.
const LOAD_AGAIN_AFTER: Duration = Duration::from_secs(2);

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum EncodeError {
    #[error("{0}")]
    Input(String),
    /// The picture that a row names cannot be had. That may change while the row stays the same.
    #[error("{0}")]
    Picture(String),
    /// The model has no tower for this sort of input.
    #[error("{0}")]
    Unsupported(String),
    /// The model, or the server of a row's picture, cannot be reached just now.
    #[error("{0}")]
    Unavailable(String),
}

enum Loading {
    NotTried,
    Failed(Instant, String),
    Done(Arc<Column>),
}

/// Its calls block, so they belong on a thread that may.
pub struct Encoder {
    spec: Spec,
    recipe: Recipe,
    permissions: Permissions,
    objects: Option<ObjectReader>,
    loading: Mutex<Loading>,
}

impl Encoder {
    /// `record` is what a run recorded of one column. Without `objects`, `s3://` images are refused. Nothing is
    /// loaded until the first use.
    pub fn new(record: &Value, permissions: Permissions, objects: Option<ObjectReader>) -> Result<Self, Error> {
        let spec = permissions.spec_of(record)?;
        if spec.kind() != Kind::Embedding {
            return Err(spec.error("it is not an embedding"));
        }
        Ok(Self { recipe: Recipe::new(&spec)?, spec, permissions, objects, loading: Mutex::new(Loading::NotTried) })
    }

    /// The fields of a row that are read.
    pub fn fields(&self) -> Vec<String> {
        self.recipe.fields()
    }

    /// `None` when those fields are blank.
    pub fn embed_row(&self, row: &Map<String, Value>) -> Result<Option<Vec<f32>>, EncodeError> {
        let cells: Vec<_> = self.fields().into_iter().filter_map(|it| Some((text_of(row.get(&it)?), it))).collect();
        let cell = |field: &str| cells.iter().find(|(_, name)| name == field).map_or("", |(text, _)| text);
        let draft = self.recipe.draft(cell);
        let Some(draft) = draft else { return Ok(None) };
        let load = |column: &Column, call: Call| {
            column.load(Key::default(), draft, call).map_err(|failure| match failure {
                Failure::Refused(why) | Failure::Unsupported(why) => EncodeError::Picture(why),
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
        self.embed(|_, _| Ok(Input { key: Key::default(), text: Some(self.recipe.cut(&text).into()), image: None }))
    }

    pub fn embed_image(&self, bytes: &[u8]) -> Result<Vec<f32>, EncodeError> {
        // Before the bytes are looked at, since no other file would fare better.
        let column = self.column()?;
        column.model.check_takes_images().map_err(|failure| self.explained(failure, true))?;
        let image = column.images.accept(bytes.into()).map_err(EncodeError::Input)?;
        self.embed(|_, _| Ok(Input { key: Key::default(), text: None, image: Some(image) }))
    }

    /// What a client is told names neither the model's folder nor its server.
    fn explained(&self, failure: Failure, has_image: bool) -> EncodeError {
        let Spec { name, endpoints, image, .. } = &self.spec;
        match failure {
            Failure::Refused(why) => {
                let why = endpoints.iter().find_map(|url| why.strip_prefix(url)?.strip_prefix(": ")).unwrap_or(&why);
                match has_image && image.is_none() {
                    true => EncodeError::Unsupported(format!(
                        "the column `{name}` was made of text alone, and its model refused the picture: {why}"
                    )),
                    false => EncodeError::Input(why.into()),
                }
            }
            Failure::Unsupported(_) => {
                let only = if has_image { "text" } else { "pictures" };
                EncodeError::Unsupported(format!("the model of the column `{name}` embeds only {only}"))
            }
            other => EncodeError::Unavailable(other.to_string()),
        }
    }

    fn column(&self) -> Result<Arc<Column>, EncodeError> {
        let mut loading = lock(&self.loading);
        match &*loading {
            Loading::Done(column) => return Ok(column.clone()),
            Loading::Failed(when, why) if when.elapsed() < LOAD_AGAIN_AFTER => {
                return Err(EncodeError::Unavailable(why.clone()));
            }
            _ => {}
        }
        let open = |()| Column::open(self.spec.clone(), self.objects.clone(), 1).map_err(|error| error.to_string());
        let opened = self.permissions.check_model(&self.spec).and_then(open).map(Arc::new);
        *loading = opened.clone().map_or_else(|why| Loading::Failed(Instant::now(), why), Loading::Done);
        opened.map_err(EncodeError::Unavailable)
    }

    fn embed(&self, input: impl FnOnce(&Column, Call) -> Result<Input, EncodeError>) -> Result<Vec<f32>, EncodeError> {
        let (column, control) = (self.column()?, Control::default());
        let call = Call { control: &control, deadline: Some(Instant::now() + PATIENCE), cache: None };
        let input = input(&column, call)?;
        let has_image = input.image.is_some();
        let answers = column.model.answer(&[input], call).map_err(|failure| self.explained(failure, has_image))?;
        let vector = vector::from_bytes(&answers.concat());
        match self.spec.width.filter(|&width| width != vector.len()) {
            Some(width) => Err(EncodeError::Unavailable(format!(
                "the model gives {} values, but the column has {width}",
                vector.len()
            ))),
            None => Ok(vector),
        }
    }
}

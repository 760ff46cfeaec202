//! ONNX models that run in this process: a tower for text, one for images, or both.

mod files;
mod hub;
mod network;
mod pipeline;
mod pooling;
mod text;
mod vision;

use std::path::{Path, PathBuf};

use crate::backend::{Backend, ModelInput};
use crate::control::Call;
use crate::error::ModelError;
use crate::spec::Spec;
use crate::sync::Lazy;
use crate::vector;
use files::Files;
use pipeline::Pipeline;
use text::TextTower;
use vision::VisionTower;

const TEXT_GRAPHS: [&str; 2] = ["onnx/text_model.onnx", "text_model.onnx"];
const VISION_GRAPHS: [&str; 2] = ["onnx/vision_model.onnx", "vision_model.onnx"];
const WHOLE_GRAPHS: [&str; 2] = ["onnx/model.onnx", "model.onnx"];

struct Local {
    spec: Spec,
    files: Files,
    pipeline: Pipeline,
    text: Lazy<Option<TextTower>>,
    vision: Lazy<Option<VisionTower>>,
}

/// Reads only the model's small files, and writes what they say into `spec`.
pub(crate) fn open(spec: &mut Spec) -> Result<Box<dyn Backend>, String> {
    let files = Files::open(spec.model(), spec.revision.as_deref())?;
    if let Files::Hub(repository) = &files {
        spec.revision = Some(repository.commit.clone());
    }
    let pipeline = Pipeline::read(&files)?;
    // Fetched before any graph, since a cached graph is taken to mean that no small file is missing.
    if spec.image.is_some() {
        files.find(&[vision::PREPROCESSOR])?;
    }
    if spec.has_text() && spec.max_tokens.is_none() {
        spec.max_tokens = Some(pipeline.token_limit(&files)?);
    }
    if spec.image.is_none() && spec.pooling.is_none() {
        spec.pooling = pipeline.pooling;
    }
    Ok(Box::new(Local { spec: spec.clone(), files, pipeline, text: Lazy::default(), vision: Lazy::default() }))
}

impl Local {
    fn graph(&self, own: [&str; 2]) -> Result<Option<PathBuf>, String> {
        let named = Path::new(self.spec.model());
        if named.is_absolute() && named.is_file() {
            return Ok(Some(named.into()));
        }
        let found = self.files.find(&[own, WHOLE_GRAPHS].concat())?;
        if found.is_none() && self.files.find(&[TEXT_GRAPHS, VISION_GRAPHS].concat())?.is_none() {
            return Err(format!("{} has no model.onnx, at its top or under onnx/; export it to ONNX", named.display()));
        }
        Ok(found)
    }

    fn tower<'a, T>(
        &self,
        slot: &'a Lazy<Option<T>>,
        graphs: [&str; 2],
        load: impl FnOnce(&Path, &Files, &Pipeline, &Spec) -> Result<Option<T>, String>,
    ) -> Result<&'a T, ModelError> {
        let tower = slot.get(|| {
            self.graph(graphs)?.map_or(Ok(None), |graph| load(&graph, &self.files, &self.pipeline, &self.spec))
        });
        let inputs = if graphs == TEXT_GRAPHS { "text" } else { "images" };
        let unsupported = || ModelError::Unsupported(format!("{} does not embed {inputs}", self.spec.model()));
        tower.map_err(ModelError::Fatal)?.as_ref().ok_or_else(unsupported)
    }

    fn vision(&self) -> Result<&VisionTower, ModelError> {
        self.tower(&self.vision, VISION_GRAPHS, VisionTower::load)
    }
}

impl Backend for Local {
    fn answer(&self, inputs: &[ModelInput], _: Call) -> Result<Vec<Vec<u8>>, ModelError> {
        let texts: Vec<&str> = inputs.iter().filter_map(|input| input.text.as_deref()).collect();
        let mut text_vectors = match texts.is_empty() {
            true => Vec::new().into_iter(),
            false => self.tower(&self.text, TEXT_GRAPHS, TextTower::load)?.embed(&texts)?.into_iter(),
        };
        let answer = |input: &ModelInput| {
            let mut parts = Vec::from_iter(input.text.as_ref().and_then(|_| text_vectors.next()));
            if let Some(image) = &input.image {
                parts.push(self.vision()?.embed(image)?);
            }
            let width = self.spec.dimensions.unwrap_or(parts[0].len());
            if parts.iter().any(|part| part.len() < width || part.len() != parts[0].len()) {
                let widths: Vec<_> = parts.iter().map(Vec::len).collect();
                return Err(ModelError::Fatal(format!("the model gives {widths:?} dimensions where {width} are due")));
            }
            parts.iter_mut().for_each(|part| part.truncate(width));
            let bytes = vector::blend(parts).map(|vector| vector::to_bytes(&vector));
            bytes.ok_or_else(|| ModelError::Refused("the model gave no finite vector".into()))
        };
        inputs.iter().map(answer).collect()
    }

    fn version(&self) -> String {
        let steps = if self.pipeline == Pipeline::PLAIN { String::new() } else { format!("{:?}", self.pipeline) };
        let folder = match &self.files {
            Files::Hub(repository) => return repository.commit.clone() + &steps,
            Files::Folder(folder) => folder,
        };
        let names = [TEXT_GRAPHS, VISION_GRAPHS, WHOLE_GRAPHS, [text::TOKENIZER, vision::PREPROCESSOR]].concat();
        let paths = names.iter().map(|name| folder.join(name)).chain([self.spec.model().into()]);
        let files = paths.flat_map(|path| path.metadata()).filter(|file| file.is_file());
        files.map(|file| format!("{} {:?};", file.len(), file.modified().ok())).chain([steps]).collect()
    }

    fn check_takes_images(&self) -> Result<(), ModelError> {
        self.vision().map(drop)
    }
}

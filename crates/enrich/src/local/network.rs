//! An ONNX graph, run by rten.

use std::path::Path;
use std::sync::Arc;

use rten::{Dimension, ModelOptions, NodeId, RunOptions, ThreadPool, Value};
use rten_tensor::Layout;

use super::files::unreadable;
use super::pooling::pool;
use crate::error::ModelError;
use crate::spec::Pooling;

thread_local! {
    /// One batch on each core is faster than all cores on one batch.
    static ONE_THREAD: Arc<ThreadPool> = Arc::new(ThreadPool::with_num_threads(1));
}

pub(super) struct OnnxGraph {
    model: rten::Model,
    output: NodeId,
}

pub(super) fn failed(cause: impl std::fmt::Display) -> ModelError {
    ModelError::Broken(format!("the model failed: {cause}"))
}

impl OnnxGraph {
    /// The output is the first of `outputs` that the graph has, or else the graph's first output.
    pub fn load(path: &Path, outputs: &[&str]) -> Result<Self, String> {
        let model =
            ModelOptions::with_all_ops().prepack_weights(true).load_file(path).map_err(|it| unreadable(path, it))?;
        let named = outputs.iter().filter_map(|name| model.find_node(name)).find(|id| model.output_ids().contains(id));
        let output =
            named.or(model.output_ids().first().copied()).ok_or_else(|| unreadable(path, "it has no output"))?;
        Ok(Self { model, output })
    }

    pub fn output_name(&self) -> Option<&str> {
        self.model.node_info(self.output)?.name()
    }

    pub fn input(&self, name: &str) -> Option<NodeId> {
        self.model.find_node(name).filter(|id| self.model.input_ids().contains(id))
    }

    /// The input of four dimensions, with its height and width if they are fixed.
    pub fn image_input(&self) -> Option<(NodeId, Option<[u32; 2]>)> {
        self.model.input_ids().iter().find_map(|&id| match self.model.node_info(id)?.shape()?[..] {
            [_, _, Dimension::Fixed(height), Dimension::Fixed(width)] => {
                Some((id, Some([height as u32, width as u32])))
            }
            [_, _, _, _] => Some((id, None)),
            _ => None,
        })
    }

    /// A vector for each of the `count` members of the batch.
    pub fn run(
        &self,
        inputs: Vec<(NodeId, Value)>,
        count: usize,
        pooling: Pooling,
    ) -> Result<Vec<Vec<f32>>, ModelError> {
        let options = RunOptions::default().with_thread_pool(Some(ONE_THREAD.with(Arc::clone)));
        let inputs = inputs.into_iter().map(|(id, value)| (id, value.into())).collect();
        let [output] = self.model.run_n(inputs, [self.output], Some(options)).map_err(failed)?;
        let output = output.into_tensor::<f32>().ok_or_else(|| failed("its output is not floats"))?;
        let shape = output.shape().to_vec();
        let values = output.into_data();
        if shape.first() != Some(&count) || values.is_empty() {
            return Err(failed(format!("its output has the shape {shape:?}")));
        }
        let vector = |member: &[f32]| match shape[..] {
            [_, _, width] => pool(member, width, pooling),
            [_, _, height, width] => member.chunks(height * width).map(|channel| channel.iter().sum()).collect(),
            _ => member.into(),
        };
        Ok(values.chunks(values.len() / count).map(vector).collect())
    }
}

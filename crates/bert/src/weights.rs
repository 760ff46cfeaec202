//! Finds the weights in an ONNX graph that PyTorch exported.

use std::path::Path;

use rten_onnx::onnx::{DataType, GraphProto, ModelProto, NodeProto, TensorProto};

pub(crate) struct Weights(GraphProto);

fn floats(tensor: &TensorProto) -> Option<Vec<f32>> {
    let bytes = tensor.raw_data.as_ref().filter(|_| tensor.data_type == Some(DataType::FLOAT))?.borrow();
    Some(bytes.as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)).collect())
}

impl Weights {
    /// `None` if the graph goes on past the last layer to make its own sentence vector.
    pub fn read(path: &Path) -> Option<Self> {
        let graph = ModelProto::parse_file(std::fs::File::open(path).ok()?).ok()?.graph?;
        let outputs: Vec<_> = graph.output.iter().filter_map(|output| output.name.as_deref()).collect();
        matches!(outputs[..], ["last_hidden_state"] | ["last_hidden_state", "pooler_output"]).then_some(())?;
        Some(Self(graph))
    }

    fn tensor(&self, is_named: impl Fn(&str) -> bool) -> Option<&TensorProto> {
        self.0.initializer.iter().find(|tensor| tensor.name.as_deref().is_some_and(&is_named))
    }

    fn nodes(&self, operator: &str) -> impl Iterator<Item = &NodeProto> {
        self.0.node.iter().filter(move |node| node.op_type.as_deref() == Some(operator))
    }

    fn right_factor(&self, product: &NodeProto) -> Option<&TensorProto> {
        self.tensor(|name| product.input.get(1).is_some_and(|factor| factor == name))
    }

    /// A parameter's name may have a wrapper's in front.
    pub fn named(&self, ending: &str) -> Option<Vec<f32>> {
        floats(self.tensor(|name| name.ends_with(ending))?)
    }

    /// The matrix of a linear layer, with a row for each input. Export drops its name, but not that of its bias.
    pub fn matrix_before(&self, bias: &str) -> Option<Vec<f32>> {
        let sum = self.nodes("Add").find(|node| node.input.iter().any(|input| input.ends_with(bias)))?;
        let product = self.nodes("MatMul").find(|node| node.output.iter().any(|output| sum.input.contains(output)))?;
        floats(self.right_factor(product)?)
    }

    pub fn matrices(&self) -> usize {
        self.nodes("MatMul").filter_map(|product| self.right_factor(product)).count()
    }
}

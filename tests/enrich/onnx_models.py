"""ONNX files built without PyTorch: a real ResNet from its weights, and a tiny model with two towers."""

import json
from pathlib import Path

import numpy as np
import onnx
from huggingface_hub import hf_hub_download
from onnx import TensorProto, helper, numpy_helper
from safetensors.numpy import load_file

COLOURS = {"red": (255, 0, 0), "green": (0, 255, 0), "blue": (0, 0, 255)}
PIXELS = helper.make_tensor_value_info("pixel_values", TensorProto.FLOAT, ["batch", 3, "height", "width"])
TOKENS = helper.make_tensor_value_info("input_ids", TensorProto.INT64, ["batch", "tokens"])


class Graph:
    def __init__(self, weights: dict[str, np.ndarray]) -> None:
        self.weights = weights
        self.nodes: list[onnx.NodeProto] = []

    def add(self, operator: str, *inputs: str, name: str = "", **attributes: object) -> str:
        self.nodes.append(helper.make_node(operator, inputs, [name or f"value{len(self.nodes)}"], **attributes))
        return self.nodes[-1].output[0]

    def save(self, path: Path, source: onnx.ValueInfoProto, *outputs: str) -> None:
        used = {name for node in self.nodes for name in node.input}
        weights = [numpy_helper.from_array(array, name) for name, array in self.weights.items() if name in used]
        results = [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs]
        graph = helper.make_graph(self.nodes, path.stem, [source], results, weights)
        path.parent.mkdir(parents=True, exist_ok=True)
        onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8), path)


def resnet18(folder: Path) -> Path:
    """Up to the last feature maps, without the classifier."""
    graph = Graph(load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")))

    def convolve(value: str, convolution: str, norm: str, stride: int) -> str:
        side = graph.weights[f"{convolution}.weight"].shape[-1]
        shape = {"kernel_shape": [side] * 2, "pads": [side // 2] * 4, "strides": [stride] * 2}
        statistics = (f"{norm}.{name}" for name in ("weight", "bias", "running_mean", "running_var"))
        return graph.add("BatchNormalization", graph.add("Conv", value, f"{convolution}.weight", **shape), *statistics)

    value = graph.add("Relu", convolve(PIXELS.name, "conv1", "bn1", 2))
    value = graph.add("MaxPool", value, kernel_shape=[3, 3], pads=[1] * 4, strides=[2, 2])
    for block in (f"layer{layer}.{block}" for layer in range(1, 5) for block in range(2)):
        halves = f"{block}.downsample.0.weight" in graph.weights
        inner = graph.add("Relu", convolve(value, f"{block}.conv1", f"{block}.bn1", 1 + halves))
        shortcut = convolve(value, f"{block}.downsample.0", f"{block}.downsample.1", 2) if halves else value
        value = graph.add("Relu", graph.add("Add", convolve(inner, f"{block}.conv2", f"{block}.bn2", 1), shortcut))
    graph.save(folder / "model.onnx", PIXELS, value)
    return folder


def save_tokenizer(folder: Path) -> None:
    vocabulary = {word: at for at, word in enumerate(["?", *COLOURS])}
    words = {"unk_token": "?", "continuing_subword_prefix": "##", "max_input_chars_per_word": 99, "vocab": vocabulary}
    tokenizer = {"version": "1.0", "pre_tokenizer": {"type": "Whitespace"}, "model": {"type": "WordPiece", **words}}
    (folder / "tokenizer.json").write_text(json.dumps({"added_tokens": [], **tokenizer}))


def token_states(folder: Path, sum_as: str = "") -> None:
    """A colour's name has its RGB as its state. `sum_as` names a second output, the sum of the states."""
    graph = Graph({"table": np.array([(0, 0, 0), *COLOURS.values()], np.float32), "axes": np.array([1])})
    outputs = [graph.add("Gather", "table", TOKENS.name, name="last_hidden_state")]
    if sum_as:
        outputs.append(graph.add("ReduceSum", outputs[0], "axes", name=sum_as, keepdims=0))
    graph.save(folder / "model.onnx", TOKENS, *outputs)
    save_tokenizer(folder)


def two_towers(folder: Path) -> Path:
    """In CLIP's layout. A colour's name and a picture of it both give its RGB."""
    text = Graph({"table": np.array([(0, 0, 0), *COLOURS.values()], np.float32)})
    states = text.add("Gather", "table", TOKENS.name, name="last_hidden_state")
    pooled = text.add("ReduceMax", states, name="text_embeds", axes=[1], keepdims=0)
    text.save(folder / "onnx/text_model.onnx", TOKENS, states, pooled)
    vision = Graph({})
    pooled = vision.add("ReduceMean", PIXELS.name, name="image_embeds", axes=[2, 3], keepdims=0)
    vision.save(folder / "onnx/vision_model.onnx", PIXELS, pooled)

    save_tokenizer(folder)
    processor = {"size": {"shortest_edge": 8}, "crop_size": 8, "image_mean": [0] * 3, "image_std": [1] * 3}
    (folder / "preprocessor_config.json").write_text(json.dumps(processor))
    return folder

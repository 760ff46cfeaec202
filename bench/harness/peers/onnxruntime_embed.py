"""all-MiniLM-L6-v2 on onnxruntime: a CSV's titles in, unit vectors out as .npy."""

import json
import os
import sys
import time
from collections.abc import Sequence

import numpy as np
import onnxruntime
import pyarrow.csv
import tokenizers
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray

MODEL = "Xenova/all-MiniLM-L6-v2"
MAX_TOKENS = 256
BATCH = 32


def embed(texts: Sequence[str], *, sort: bool) -> NDArray[np.float32]:
    tokenizer = tokenizers.Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
    tokenizer.padding, tokenizer.truncation = None, tokenizers.Truncation(max_length=MAX_TOKENS)
    tokens = [encoding.ids for encoding in tokenizer.compile().encode_batch(list(texts))]
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = len(os.sched_getaffinity(0))
    session = onnxruntime.InferenceSession(hf_hub_download(MODEL, "onnx/model.onnx"), options)

    lengths = np.array([len(text) for text in tokens])
    order = np.argsort(lengths) if sort else np.arange(len(tokens))
    sums = np.empty((len(tokens), 384), np.float32)
    for start in range(0, len(order), BATCH):
        rows = order[start : start + BATCH]
        mask = np.arange(lengths[rows].max()) < lengths[rows, None]
        ids = np.zeros(mask.shape, np.int64)
        ids[mask] = np.concatenate([tokens[row] for row in rows])
        inputs = {"input_ids": ids, "attention_mask": mask.astype(np.int64), "token_type_ids": np.zeros_like(ids)}
        sums[rows] = (session.run(None, inputs)[0] * mask[:, :, None]).sum(axis=1)
    sums /= np.linalg.norm(sums, axis=1, keepdims=True)
    return sums


def main(table: str, out: str, order: str) -> None:
    start = time.perf_counter()
    np.save(out, embed(pyarrow.csv.read_csv(table)["title"].to_pylist(), sort=order == "sorted"))
    print(json.dumps({"seconds": time.perf_counter() - start}))


if __name__ == "__main__":
    main(*sys.argv[1:])

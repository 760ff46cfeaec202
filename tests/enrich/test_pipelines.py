"""The steps around a graph that a model's small files ask for, on toy graphs whose right vectors are known."""

import json

import numpy as np
import pytest

from . import onnx_models
from .job import Job, assert_close

TRANSFORMER, POOLING, DENSE = (
    {"path": path, "type": f"sentence_transformers.base.modules.{kind.lower()}.{kind}"}
    for path, kind in (("", "Transformer"), ("pool", "Pooling"), ("2_Dense", "Dense"))
)


@pytest.fixture(autouse=True)
def embed_colours(job: Job) -> None:
    job.items(title=["green red red blue"])
    job.columns({"name": "made", "model": "model", "text": "title"})
    onnx_models.token_states(job.folder / "model")


def assert_direction(job: Job, due: list[int]) -> None:
    assert_close(job.made(), [np.array(due) / np.linalg.norm(due)])


def test_each_pooling_mode_gives_its_own_vector_from_one_cache(job: Job) -> None:
    assert_direction(job, [2, 1, 1])
    job.write("model/modules.json", json.dumps([TRANSFORMER, POOLING]))
    for config, due in (
        ({"pooling_mode": "cls"}, [0, 1, 0]),
        ({"pooling_mode": ["max"]}, [1, 1, 1]),
        ({"pooling_mode": "lasttoken"}, [0, 0, 1]),
        ({"pooling_mode": "weightedmean"}, [2 + 3, 1, 4]),
        ({"pooling_mode": "mean_sqrt_len_tokens"}, [2, 1, 1]),
        ({"pooling_mode_max_tokens": True, "pooling_mode_mean_tokens": False}, [1, 1, 1]),
    ):
        job.write("model/pool/config.json", json.dumps(config))
        assert_direction(job, due)


def test_steps_that_the_graph_lacks_are_refused_even_with_answers_in_the_cache(job: Job) -> None:
    job.finish(out="first.csv")
    job.write("model/1_Pooling/config.json", json.dumps({"pooling_mode": ["cls", "mean"]}))
    assert "several pooling modes" in job.fails()
    job.write("model/modules.json", json.dumps([TRANSFORMER, POOLING, DENSE]))
    assert "needs a Dense module" in job.fails()
    onnx_models.token_states(job.folder / "model", sum_as="sentence_embedding")
    assert_direction(job, [2, 1, 1])


def test_siglip_gets_lower_case_text_padded_to_64_tokens_and_pools_by_itself(job: Job) -> None:
    onnx_models.token_states(job.folder / "model", sum_as="pooler_output")
    job.write("model/config.json", json.dumps({"model_type": "siglip", "text_config": {}}))
    job.write("model/tokenizer_config.json", json.dumps({"pad_token": "blue"}))
    job.items(title=["RED green"])
    assert_direction(job, [1, 1, 62])
    job.items(title=["red " * 63 + "green green"])
    assert_direction(job, [63, 1, 0])

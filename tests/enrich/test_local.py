"""Models that run in process, held to onnxruntime and to real pictures."""

import os
from pathlib import Path

import numpy as np
import onnxruntime
import pyarrow.csv
import pytest
from huggingface_hub import hf_hub_download
from PIL import Image

from harness.peers.onnxruntime_embed import MODEL, embed
from harness.services.loopback import Reply, Request, serving

from . import onnx_models
from .job import Job, Row, assert_close

ODD_TEXTS = ["Crème brûlée, 2 x 100 g!", "緑茶 🍵", "a\tb\nc", "[SEP] mug [PAD]", "x" * 300, "sturdy blue mug " * 200]


@pytest.fixture
def data() -> Path:
    return Path(os.environ["ALSIKE_TEST_DATA"]).resolve()


def vectors(rows: list[Row]) -> np.ndarray:
    return np.array([row["embedding"] for row in rows])


def test_the_default_model_matches_onnxruntime_on_every_title(job: Job, data: Path) -> None:
    titles = pyarrow.csv.read_csv(data / "online-retail/items.csv")["title"].to_pylist() + ODD_TEXTS
    job.items(title=titles)
    cosines = (vectors(job.rows("--embed-text", "title")) * embed(titles, sort=True)).sum(axis=1)
    print(f"lowest cosine {cosines.min():.6f}")
    assert cosines.min() >= 0.9999
    record = job.record()["embedding"]
    assert (record["model"], record["max_tokens"], record["width"], len(record["revision"])) == (MODEL, 256, 384, 40)


def test_a_graph_of_unknown_design_runs_as_it_is(job: Job) -> None:
    """Without config.json, nothing says that it is BERT."""
    for name in ("tokenizer.json", "onnx/model.onnx"):
        job.write(f"model/{name}", Path(hf_hub_download(MODEL, name)).read_bytes())
    job.items(title=ODD_TEXTS, note=["fine"] * len(ODD_TEXTS))
    job.columns({"name": "embedding", "model": "model", "text": ["title", "note"], "max_tokens": 256})
    cosines = (vectors(job.rows()) * embed([f"{text} fine" for text in ODD_TEXTS], sort=False)).sum(axis=1)
    assert cosines.min() >= 0.9999 and job.record()["embedding"]["model"] == str(job.folder / "model")


def test_a_pictures_nearest_neighbour_is_of_its_own_kind(job: Job, data: Path) -> None:
    model = onnx_models.resnet18(job.folder / "resnet")
    job.table = str(data / "grocery/items.csv")
    rows = job.rows("--embed-image", "image", "--model", model)
    found, kinds = vectors(rows), np.array([row["kind"] for row in rows])
    others = (kinds[:, None] == kinds).sum(axis=1) - 1
    nearest = (found @ found.T - 2 * np.eye(len(rows))).argmax(axis=1)
    hits, chance = (kinds[nearest] == kinds)[others > 0].mean(), others[others > 0].mean() / (len(rows) - 1)
    print(f"{hits:.1%} of {(others > 0).sum()} pictures, against {chance:.1%} by chance")
    assert hits >= 0.5 and hits >= 8 * chance

    image = Image.open(data / "grocery" / rows[0]["image"]).convert("RGB")
    image = image.resize([round(side * 256 / min(image.size)) for side in image.size], Image.Resampling.BICUBIC)
    left, top = ((side - 224) // 2 for side in image.size)
    pixels = (np.array(image)[top : top + 224, left : left + 224] / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    inputs = {"pixel_values": pixels.transpose(2, 0, 1)[None].astype(np.float32)}
    due = onnxruntime.InferenceSession(model / "model.onnx").run(None, inputs)[0].mean(axis=(0, 2, 3))
    assert found[0] @ due / np.linalg.norm(due) >= 0.99
    assert "does not embed text" in job.finish("--embed-text", "kind", "--model", model, status=1)


def test_two_towers_share_a_space(job: Job) -> None:
    onnx_models.two_towers(job.folder / "towers")
    for (name, colour), extension in zip(onnx_models.COLOURS.items(), ("png", "gif", "bmp"), strict=True):
        Image.new("RGB", (30, 20), colour).save(job.folder / f"{name}.{extension}")
    job.write("cut.png", (job.folder / "red.png").read_bytes()[:50])
    job.items(title=["a red mug", "", "", "red red", "blue"], image=["", "red.png", "green.gif", "blue.bmp", "cut.png"])
    *found, last = (
        row["embedding"] for row in job.rows("--embed-text", "title", "--embed-image", "image", "--model", "towers")
    )
    assert_close(found, [[1, 0, 0], [1, 0, 0], [0, 1, 0], [0.5**0.5, 0, 0.5**0.5]])
    assert last is None and list(job.failures()) == [5]


def test_a_model_is_downloaded_once_by_name(job: Job) -> None:
    folder, requests = onnx_models.two_towers(job.folder / "source"), []

    def hub(request: Request) -> Reply:
        requests.append(request)
        path = folder / request.path.removeprefix(f"/shop/towers/resolve/{'a' * 40}/")
        return Reply(200, path.read_bytes()) if path.is_relative_to(folder) and path.is_file() else Reply(404, b"")

    job.items(title=["blue"])
    job.columns({"name": "made", "text": "title", "model": "shop/towers", "revision": "a" * 40})
    with serving(hub) as url:
        job.variables |= {"HF_ENDPOINT": url, "HF_HUB_CACHE": str(job.folder / "hub"), "HF_TOKEN": "token"}
        assert_close(job.made(), [[0, 0, 1]])
    assert {request.headers["authorization"] for request in requests} == {"Bearer token"}
    assert not any("vision" in request.path for request in requests)
    job.items(title=["green"])
    assert_close(job.made(), [[0, 1, 0]])


def test_only_a_file_that_the_hub_says_is_absent_is_not_asked_for_again(job: Job) -> None:
    folder, asked, headers = job.folder / "source", [], {}
    onnx_models.token_states(folder)

    def hub(request: Request) -> Reply:
        asked.append(request.path)
        path = folder / request.path.removeprefix(f"/shop/words/resolve/{'a' * 40}/")
        return Reply(200, path.read_bytes()) if path.is_file() else Reply(404, b"", headers)

    job.items(title=["red blue"])
    job.columns({"name": "made", "text": "title", "model": "shop/words", "revision": "a" * 40})
    with serving(hub) as url:
        job.variables |= {"HF_ENDPOINT": url, "HF_HUB_CACHE": str(job.folder / "hub")}
        headers["X-Error-Code"] = "RevisionNotFound"
        assert "RevisionNotFound" in job.fails()
        headers.clear()
        assert_close(job.made(), [[0.5**0.5, 0, 0.5**0.5]])

        job.write("source/1_Pooling/config.json", '{"pooling_mode": "cls"}')
        job.write(f"hub/models--shop--words/.no_exist/{'a' * 40}/1_Pooling/config.json", "")
        headers["X-Error-Code"] = "EntryNotFound"
        assert_close(job.made(), [[1, 0, 0]])
        asked.clear()
        job.items(title=["green blue"])
        assert_close(job.made(), [[0, 1, 0]])
        assert asked == []

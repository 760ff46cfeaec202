"""Searching the grocery pictures with a real ResNet."""

import base64
import io
from pathlib import Path

import pandas as pd
from conftest import Run, Serve
from data_sets import data_set
from enrich.onnx_models import resnet18
from http_json import call
from PIL import Image, ImageOps


def snapshot(path: Path) -> str:
    """The picture mirrored, cropped, shrunk and compressed, in base64."""
    picture, file = Image.open(path).convert("RGB"), io.BytesIO()
    ImageOps.contain(ImageOps.crop(ImageOps.mirror(picture), min(picture.size) // 20), (160, 160)).save(file, "JPEG")
    return base64.b64encode(file.getvalue()).decode()


def test_a_poor_copy_of_a_picture_finds_its_item(run: Run, serve: Serve, tmp_path: Path) -> None:
    table, catalog, events = data_set("grocery/items.csv"), tmp_path / "items.parquet", tmp_path / "events.csv"
    model = resnet18(tmp_path / "resnet")
    run("enrich", table, "--embed-image", "image", "--model", model, "--cache", tmp_path / "cache", "--out", catalog)
    items = pd.read_csv(table)
    # The data has no purchases, so each aisle stands in for a user.
    items[["aisle", "item_id"]].rename(columns={"aisle": "user_id"}).to_csv(events, index=False)
    run("train", events, "--catalog", catalog, "--plain", "--models", tmp_path / "models")

    asked = items.iloc[::4]
    with serve(tmp_path / "models") as server:
        replies = [call(server, "POST", "/search", {"image": snapshot(table.parent / name)}) for name in asked["image"]]
    hits = (asked["item_id"] == [reply["recommendations"][0]["item_id"] for reply in replies]).sum()
    print(f"\n{hits} of {len(asked)} pictures found their own item first, among {len(items)}")
    assert hits >= 0.75 * len(asked)

"""The next film on MovieLens 1M, against a transformer that is given ten times as long."""

import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from harness.datasets import MissingDataError
from harness.lab import Lab
from harness.process import peer_command, run
from harness.report import Check

TIMES_AS_LONG = 10
PAIR = ["user_id", "item_id"]


def rows(lab: Lab, _: str) -> Iterator[Check]:
    if not {"ALSIKE_TEST_DATA", "BENCH_SASREC_PYTHON"} <= os.environ.keys():
        raise MissingDataError("needs ALSIKE_TEST_DATA and BENCH_SASREC_PYTHON")
    train, test = (Path(os.environ["ALSIKE_TEST_DATA"], f"ml-1m/{part}.parquet") for part in ("train", "test"))
    own_lists, peer_lists = lab.new_path("alsike.parquet"), lab.new_path("sasrec.parquet")
    model = lab.model(train)
    run([lab.alsike.binary, "recommend", "--models", model.root, "--all", "--out", own_lists])
    seconds = model.training.wall_seconds
    arguments = peer_command("sasrec_fit", train, peer_lists, TIMES_AS_LONG * seconds)[1:]
    peer = run([os.environ["BENCH_SASREC_PYTHON"], *arguments])
    ours, theirs = _ndcg(own_lists, test), _ndcg(peer_lists, test)
    peer_cost = f"{peer.reported('fit_seconds'):.0f} s and {peer.reported('epochs'):.0f} epochs"
    result = f"{ours:.4f} after {seconds:.1f} s; SASRec {theirs:.4f} after {peer_cost}"
    yield Check("NDCG@10 on MovieLens 1M", result, "ahead of SASRec", ours > theirs)


def _ndcg(lists: Path, test: Path) -> float:
    """Each user has one test item."""
    listed, wanted = (pd.read_parquet(path).astype(dict.fromkeys(PAIR, str)) for path in (lists, test))
    return float((1 / np.log2(listed.merge(wanted[PAIR])["rank"] + 1)).sum() / len(wanted))

"""Every comparison by name, with the data that it runs on."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from harness.comparisons import batch, explicit, filters, fit, memory, startup, throughput, tuned
from harness.datasets import GOWALLA
from harness.lab import Lab
from harness.report import Row


@dataclass(frozen=True)
class Comparison:
    rows: Callable[[Lab, str], Iterator[Row]]
    data: Iterable[str]


COMPARISONS = {
    "fit": Comparison(fit.fit_rows, ("dense", "wide")),
    "command": Comparison(fit.command_rows, ("dense", "wide")),
    "explicit": Comparison(explicit.rows, ("dense",)),
    "memory": Comparison(memory.rows, ("dense", "wide", "shop")),
    "predict": Comparison(throughput.predict_rows, throughput.PREDICT_TARGETS),
    "batch": Comparison(batch.rows, ("dense",)),
    "startup": Comparison(startup.rows, ("shop",)),
    "filter": Comparison(filters.rows, ("shop",)),
    "history": Comparison(throughput.history_rows, ("dense",)),
    "similar": Comparison(throughput.similar_rows, ("dense",)),
    "tuned-train": Comparison(tuned.train_rows, tuned.TRAIN_TARGETS),
    "tuned-predict": Comparison(tuned.predict_rows, (GOWALLA,)),
}

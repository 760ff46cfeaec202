"""Every comparison by name, with the data that it runs on."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from harness.comparisons import (
    batch,
    enrich,
    explicit,
    faults,
    filters,
    fit,
    live,
    memory,
    overhead,
    overload,
    python,
    reading,
    reports,
    sasrec,
    search,
    soak,
    spark,
    startup,
    stock,
    storefront,
    throughput,
    tuned,
)
from harness.datasets import SMALL
from harness.lab import Lab
from harness.report import Check, Row


@dataclass(frozen=True)
class Comparison:
    rows: Callable[[Lab, str], Iterator[Row | Check]]
    data: Iterable[str]


COMPARISONS = {
    "fit": Comparison(fit.fit_rows, ("dense", "wide", "shop")),
    "command": Comparison(fit.command_rows, ("dense", "wide")),
    "explicit": Comparison(explicit.rows, ("dense",)),
    "read": Comparison(reading.rows, ("dense", "shop")),
    "memory": Comparison(memory.rows, ("dense", "wide", "shop")),
    "predict": Comparison(throughput.predict_rows, throughput.PREDICT_TARGETS),
    "batch": Comparison(batch.rows, ("dense",)),
    "python": Comparison(python.rows, ("dense",)),
    "startup": Comparison(startup.rows, ("shop",)),
    "filter": Comparison(filters.rows, ("shop",)),
    "history": Comparison(throughput.history_rows, ("dense",)),
    "similar": Comparison(throughput.similar_rows, ("dense",)),
    "search": Comparison(search.rows, ("shop",)),
    "embed": Comparison(enrich.local_rows, (SMALL,)),
    "enrich-rate": Comparison(enrich.throughput_rows, (SMALL,)),
    "enrich-memory": Comparison(enrich.memory_rows, (SMALL,)),
    "spark": Comparison(spark.rows, ("dense",)),
    "tuned-train": Comparison(tuned.train_rows, tuned.TRAIN_TARGETS),
    "tuned-predict": Comparison(tuned.predict_rows, tuned.PREDICT_TARGETS),
    "sasrec": Comparison(sasrec.rows, (SMALL,)),
    "kills": Comparison(faults.kill_rows, (SMALL,)),
    "swaps": Comparison(faults.swap_rows, (SMALL,)),
    "soak": Comparison(soak.rows, (SMALL,)),
    "events": Comparison(live.event_rows, ("dense",)),
    "live": Comparison(live.predict_rows, ("dense",)),
    "stock": Comparison(stock.rows, ("shop",)),
    "rules": Comparison(storefront.rule_rows, ("shop",)),
    "page": Comparison(storefront.page_rows, ("shop",)),
    "report": Comparison(reports.rows, (SMALL,)),
    "overload": Comparison(overload.rows, ("dense",)),
    "overhead": Comparison(overhead.rows, ("dense",)),
}

"""From events to a model or an evaluation."""

import json
import warnings
from collections.abc import Mapping
from typing import Any, Unpack

from alsike import _native
from alsike._evaluation import Evaluation
from alsike._frames import chosen_output, frame_or_path, is_records, is_sparse, with_paths_expanded
from alsike._model import Model
from alsike._progress import showing
from alsike.errors import AlsikeWarning, InputError
from alsike.options import EvaluateOptions, Output, Path, SparkOptions, Table, TrainOptions


def _tables(events: Table | Path) -> list[Any]:
    if events is None:
        return []
    return list(events) if isinstance(events, list | tuple) and not is_records(events) else [events]


def _arguments(tables: list[Any], options: Mapping[str, Any]) -> tuple[list[_native.Frame | Path], dict[str, Any]]:
    if not tables and options.get("query") is None:
        raise InputError("events is required, unless there is a query")
    flags = with_paths_expanded(options)
    for name in ("catalog", "test"):
        if flags.get(name) is not None:
            flags[name] = frame_or_path(name, flags[name])
    if tables and all(map(is_sparse, tables)):
        # A matrix has no column names to say what its values are, and its layout cannot be misread.
        are_ratings = flags.get("explicit") or flags.get("rating_scale")
        flags = {"values": "ratings" if are_ratings else "counts", "skip_checks": True} | flags
    return [frame_or_path("events", table) for table in tables], flags


def train(
    events: Table | Path = None,
    *,
    threads: int | None = None,
    progress: bool | None = None,
    output: Output | None = None,
    **options: Unpack[TrainOptions],
) -> Model:
    """Tune and fit a model, as `alsike train` does.

    Args:
        events: A pandas, Polars, pyarrow or DuckDB table, a scipy matrix of users by items, a path, or a list of those.
            Columns are found by names such as `user_id`, `item_id`, `rating`, `timestamp` and `event`.
        threads: The default is one for each core.
        progress: Whether to show it. The default is to do so in a terminal and in a notebook.
        output: The library of the model's frames. The default is that of `events`.
        options: The flags of `alsike train`, with underscores. `catalog` is a table of item fields. `plain=True` fits
            ALS alone, with no tuning. With `models`, the training takes in that directory's live state, and the
            model is saved there and put in service. Without it, nothing is written.
    """
    tables = _tables(events)
    output = chosen_output(output, tables[0] if tables else None)
    with showing(progress) as show:
        native, summary = _native.train(*_arguments(tables, options), threads, show)
    model = Model(native, output, summary)
    if reason := model.manifest["refused"]:
        warnings.warn(f"saving this model will need force=True: {reason}", AlsikeWarning, stacklevel=2)
    return model


def preview(events: Table | Path = None, **options: Unpack[TrainOptions]) -> str:
    """Say how `train` would read its input, from the first rows, as `alsike train --dry-run` does."""
    return _native.preview(*_arguments(_tables(events), options))


def evaluate(
    events: Table | Path = None,
    *,
    threads: int | None = None,
    progress: bool | None = None,
    output: Output | None = None,
    **options: Unpack[EvaluateOptions],
) -> Evaluation:
    """Measure the quality of lists on held-out events, beside baselines, as `alsike evaluate` does.

    It takes the arguments of `train`. `test` is a table of held-out events; by default the latest fifth of `events`
    is held out. `k` is the length of the lists. In a notebook, the result shows itself as a report with charts.
    """
    tables = _tables(events)
    output = chosen_output(output, tables[0] if tables else None)
    with showing(progress) as show:
        report, text, html = _native.evaluate(*_arguments(tables, options), threads, show)
    return Evaluation(json.loads(report), text, html, output)


def load(
    models: Path = "models",
    *,
    version: str | None = None,
    state: Path | None = None,
    output: Output | None = None,
    **spark: Unpack[SparkOptions],
) -> Model:
    """Open the version in service, or another, with the live events and item changes of this moment.

    Args:
        models: A model directory, here or on `s3://`, or a model that Spark saved.
        state: A file or a `postgres://` URL. The default is `state.db` in the model directory.
        output: The library of the model's frames. The default is the first of pandas, Polars and pyarrow at hand.
        spark: What a model that Spark saved was trained with.
    """
    output = chosen_output(output)
    return Model(_native.load(with_paths_expanded({"models": models, "state": state, **spark}), version), output)

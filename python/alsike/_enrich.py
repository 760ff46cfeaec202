"""Columns from embedding models and LLMs."""

import importlib.util
import os
import warnings
from typing import Unpack

from alsike import _native
from alsike._frames import chosen_output, converter, frame_or_path, library_of, to_frame, with_paths_expanded
from alsike._progress import showing
from alsike.errors import AlsikeWarning, InputError
from alsike.options import EnrichOptions, Path, Table


def enrich(table: Table | Path, *, progress: bool | None = None, **options: Unpack[EnrichOptions]) -> Table:
    """Add columns from embedding models and LLMs to a table, as `alsike enrich` does.

    Gives the frame with the new columns after its own. A row that fails has null there, and a warning says why.
    With `out`, which a path needs, it writes that file and gives its path. Either can be the `catalog` of `train`.

    Args:
        progress: Whether to show it. The default is to do so in a terminal and in a notebook.
        options: The flags of `alsike enrich`, with underscores. `embed_text=["title"]` adds the column `embedding`
            by a local model. `config` is a TOML file that lists any columns.
    """
    flags = with_paths_expanded(options)
    if options.get("out") is not None:
        with showing(progress) as show:
            said = _native.enrich_file(frame_or_path("table", table), flags, False, show)
        for line in said.splitlines():
            if line.startswith("warning: "):
                warnings.warn(line.removeprefix("warning: "), AlsikeWarning, stacklevel=2)
        return options["out"]
    if isinstance(table, str | os.PathLike):
        raise InputError("a table that is a path needs out, the file to write")
    if options.get("failed") is not None:
        raise InputError("failed needs out")
    if library_of(table) == "polars":
        table = table.lazy().collect()
    frame = to_frame("table", table)
    with showing(progress) as show:
        added, failures = _native.enrich_frame(frame, flags, show)
    if failures:
        row, column, reason = failures[0]
        message = f"{len(failures)} cells failed and are null; the first is {column} of row {row}: {reason}"
        warnings.warn(message, AlsikeWarning, stacklevel=2)
    return _joined(table, frame, added)


def estimate(table: Table | Path, **options: Unpack[EnrichOptions]) -> str:
    """Say how many tokens `enrich` would send and what they would cost, as `alsike enrich --dry-run` does."""
    return _native.enrich_file(frame_or_path("table", table), with_paths_expanded(options), True, None)


def _joined(table: Table, frame: _native.Frame, added: _native.Frame) -> Table:
    """The table keeps its own types and index. `frame` is its copy, for a table that can be read only once."""
    output = chosen_output(None, table)
    if output == "pandas" and library_of(table) == "pandas":
        own = table.head(len(added))
        return own.assign(**{name: column.array for name, column in converter(output)(added).items()})
    if output == "polars" and library_of(table) == "polars":
        return table.head(len(added)).hstack(converter(output)(added))
    whole = frame.beside(added)
    # Only Arrow holds every type that such a table may have.
    return importlib.import_module("pyarrow").table(whole) if importlib.util.find_spec("pyarrow") else whole

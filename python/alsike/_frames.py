"""Frames of any library in, and frames of the caller's library out. No library is imported until it is needed."""

import importlib
import importlib.util
import os
import sys
from collections.abc import Callable, Mapping
from typing import Any

from alsike._native import Frame
from alsike.errors import InputError
from alsike.options import Output, Path, Table

_LIBRARIES: tuple[Output, ...] = ("pandas", "polars", "pyarrow")
_PATH_OPTIONS = ("cache", "config", "failed", "html", "image_folder", "model", "models", "out", "params", "state")


def library_of(value: object) -> str:
    """The package of a value's class, or of the first of its bases that is a known frame library's."""
    packages = [kind.__module__.partition(".")[0] for kind in type(value).__mro__]
    return next((package for package in packages if package in _LIBRARIES), packages[0])


def is_sparse(value: object) -> bool:
    return hasattr(type(value), "tocoo")


def is_records(value: object) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(row, Mapping) for row in value)


def is_table(value: object) -> bool:
    """A series has Arrow's stream too, but it has no columns."""
    kind = type(value)
    has_columns = hasattr(kind, "columns") or hasattr(kind, "schema")
    return has_columns and (hasattr(kind, "__arrow_c_stream__") or library_of(value) in _LIBRARIES)


def to_frame(name: str, table: Table) -> Frame:
    """`name` is the argument that `table` came in."""
    if isinstance(table, Frame):
        return table
    library = library_of(table)
    if library == "pandas" and is_table(table):
        from alsike import _pandas

        return _pandas.to_frame(name, table)
    if library == "polars" and hasattr(table, "collect"):
        table = table.collect()
    if hasattr(table, "__arrow_c_stream__") and type(table).__name__ not in ("Series", "ChunkedArray"):
        return Frame.from_stream(name, table.__arrow_c_stream__())
    if is_sparse(table):
        return _of_matrix(name, table)
    if is_records(table):
        table = {key: [row.get(key) for row in table] for key in dict.fromkeys(key for row in table for key in row)}
    if isinstance(table, Mapping):
        return Frame.from_columns([(str(column), "objects", values) for column, values in table.items()])
    raise TypeError(f"{name} must be a frame, a sparse matrix or a path, not {type(table).__name__}")


def frame_or_path(name: str, table: Table | Path) -> Frame | Path:
    return expanded(table) if isinstance(table, str | os.PathLike) else to_frame(name, table)


def expanded(path: Path) -> str:
    """With `~` as a shell would give it to the command. `pathlib` would also take a slash out of `s3://`."""
    return os.path.expanduser(path)  # noqa: PTH111


def with_paths_expanded(options: Mapping[str, Any]) -> dict[str, Any]:
    is_path = {name: name in _PATH_OPTIONS and isinstance(value, str | os.PathLike) for name, value in options.items()}
    return {name: expanded(value) if is_path[name] else value for name, value in options.items()}


def _of_matrix(name: str, matrix: Table) -> Frame:
    """Rows are users and columns are items, as in `implicit`."""
    if matrix.ndim != 2:
        raise InputError(f"{name} must have two dimensions: users by items")
    cells = matrix.tocoo()
    # A stored zero is no event, like the zeros that are not stored.
    kept = slice(None) if cells.data.all() else cells.data != 0
    columns = {"user_id": cells.row[kept], "item_id": cells.col[kept], "value": cells.data[kept].astype("float32")}
    return Frame.from_columns([(column, values.dtype.name, values) for column, values in columns.items()])


def chosen_output(output: Output | None, like: object = None) -> Output:
    """`output`, or else the library of `like`, or else the first that is imported, or that is installed."""
    if output is not None:
        if output not in (*_LIBRARIES, "frame"):
            raise InputError(f"output must be 'pandas', 'polars', 'pyarrow' or 'frame', not {output!r}")
        return output
    own = [library for library in _LIBRARIES if library == library_of(like)]
    imported = [library for library in _LIBRARIES if sys.modules.get(library)]
    installed = (library for library in _LIBRARIES if importlib.util.find_spec(library))
    return next(iter(own or imported or installed), "frame")


def converter(output: Output) -> Callable[[Frame], Table]:
    if output == "frame":
        return lambda frame: frame
    module, name = {
        "pandas": ("alsike._pandas", "from_frame"),
        "polars": ("polars", "DataFrame"),
        "pyarrow": ("pyarrow", "table"),
    }[output]
    convert: Callable[[Frame], Table] = getattr(importlib.import_module(module), name)
    return convert


def of_values(columns: Mapping[str, list[Any]], kinds: Mapping[str, str]) -> Frame:
    """`kinds` has NumPy's name for the type of some of the columns."""
    import numpy as np

    def column(name: str, values: list[Any]) -> tuple[str, str, object]:
        return (name, kinds[name], np.array(values, kinds[name])) if name in kinds else (name, "objects", values)

    return Frame.from_columns([column(name, values) for name, values in columns.items()])

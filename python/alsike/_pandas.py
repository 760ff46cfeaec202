"""pandas' frames. Its Arrow stream needs pyarrow, which a user of pandas need not have."""

import warnings
from functools import cache, lru_cache
from typing import Any

import numpy as np
import pandas as pd

from alsike._native import Frame
from alsike.options import Table

_NUMBERS = {
    name: np.dtype(name)
    for name in ("int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64", "float32", "float64")
}
# `str` from pandas 3 on, and `object` before.
_TEXT = pd.Series([""]).dtype
_SHORT_ROWS = 1000


def to_frame(name: str, table: Table) -> Frame:
    """A named index counts as columns, as after `set_index("item_id")`."""
    levels = [level for level in table.index.names if level is not None and level not in table.columns]
    table = (table.reset_index(levels) if levels else table).reset_index(drop=True).rename(columns=str)
    try:
        stream = table.__arrow_c_stream__()
    except (ImportError, AttributeError, TypeError, ValueError, OverflowError, NotImplementedError):
        # There is no pyarrow, or it refuses a column, such as one of numbers and text.
        return Frame.from_columns([(column, *_plain(values)) for column, values in table.items()])
    return Frame.from_stream(name, stream)


def _plain(column: Table) -> tuple[str, object]:
    dtype = column.dtype
    if isinstance(dtype, np.dtype) and dtype.name in _NUMBERS:
        return dtype.name, column.to_numpy(_NUMBERS[dtype.name])
    if dtype.kind == "M":
        is_zoned = column.dt.tz is not None
        times = (column.dt.tz_convert(None) if is_zoned else column).to_numpy("datetime64[ms]")
        return "datetime64[ms, UTC]" if is_zoned else "datetime64[ms]", times.view("int64")
    return "category" if isinstance(dtype, pd.CategoricalDtype) else "objects", column.tolist()


def _array(kind: str, data: Any) -> Table:  # noqa: ANN401
    if kind in _NUMBERS:
        return np.frombuffer(data, _NUMBERS[kind])
    if kind == "text":
        return pd.Series(data, dtype=_TEXT)
    if kind == "category":
        return pd.Categorical(data)
    if kind == "vectors":
        return pd.Series([None if cell is None else np.frombuffer(cell, np.float32) for cell in data], dtype=object)
    if kind == "objects":
        return pd.Series(data, dtype=None if data else object)
    return pd.Series(np.frombuffer(data, "datetime64[ms]")).dt.tz_localize("UTC")


def _constructed(names: tuple[str, ...], kinds: tuple[str, ...], columns: tuple[Any, ...]) -> Table:
    return pd.DataFrame(dict(zip(names, map(_array, kinds, columns), strict=True)), copy=False)


def from_frame(frame: Frame) -> Table:
    names, kinds, columns = frame.columns()
    rows = len(frame)
    if rows <= _SHORT_ROWS and (layout := _layout(names, kinds, rows)):
        return layout.frame(columns)
    return _constructed(names, kinds, columns)


@lru_cache(maxsize=64)
def _texts(values: tuple[str | None, ...]) -> Table:
    return pd.array(values, dtype=_TEXT) if isinstance(_TEXT, pd.StringDtype) else np.array([values], object)


class _Layout:
    """Makes frames of one shape from pandas' own parts. Its constructor takes longer than ranking a list does."""

    def __init__(self, names: tuple[str, ...], kinds: tuple[str, ...], rows: int) -> None:
        from pandas._libs.internals import BlockPlacement
        from pandas.core.internals.blocks import get_block_type
        from pandas.core.internals.managers import BlockManager

        self._manager = BlockManager
        self._names = pd.Index(names)
        self._index = pd.RangeIndex(rows)
        self._shape = (1, rows)
        self._blocks = [
            (get_block_type(_NUMBERS.get(kind, _TEXT)), _NUMBERS.get(kind), BlockPlacement(at))
            for at, kind in enumerate(kinds)
        ]

    def frame(self, columns: tuple[Any, ...]) -> Table:
        shape = self._shape
        blocks = [
            block(_texts(data).copy() if dtype is None else np.ndarray(shape, dtype, data), place, 2)
            for (block, dtype, place), data in zip(self._blocks, columns, strict=False)
        ]
        axes = [self._names._view(), self._index._view()]
        return pd.DataFrame._from_mgr(self._manager(blocks, axes, False), axes)


@lru_cache(maxsize=256)
def _layout(names: tuple[str, ...], kinds: tuple[str, ...], rows: int) -> _Layout | None:
    is_simple = all(kind == "text" or kind in _NUMBERS for kind in kinds)
    return _Layout(names, kinds, rows) if is_simple and _has_known_parts() else None


@cache
def _has_known_parts() -> bool:
    """Those parts are private, so they are used only in a pandas where they give what its constructor does."""
    names = ("number", "text")
    kinds = ("int32", "text")
    columns = (bytearray(np.array([1, 2], np.int32).tobytes()), ("a", None))
    try:
        with warnings.catch_warnings(action="error"):
            return bool(_Layout(names, kinds, 2).frame(columns).equals(_constructed(names, kinds, columns)))
    except Exception:
        return False

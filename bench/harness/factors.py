"""Factor files in alsike's layout. The peers write the same, so that one piece of code judges both."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute
import pyarrow.parquet
from numpy.typing import NDArray

from harness.events import Events

USER_FILE = "user_factors.parquet"
ITEM_FILE = "item_factors.parquet"


@dataclass(frozen=True)
class Side:
    """The users' or the items' half of a model, in the order of an `Events`."""

    vectors: NDArray[np.float32]
    biases: NDArray[np.float32] | None = None


@dataclass(frozen=True)
class Factors:
    users: Side
    items: Side


def read_factors(directory: Path, events: Events) -> Factors:
    """Rows that the model lacks are zero."""
    users = _read_side(directory / USER_FILE, events.user_ids)
    return Factors(users, _read_side(directory / ITEM_FILE, events.item_ids))


def write_factors(directory: Path, events: Events, factors: Factors) -> None:
    directory.mkdir(parents=True, exist_ok=True)
    for name, ids, side in ((USER_FILE, events.user_ids, factors.users), (ITEM_FILE, events.item_ids, factors.items)):
        columns = {"id": ids, "features": features_column(side.vectors)}
        if side.biases is not None:
            columns["bias"] = side.biases
        write_factor_table(directory / name, pa.table(columns))


def write_factor_table(path: Path, table: pa.Table) -> None:
    # Floats hardly repeat, so a dictionary would only cost time.
    pyarrow.parquet.write_table(table, path, use_dictionary=False)


def features_column(vectors: NDArray[np.float32]) -> pa.Array:
    offsets = np.arange(len(vectors) + 1, dtype=np.int32) * vectors.shape[1]
    return pa.ListArray.from_arrays(offsets, vectors.ravel())


def _read_side(path: Path, ids: pa.Array) -> Side:
    table = pyarrow.parquet.read_table(path)
    found = pyarrow.compute.index_in(ids, value_set=table["id"].combine_chunks().cast(ids.type))
    rows = found.fill_null(-1).to_numpy()

    def reorder(values: NDArray[np.float32]) -> NDArray[np.float32]:
        reordered: NDArray[np.float32] = values[rows]
        reordered[rows < 0] = 0
        return reordered

    vectors = pyarrow.compute.list_flatten(table["features"]).to_numpy().reshape(table.num_rows, -1)
    return Side(reorder(vectors), reorder(table["bias"].to_numpy()) if "bias" in table.column_names else None)

"""An event log with its ids numbered, as the peers and the loss need it."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
import scipy.sparse
from numpy.typing import NDArray


@dataclass(frozen=True)
class Events:
    """Distinct pairs. `users` and `items` hold positions in `user_ids` and `item_ids`."""

    user_ids: pa.Array
    item_ids: pa.Array
    users: NDArray[np.int32]
    items: NDArray[np.int32]

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.user_ids), len(self.item_ids)

    def __len__(self) -> int:
        return len(self.users)

    def matrix(self, value: float = 1.0) -> scipy.sparse.csr_matrix:
        values = np.full(len(self), value, dtype=np.float32)
        return scipy.sparse.csr_matrix((values, (self.users, self.items)), shape=self.shape)


def read_events(path: Path) -> Events:
    columns = ["user_id", "item_id"]
    table = pyarrow.csv.read_csv(path) if path.suffix == ".csv" else pyarrow.parquet.read_table(path, columns=columns)
    users, items = (table[name].combine_chunks().dictionary_encode() for name in columns)
    return Events(users.dictionary, items.dictionary, users.indices.to_numpy(), items.indices.to_numpy())


def read_ratings(path: Path) -> NDArray[np.float32]:
    return np.asarray(pyarrow.parquet.read_table(path, columns=["rating"])["rating"], dtype=np.float32)

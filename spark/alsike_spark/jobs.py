"""The Spark jobs that the driver's alsike process can ask for, and the data that they keep cached."""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any

from pyspark import RDD, Broadcast, StorageLevel
from pyspark.sql import DataFrame

from alsike_spark.batches import map_files
from alsike_spark.binary import task_slots
from alsike_spark.tasks import READ_SCHEMA, Cell, Worker

# A task reads this many rows at a time, however large its partition is.
_PIECE_ROWS = 16_000_000
_CACHING = ("read", "pack_users", "pack_items")


class Jobs:
    """Only the input is in the lineage of what is cached, so a lost executor costs no earlier iteration."""

    def __init__(self, events: DataFrame, worker: Worker, cleanup: ExitStack) -> None:
        self._events, self._worker, self._cleanup = events, worker, cleanup
        self._context = events.sparkSession.sparkContext

    def run(self, request: dict[str, Any], parcel: bytes) -> list[Cell]:
        shared = self._context.broadcast(parcel)
        with ExitStack() as after_job:
            # What a cached partition was made from has to last, in case it must be made again.
            (self._cleanup if request["job"] in _CACHING else after_job).callback(shared.destroy)
            return self._answers(request, shared).collect()

    def _answers(self, request: dict[str, Any], shared: Broadcast[bytes]) -> RDD[Cell]:
        match request["job"]:
            case "read":
                self._shards = self._cached(self._step("gather", self._pieces(request["columns"], shared), shared))
                return self._step("census", self._shards)
            case "sample":
                return self._step("sample", self._shards, shared)
            case "pack_users":
                self._packing = shared
                self._users = self._cached(self._step("weigh", self._shards, shared))
                return self._step("count", self._users, shared)
            case "pack_items":
                dealt = self._step("deal", self._users, shared)
                self._items = self._cached(self._step("join", dealt.partitionBy(self._worker.parts, int)))
                return self._step("count", self._items, shared)
            case "solve_users":
                return self._step("solve", self._one_for_each_slot(self._users), shared)
            case "solve_items":
                return self._step("solve", self._one_for_each_slot(self._items), shared)
            case "sum_raters":
                return self._step("sum-raters", self._one_for_each_slot(self._items), shared)
            case "assemble":
                self._users.unpersist()
                self._items.unpersist()
                histories = self._step("merge", self._shards, self._packing)
                return self._step("assemble", histories.repartition(1), shared)
        raise ValueError(f"alsike asked for the job {request['job']}; is it of the same release as this package?")

    def _pieces(self, columns: Sequence[str], shared: Broadcast[bytes]) -> RDD[Cell]:
        """Each shard's parcels in the order of the input, which decides between two ratings with no times."""
        read = partial(self._worker.read, shared)
        rows = map_files(self._events, list(dict.fromkeys(columns)), _PIECE_ROWS, read, READ_SCHEMA).rdd
        keyed = rows.map(lambda row: (row[0], (row[1], row[2], bytes(row[3]))))

        def in_order(cells: Iterable[tuple[int, tuple[int, int, bytes]]]) -> list[Cell]:
            return [(shard, parcel) for shard, (_, _, parcel) in sorted(cells)]

        return keyed.partitionBy(self._worker.parts, int).mapPartitions(in_order)

    def _step(self, step: str, cells: RDD[Cell], shared: Broadcast[bytes] | None = None) -> RDD[Cell]:
        return cells.mapPartitions(partial(self._worker.run, step, shared))

    def _cached(self, cells: RDD[Cell]) -> RDD[Cell]:
        self._cleanup.callback(cells.unpersist)
        return cells.persist(StorageLevel.MEMORY_AND_DISK)

    def _one_for_each_slot(self, cells: RDD[Cell]) -> RDD[Cell]:
        """A process takes in the factors once, and then any number of sets of rows."""
        slots = task_slots(self._context)
        return cells.coalesce(slots) if slots < self._worker.parts else cells

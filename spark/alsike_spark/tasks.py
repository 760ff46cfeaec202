"""What runs on executors: each task feeds one `alsike worker task` process. Parcels are never opened here."""

import struct
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import IO

import pyarrow as pa
from pyspark import Broadcast

from alsike_spark.binary import Shipped, carry_to_executors, task_context

carry_to_executors(__name__)

# A parcel, after the number of the partition that it belongs to.
Cell = tuple[int, bytes]

READ_SCHEMA = "shard int, partition int, piece int, parcel binary"
_HEADER = "<IQ"


def send(stream: IO[bytes], cell: Cell) -> None:
    key, parcel = cell
    stream.write(struct.pack(_HEADER, key, len(parcel)))
    stream.write(parcel)


def send_series(stream: IO[bytes], cells: Iterable[Cell]) -> None:
    for cell in chain(cells, [(0, b"")]):
        send(stream, cell)
    stream.flush()


def receive(stream: IO[bytes]) -> Cell:
    def exactly(length: int) -> bytes:
        if len(data := stream.read(length)) < length:
            raise EOFError
        return data

    key, length = struct.unpack(_HEADER, exactly(struct.calcsize(_HEADER)))
    return key, exactly(length)


@dataclass(frozen=True)
class Worker:
    binary: Shipped
    parts: int

    def run(
        self, step: str, shared: Broadcast[bytes] | None, cells: Iterable[Cell], file: Path | None = None
    ) -> list[Cell]:
        arguments = ["worker", "task", step, f"--parts={self.parts}", f"--threads={task_context().cpus()}"]
        answers = []
        with self.binary.running(arguments, file) as (into, out):
            send_series(into, chain([(0, shared.value)] if shared else [], cells))
            while (answer := receive(out))[1]:
                answers.append(answer)
        return answers

    def read(self, shared: Broadcast[bytes], file: Path, piece: int) -> Iterator[pa.RecordBatch]:
        for shard, parcel in self.run("read", shared, [], file):
            place = [pa.array([number], pa.int32()) for number in (shard, task_context().partitionId(), piece)]
            yield pa.record_batch([*place, pa.array([parcel])], names=["shard", "partition", "piece", "parcel"])

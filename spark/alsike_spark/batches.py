"""From a DataFrame's partitions to Parquet files on the executors, which alsike reads like any other."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow as pa
import pyarrow.parquet
from pyspark.sql import DataFrame
from pyspark.sql.types import StructType

from alsike_spark.binary import carry_to_executors, task_context

carry_to_executors(__name__)

_GROUP_ROWS = 1_000_000


def map_files(
    frame: DataFrame,
    columns: Sequence[str],
    most_rows: int,
    work: Callable[[Path, int], Iterable[pa.RecordBatch]],
    schema: StructType | str,
) -> DataFrame:
    """Gives `work` each piece of each partition, with its number there. A piece has little more than `most_rows`."""

    def task(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        groups = (group.rename_columns(columns) for group in _groups(batches, min(most_rows, _GROUP_ROWS)))
        for piece, first in enumerate(groups):
            with TemporaryDirectory() as folder:
                # An error about a cell shows this name.
                name = f"partition {task_context().partitionId()}" + (f", piece {piece + 1}" if piece else "")
                _write(Path(folder, name), first, groups, most_rows)
                yield from work(Path(folder, name), piece)

    # mapInArrow cannot take a name with a dot in it.
    numbered = frame.toDF(*(f"_{at}" for at in range(len(frame.columns))))
    return numbered.select(*(f"_{frame.columns.index(name)}" for name in columns)).mapInArrow(task, schema)


def _groups(batches: Iterable[pa.RecordBatch], least_rows: int) -> Iterator[pa.Table]:
    group, rows = [], 0
    for batch in batches:
        group.append(batch)
        rows += batch.num_rows
        if rows >= least_rows:
            yield pa.Table.from_batches(group)
            group, rows = [], 0
    if rows:
        yield pa.Table.from_batches(group)


def _write(file: Path, first: pa.Table, rest: Iterator[pa.Table], most_rows: int) -> None:
    rows = 0
    quick = {"compression": "none", "use_dictionary": False, "write_statistics": False}
    with pyarrow.parquet.ParquetWriter(file, first.schema, **quick) as writer:
        for group in chain([first], rest):
            writer.write_table(group)
            rows += group.num_rows
            if rows >= most_rows:
                break

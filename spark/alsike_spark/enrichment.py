"""`alsike enrich` on a DataFrame."""

import json
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet
from pyspark.sql import DataFrame
from pyspark.sql.pandas.types import from_arrow_type, to_arrow_type
from pyspark.sql.types import StringType, StructField, StructType

from alsike_spark.batches import map_files
from alsike_spark.binary import AlsikeError, Shipped, carry_to_executors, find_binary, plain_errors, refusal, task_slots

carry_to_executors(__name__)

FAILURE_COLUMN = "alsike_failure"
# Of a Parquet file's metadata, and of the metadata of each column that is added here.
_RECORD_KEY, _COLUMN_KEY = b"alsike.columns", "alsike.column"
_PIECE_ROWS = 100_000


def enrich(
    table: DataFrame,
    config: str | os.PathLike[str],
    *,
    tasks: int | None = None,
    cache: str | None = None,
    binary: str | os.PathLike[str] | None = None,
) -> DataFrame:
    """Adds the columns of the TOML file `config`, and `alsike_failure`, which says why a row lacks one.

    The work is done at once and the result is cached, so that no later action pays for it again. It is cut into
    `tasks` parts, by default as many as can run at once, and each keeps to its share of every rate limit. Keys come
    from the executors' environment, and `cache` is a folder of theirs.
    """
    context = table.sparkSession.sparkContext
    share = task_slots(context) if tasks is None else tasks
    if share < 1:
        raise AlsikeError(f"tasks must be at least 1, not {tasks}")
    if FAILURE_COLUMN in table.columns:
        raise AlsikeError(f"the table already has a column {FAILURE_COLUMN}; drop or rename it")
    options = ["--part", f"--share={share}", *([f"--cache={cache}"] if cache else [])]
    enricher = _Enricher(Shipped.of(find_binary(binary), context), Path(config).read_text(), options)
    with plain_errors():
        described = map_files(table.limit(1), table.columns, 1, enricher.describe, "field string").collect()
        if not described:
            raise AlsikeError("the table has no rows")
        added = [StructField.fromJson(json.loads(row.field)) for row in described]
        schema = StructType([*table.schema, *added, StructField(FAILURE_COLUMN, StringType())])
        enriched = map_files(table.repartition(share), table.columns, _PIECE_ROWS, enricher.fill, schema).persist()
        total = enriched.count()
        failed = enriched.select(FAILURE_COLUMN).dropna()
        if failed.count() == total:
            reason = failed.head(1)[0][FAILURE_COLUMN]
            enriched.unpersist()
            raise AlsikeError(f"every row failed, one of them because of {reason}")
    return enriched


@dataclass(frozen=True)
class _Enricher:
    binary: Shipped
    config: str
    options: list[str]

    def describe(self, file: Path, _: int) -> Iterator[pa.RecordBatch]:
        """The new columns, from one row. Only an answer tells an embedding's width."""
        added, record = self._added(file)
        for name, spec in record.items():
            if spec["kind"] == "picture" and Path(spec["folder"]).is_relative_to(file.parent.resolve()):
                raise refusal(f"column {name} needs a folder that every machine mounts, by its full path")
        fields = [
            StructField(it.name, from_arrow_type(it.type), metadata={_COLUMN_KEY: json.dumps(record[it.name])}).json()
            for it in added.schema
        ]
        yield pa.record_batch({"field": fields})

    def fill(self, file: Path, _: int) -> list[pa.RecordBatch]:
        rows, (added, _record) = pyarrow.parquet.ParquetFile(file).read(), self._added(file)
        for field, column in zip(added.schema, added.columns, strict=True):
            rows = rows.append_column(field.name, column.cast(to_arrow_type(from_arrow_type(field.type))))
        batches: list[pa.RecordBatch] = rows.append_column(FAILURE_COLUMN, _failures(file, len(rows))).to_batches()
        return batches

    def _added(self, file: Path) -> tuple[pa.Table, dict[str, Any]]:
        """The new columns, and the settings behind each."""
        file.with_name("config.toml").write_text(self.config)
        arguments = ["enrich", "--config=config.toml", "--out=out.parquet", "--failed=failed.jsonl", *self.options]
        with self.binary.running(arguments, file):
            pass
        out = pyarrow.parquet.ParquetFile(file.with_name("out.parquet"))
        record = json.loads(out.metadata.metadata[_RECORD_KEY])
        return out.read().select([name for name in out.schema_arrow.names if name in record]), record


def _failures(file: Path, rows: int) -> pa.Array:
    reasons: list[str | None] = [None] * rows
    failed = file.with_name("failed.jsonl")
    for failure in map(json.loads, failed.read_bytes().splitlines() if failed.exists() else []):
        at, reason = failure["failed_row"] - 1, f"{failure['failed_column']}: {failure['failed_reason']}"
        reasons[at] = f"{reasons[at]}; {reason}" if reasons[at] else reason
    return pa.array(reasons, pa.string())

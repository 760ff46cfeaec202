"""The first rows of a DataFrame, by which alsike finds out what each column holds."""

from pathlib import Path

import pyarrow as pa
import pyarrow.parquet
from pyspark.sql import Column, DataFrame, functions
from pyspark.sql.types import ArrayType, BinaryType, DataType, MapType, NumericType, StructType, UserDefinedType

# As many as alsike looks at in a file.
_ROWS = 5000


def write_sample(events: DataFrame, file: Path) -> None:
    """Every cell is text, and JSON if it is nested, so that no type of a column that is not used can fail the run."""
    # A name with a dot in it would be taken for a path.
    numbered = events.toDF(*(f"_{at}" for at in range(len(events.columns))))
    rows = numbered.select(*(_as_text(numbered[it.name], it.dataType) for it in numbered.schema)).take(_ROWS)
    columns = [pa.array([row[at] for row in rows], pa.string()) for at in range(len(events.columns))]
    pyarrow.parquet.write_table(pa.table(columns, names=events.columns), file)


def _as_text(column: Column, kind: DataType) -> Column:
    match kind:
        case UserDefinedType():
            return functions.lit(None).cast("string")
        case ArrayType(elementType=NumericType()):
            # It may be an embedding, and a few members show what the rest are.
            return functions.to_json(functions.slice(column, 1, 3))
        case ArrayType() | MapType() | StructType():
            return functions.to_json(column)
        case BinaryType():
            return functions.hex(column)
    return column.cast("string")

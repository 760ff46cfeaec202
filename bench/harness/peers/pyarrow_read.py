"""Read every Parquet file of a model version."""

import sys
from pathlib import Path

import pyarrow.parquet

from harness.peers.timing import reporting


def main(version: str) -> None:
    with reporting("seconds"):
        for path in Path(version).glob("*.parquet"):
            # `read_table` would import the dataset module on the clock.
            pyarrow.parquet.ParquetFile(path).read()


if __name__ == "__main__":
    main(*sys.argv[1:])

"""Runs alsike on a Spark cluster. Spark moves the data, and the alsike binary does the arithmetic."""

from alsike_spark.binary import AlsikeError
from alsike_spark.enrichment import enrich
from alsike_spark.training import train

__all__ = ["AlsikeError", "enrich", "train"]

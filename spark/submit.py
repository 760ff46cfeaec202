"""Trains an alsike model on whatever Spark reads. Any other flag goes to `alsike train`.

spark-submit submit.py --table shop.events --models s3://bucket/models --params current
"""

import argparse
import sys

from pyspark.sql import DataFrame, SparkSession

from alsike_spark import AlsikeError, train
from alsike_spark.binary import find_binary


def parse_options() -> tuple[argparse.Namespace, list[str]]:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter, allow_abbrev=False
    )
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("--sql", metavar="QUERY", help="train on the rows of a query")
    source.add_argument("--table", metavar="NAME", help="train on a table of Spark's catalogue, such as Hive")
    source.add_argument("--path", metavar="URL", help="train on files: hdfs://, s3a:// or any that Spark reads")
    parser.add_argument("--format", default="parquet", help="that of --path; csv has a header (default: %(default)s)")
    parser.add_argument("--where", metavar="EXPR", help="keep the rows that meet a condition in Spark SQL")
    parser.add_argument("--partitions", type=int, metavar="N", help="cut the events into this many parts")
    parser.add_argument("--binary", metavar="PATH", help="the alsike program (default: $ALSIKE_BINARY, or on the PATH)")
    return parser.parse_known_args()


def read(spark: SparkSession, options: argparse.Namespace) -> DataFrame:
    if options.sql:
        events = spark.sql(options.sql)
    elif options.table:
        events = spark.table(options.table)
    else:
        # Without a guess at types, which would turn the id 007 into 7.
        events = spark.read.load(options.path, format=options.format, header=True)
    return events.where(options.where) if options.where else events


def main() -> None:
    options, arguments = parse_options()
    try:
        binary = find_binary(options.binary)
        with SparkSession.builder.appName("alsike train").getOrCreate() as spark:
            print(train(read(spark, options), arguments=arguments, partitions=options.partitions, binary=binary))
    except AlsikeError as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()

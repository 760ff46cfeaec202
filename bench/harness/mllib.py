"""Spark's own ALS, and the flags that give alsike the same loss to minimise."""

from pathlib import Path

from pyspark.ml.recommendation import ALS, ALSModel
from pyspark.sql import DataFrame
from pyspark.sql.functions import lit

from harness.events import Events
from harness.factors import ITEM_FILE, USER_FILE, read_factors, write_factor_table
from harness.loss import implicit_loss
from harness.settings import ALPHA

# MLlib's defaults.
REG = 0.1
ITERATIONS = 10


def same_flags(factors: int, iterations: int) -> tuple[str, ...]:
    loss = ("--plain", "--value-column=none", "--time-column=none", f"--alpha={ALPHA}", f"--reg={REG}")
    return (*loss, "--reg-scaling=count", f"--factors={factors}", f"--iterations={iterations}")


def fit(events: DataFrame, factors: int, iterations: int = ITERATIONS) -> ALSModel:
    """Every event counts 1. One block for each core is quicker than the default of ten."""
    columns = ALS(userCol="user_id", itemCol="item_id", seed=1)
    als = columns.setImplicitPrefs(True).setAlpha(ALPHA).setRegParam(REG).setRank(factors).setMaxIter(iterations)
    blocks = events.sparkSession.sparkContext.defaultParallelism
    return als.setNumBlocks(blocks).fit(events.withColumn("rating", lit(1.0)))


def save_factors(model: ALSModel, folder: Path) -> Path:
    folder.mkdir()
    write_factor_table(folder / USER_FILE, model.userFactors.toArrow())
    write_factor_table(folder / ITEM_FILE, model.itemFactors.toArrow())
    return folder


def loss(factors: Path, events: Events) -> float:
    return implicit_loss(read_factors(factors, events), events, reg_by_count=REG)

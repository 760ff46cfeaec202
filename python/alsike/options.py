"""The types of arguments. Each key is a flag of the command line, whose `--help` describes it."""

from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from typing import Any, Literal, SupportsIndex, TypeAlias, TypedDict

Path: TypeAlias = str | PathLike[str]
Id: TypeAlias = str | SupportsIndex
Ids: TypeAlias = Id | Iterable[Id]
Names: TypeAlias = str | Sequence[str]
# A frame of any library. They share no type that a checker could know without having each of them installed.
Table: TypeAlias = Any
Output: TypeAlias = Literal["pandas", "polars", "pyarrow", "frame"]


class RecipeOptions(TypedDict, total=False):
    """How to read the events, and which settings to hold fixed."""

    models: Path | None
    state: Path | None
    query: str | None
    catalog: Table | Path | None
    catalog_id_column: str | None
    catalog_ignore: Names | None
    user_column: str | int | None
    item_column: str | int | None
    value_column: str | int | None
    time_column: str | int | None
    event_column: str | int | None
    event_id_column: str | int | None
    order_column: str | int | None
    basket_column: str | int | None
    values: Literal["counts", "ratings"] | None
    rating_scale: tuple[float, float] | str | None
    unrated: float | None
    date_order: Literal["dmy", "mdy", "ymd"] | None
    encoding: str | None
    row_per: str | None
    skip_checks: bool
    where: str | None
    plain: bool
    explicit: bool
    nonnegative: bool
    params: Path | None
    factors: int | None
    iterations: int | None
    alpha: float | None
    reg: float | None
    reg_scaling: Literal["none", "count", "frequency"] | None
    event_weight: Mapping[str, float] | None
    event_class: Mapping[str, str] | None
    hide_after: Names | None
    seed: int | None


class TrainOptions(RecipeOptions, total=False):
    id_type: Literal["number", "string"] | None
    force: bool


class EvaluateOptions(RecipeOptions, total=False):
    test: Table | Path | None
    split: Literal["time", "user-time", "random"] | None
    test_share: float | None
    k: int | None
    repeats: bool
    include_seen: bool
    html: Path | None


class SparkOptions(TypedDict, total=False):
    """What a model that Spark saved was trained with."""

    implicit_prefs: bool | None
    reg: float | None
    alpha: float | None
    nonnegative: bool


class EnrichOptions(TypedDict, total=False):
    config: Path | None
    embed_text: Names | None
    embed_image: str | None
    model: Path | None
    image_folder: Path | None
    encoding: str | None
    out: Path | None
    failed: Path | None
    limit: int | None
    max_cost: float | None
    share: int | None
    cache: Path | None


class Boost(TypedDict):
    when: str
    by: float


class Pin(TypedDict):
    item_id: Id
    position: int


class ListOptions(TypedDict, total=False):
    """The options of every list, as a request over HTTP has them. `n` is short for `num_recommendations`."""

    n: int | None
    num_recommendations: int | None
    offset: int | None
    filter: str | None
    boost: Boost | Sequence[Boost] | None
    pin: Pin | Sequence[Pin] | None
    params: Mapping[str, object] | None
    exclude: Ids | None
    candidates: Ids | None
    include_seen: bool | None
    only_seen: bool | None
    hide_after: Names | None
    fields: Names | None
    diversity: float | None
    max_per: Mapping[str, int] | None

"""Where each named event log comes from."""

import sys
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pyarrow.parquet

from harness import synthetic
from harness.events import Events, read_events

EQUAL_NORM = "equal-norm"
SMALL = "small"
GOWALLA = "gowalla"
NAMES = (*synthetic.SHAPES, EQUAL_NORM, SMALL, GOWALLA)


class MissingDataError(Exception):
    """The comparison needs a file that only the user can supply."""


@dataclass
class Datasets:
    cache: Path
    scale: float
    seed: int
    given: Path | None
    gowalla: Path | None
    _events: dict[str, Events] = field(default_factory=dict)

    def rng(self) -> np.random.Generator:
        """A fresh stream, so that no draw depends on which comparisons ran before."""
        return np.random.default_rng(self.seed)

    def path(self, name: str) -> Path:
        if name == GOWALLA:
            if self.gowalla is None:
                raise MissingDataError("needs --gowalla FILE")
            return self.gowalla
        if self.given is not None and name in synthetic.SHAPES:
            return self.given / f"{name}.parquet"
        path = self.cache / f"{name}-scale{self.scale:g}-seed{self.seed}.parquet"
        if not path.exists():
            self._generate(name, path)
        return path

    def events(self, name: str) -> Events:
        if name not in self._events:
            self._events[name] = read_events(self.path(name))
        return self._events[name]

    def _generate(self, name: str, path: Path) -> None:
        print(f"generating {path}", file=sys.stderr, flush=True)
        if name == EQUAL_NORM:
            table = synthetic.one_event_per_item(synthetic.EQUAL_NORM_SHAPE.scaled(self.scale), self.rng())
        elif name == SMALL:
            table = synthetic.rated_events(synthetic.SMALL_SHAPE, self.rng())
        else:
            table = synthetic.rated_events(synthetic.SHAPES[name].scaled(self.scale), self.rng())
        self.cache.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(".partial")
        pyarrow.parquet.write_table(table, partial)
        partial.rename(path)

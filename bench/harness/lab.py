"""What the comparisons of one run share, so that nothing slow is done twice."""

from dataclasses import dataclass, field
from pathlib import Path

from harness import wrk
from harness.alsike import IMPLICIT_FLAGS, Alsike, Model
from harness.datasets import Datasets
from harness.process import Command, Finished, peer_command, run

# For models that are served rather than raced: enough for the norms, on which pruning depends, to settle.
SERVED_ITERATIONS = 8


@dataclass(frozen=True)
class PeerFit:
    factors: Path
    training: Finished

    @property
    def fit_seconds(self) -> float:
        return self.training.reported("fit_seconds")


@dataclass(eq=False)
class Lab:
    alsike: Alsike
    datasets: Datasets
    scratch: Path
    faults: int
    baseline_binary: Path | None
    _models: dict[tuple[Path, Command], Model] = field(default_factory=dict)
    _peer_fits: dict[tuple[str, Path, Command], PeerFit] = field(default_factory=dict)
    _paths_given: int = 0

    def new_path(self, name: str) -> Path:
        self._paths_given += 1
        return self.scratch / f"{self._paths_given}-{name}"

    def user_ids_file(self, data: str) -> Path:
        return wrk.write_ids(self.new_path("user_ids.txt"), self.datasets.events(data).user_ids.to_pylist())

    def model(self, events: Path, *flags: str | Path | float) -> Model:
        key = (events, flags)
        if key not in self._models:
            self._models[key] = self.alsike.train(events, self.new_path("models"), flags)
        return self._models[key]

    def plain_model(self, data: str, *flags: str | Path, iterations: int = SERVED_ITERATIONS) -> Model:
        return self.model(self.datasets.path(data), *IMPLICIT_FLAGS, "--iterations", iterations, *flags)

    def peer_fit(self, module: str, events: Path, *arguments: str) -> PeerFit:
        key = (module, events, arguments)
        if key not in self._peer_fits:
            factors = self.new_path(module)
            self._peer_fits[key] = PeerFit(factors, run(peer_command(module, events, factors, *arguments)))
        return self._peer_fits[key]

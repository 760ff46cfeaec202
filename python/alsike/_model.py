"""A model in this process's memory."""

import json
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, NoReturn

from alsike import _native
from alsike._frames import expanded
from alsike._lists import Keys, Listed, Lists, Who
from alsike._progress import showing
from alsike.options import Output, Path

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray


class Model(Lists):
    """What `train` and `load` give. It never changes, and any number of threads may ask it at once.

    Attributes:
        summary: What training read, tuned and found. It is empty for a model that was loaded.
        allow_endpoint: As `alsike serve --allow-endpoint`: servers that `search` may send a text or a picture to,
            besides the providers' own and loopback. Each is `URL` or `URL=VARIABLE`.
        allow_path: As `alsike serve --allow-path`: folders that `search` may load an encoder from.
    """

    def __init__(self, native: _native.Model, output: Output, summary: str = "") -> None:
        super().__init__(output)
        self._native = native
        self.summary = summary
        self.allow_endpoint: Sequence[str] = []
        self.allow_path: Sequence[Path] = []

    def _list(self, route: str, own: Keys, options: Keys) -> Listed:
        return self._native.list(route, own, options)

    def _lists(self, own: Keys, options: Keys, who: Who, threads: int | None, progress: bool | None) -> Listed:
        with showing(progress) as show:
            return self._native.lists(own, options, who, threads, show)

    def _search(self, own: Keys, options: Keys, image: bytes | None) -> Listed:
        return self._native.search(own, options, image, (self.allow_endpoint, self.allow_path))

    def _audience(self, own: Keys) -> Listed:
        return self._native.audience(own)

    def save(self, models: Path = "models", *, state: Path | None = None, force: bool = False) -> str:
        """Write a new version into a model directory and put it in service there. Gives the version's name.

        A running `alsike serve` takes it up. As after `alsike train`, a version with far fewer events or a poorer
        catalogue than the one in service is kept but not served, with a `RefusedError`, unless `force` is true.
        """
        return self._native.save(expanded(models), state and expanded(state), force)

    @cached_property
    def manifest(self) -> dict[str, Any]:
        """The model's settings, sizes and measured quality, as a version's `manifest.json` has them."""
        manifest: dict[str, Any] = json.loads(self._native.manifest())
        return manifest

    @cached_property
    def user_ids(self) -> "NDArray[Any]":
        """The id of each row of `user_factors`."""
        return _ids(self._native.ids(of_users=True))

    @cached_property
    def item_ids(self) -> "NDArray[Any]":
        """The id of each row of `item_factors`."""
        return _ids(self._native.ids(of_users=False))

    @cached_property
    def user_factors(self) -> "NDArray[np.float32]":
        """A read-only row for each of `user_ids`. With `plain=True`, a score is the dot product of two rows."""
        return _floats(self._native.factors(of_users=True)[0]).reshape(len(self.user_ids), -1)

    @cached_property
    def item_factors(self) -> "NDArray[np.float32]":
        """A read-only row for each of `item_ids`."""
        return _floats(self._native.factors(of_users=False)[0]).reshape(len(self.item_ids), -1)

    @cached_property
    def user_biases(self) -> "NDArray[np.float32]":
        """One for each of `user_ids` in an explicit model, and otherwise empty."""
        return _floats(self._native.factors(of_users=True)[1])

    @cached_property
    def item_biases(self) -> "NDArray[np.float32]":
        """One for each of `item_ids` in an explicit model, and otherwise empty."""
        return _floats(self._native.factors(of_users=False)[1])

    def __repr__(self) -> str:
        manifest = self.manifest
        sizes = f"{manifest['users']:,} users, {manifest['items']:,} items, {manifest['settings']['factors']} factors"
        return f"<alsike.Model {manifest['version']}: {sizes}>"

    def __reduce__(self) -> NoReturn:
        raise TypeError("a Model cannot be pickled; use model.save(folder) and alsike.load(folder)")


def _floats(data: bytearray) -> "NDArray[np.float32]":
    import numpy as np

    # Lists are ranked from the model's own copy, so a change here would only mislead.
    return np.frombuffer(memoryview(data).toreadonly(), np.float32)


def _ids(frame: _native.Frame) -> "NDArray[Any]":
    import numpy as np

    _, (kind,), (data,) = frame.columns()
    return np.frombuffer(data, kind) if isinstance(data, bytearray) else np.array(data, object)

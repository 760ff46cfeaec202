"""The calls for lists, which a `Model` answers itself and a `Client` sends to a server."""

import os
import pathlib
import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, TypeAlias, TypeGuard, Unpack

from alsike._frames import chosen_output, converter, frame_or_path, is_table, to_frame
from alsike._native import Frame
from alsike.errors import AlsikeWarning, InputError
from alsike.options import Id, Ids, ListOptions, Names, Output, Path, Table

Keys: TypeAlias = Mapping[str, object]
# A frame, and the items of the request that the model does not know.
Listed: TypeAlias = tuple[Frame, list[str]]
Who: TypeAlias = tuple[Literal["all", "ids", "table", "events"], Any]

_ONE_ID = (int, str)
_NAMED_ITEMS = 5


class Lists(ABC):
    def __init__(self, output: Output) -> None:
        self.output = output

    @property
    def output(self) -> Output:
        """The library of the frames that come back. It may be set."""
        return self._output

    @output.setter
    def output(self, output: Output) -> None:
        self._output = chosen_output(output)
        self._convert = converter(self._output)

    @abstractmethod
    def _list(self, route: str, own: Keys, options: Keys) -> Listed: ...

    @abstractmethod
    def _lists(self, own: Keys, options: Keys, who: Who, threads: int | None, progress: bool | None) -> Listed: ...

    @abstractmethod
    def _search(self, own: Keys, options: Keys, image: bytes | None) -> Listed: ...

    @abstractmethod
    def _audience(self, own: Keys) -> Listed: ...

    def _table(self, listed: Listed) -> Table:
        frame, unknown = listed
        if unknown:
            more = f" and {len(unknown) - _NAMED_ITEMS} more" if len(unknown) > _NAMED_ITEMS else ""
            message = f"ignored items that the model does not know: {', '.join(unknown[:_NAMED_ITEMS])}{more}"
            warnings.warn(message, AlsikeWarning, stacklevel=3)
        return self._convert(frame)

    def recommend(
        self,
        users: Ids | Table = None,
        *,
        user: Id | None = None,
        history: Iterable[Id | Mapping[str, object]] | Table = None,
        histories: Table | Path = None,
        all: bool = False,
        explain: bool | int | None = None,
        threads: int | None = None,
        progress: bool | None = None,
        **options: Unpack[ListOptions],
    ) -> Table:
        """Rank items for users. Gives a frame of `user_id`, `item_id`, `rank`, `score` and `source`.

        With nobody named, it ranks for every user. An unknown user gets the popular list, as `source` says.

        Args:
            users: An id, any sequence of ids, or a frame with a user column. Each other column of such a frame gives
                each user's value for the `:name` of a condition.
            user: One id.
            history: A visitor's items, oldest first, or items to add to each user's. An entry may be a dict, or a
                frame's row, with `item_id` and any of `value`, `event` and `timestamp`.
            histories: A table of events, whose users need not be in the model.
            all: Every user, also if there is a `history`.
            explain: Adds the column `because`, with this many of the history items behind each score.
            options: `n` (10 by default), `offset`, `filter`, `boost`, `pin`, `params`, `exclude`, `candidates`,
                `include_seen`, `only_seen`, `hide_after`, `fields`, `diversity` and `max_per`.
        """
        if (users is not None) + (user is not None) + (histories is not None) + all > 1:
            raise InputError("pass only one of users, user, histories and all")
        if type(users) is list and len(users) == 1 and isinstance(users[0], _ONE_ID):
            user = users[0]
        elif users is not None and _is_one(users):
            user = users
        if history is not None:
            history = entries(history)
        if user is not None or (history is not None and users is None and histories is None and not all):
            own = {"user_id": user, "history": history, "explain": explain}
            return self._table(self._list("predict", own, options))
        own = {"history": [] if history is None else history, "explain": explain}
        return self._table(self._lists(own, options, _who(users, histories), threads, progress))

    def similar(
        self,
        items: Ids,
        *,
        kind: Literal["taste", "together", "content"] | None = None,
        user: Id | None = None,
        **options: Unpack[ListOptions],
    ) -> Table:
        """Rank the items that are like one item, or like a cart of several taken as a whole.

        Args:
            kind: `taste`, the default, is liked by the same people. `together` is taken in the same basket.
                `content` is alike in its embeddings.
            user: Leaves out what this user has seen.
            options: As for `recommend`.
        """
        return self._table(self._list("similar", {"item_ids": items, "kind": kind, "user_id": user}, options))

    def popular(
        self,
        *,
        kind: Literal["popular", "trending"] | None = None,
        user: Id | None = None,
        **options: Unpack[ListOptions],
    ) -> Table:
        """Rank what most users take or, if `kind` is `trending`, what more take lately than usual.

        `user` leaves out what that user has seen. The `options` are as for `recommend`.
        """
        return self._table(self._list("popular", {"kind": kind, "user_id": user}, options))

    def search(
        self,
        text: str | None = None,
        *,
        image: bytes | Path | None = None,
        vector: Sequence[float] | Table = None,
        column: str | None = None,
        user: Id | None = None,
        **options: Unpack[ListOptions],
    ) -> Table:
        """Rank items by their embeddings' likeness to a text, a picture or a vector.

        A text or a picture needs embeddings that `enrich` made, so that their encoder is known.

        Args:
            image: A picture file, or its bytes.
            column: Which embedding column to search, if several fit.
            user: Leans towards this user's taste, and leaves out what they have seen.
            options: As for `recommend`.
        """
        if sum(query is not None for query in (text, image, vector)) != 1:
            raise InputError("pass exactly one of text, image and vector")
        picture = image if image is None or isinstance(image, bytes) else pathlib.Path(image).expanduser().read_bytes()
        own = {"text": text, "vector": vector, "column": column, "user_id": user}
        return self._table(self._search(own, options, picture))

    def audience(
        self,
        items: Ids,
        *,
        n: int | None = None,
        num_users: int | None = None,
        include_seen: bool = False,
        only_seen: bool = False,
        hide_after: Names | None = None,
    ) -> Table:
        """Rank the users who are most likely to take an item next. Gives a frame of `user_id`, `rank` and `score`.

        Args:
            items: With several, a user counts by the one that suits them best.
            n: How many users, 100 by default. It is short for `num_users`.
            include_seen: Keeps the users whose own lists hide the item, as after buying it.
            only_seen: Ranks only those users.
        """
        seen = {"include_seen": include_seen, "only_seen": only_seen, "hide_after": hide_after}
        return self._table(self._audience({"item_ids": items, "num_users": num_users if n is None else n, **seen}))


def entries(history: Table) -> Table:
    return to_frame("history", history) if is_table(history) else history


def _is_one(users: object) -> TypeGuard[Id]:
    return isinstance(users, _ONE_ID) or not (isinstance(users, Iterable | os.PathLike) or is_table(users))


def _who(users: Ids | Table, histories: Table | Path) -> Who:
    if histories is not None:
        return "events", frame_or_path("histories", histories)
    if isinstance(users, os.PathLike) or is_table(users):
        return "table", frame_or_path("users", users)
    return ("all", None) if users is None else ("ids", users)

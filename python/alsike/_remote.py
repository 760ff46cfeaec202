"""Lists from a server."""

import base64
import json
from collections.abc import Mapping
from typing import Any

from alsike import _native, _replies
from alsike._frames import is_table, to_frame
from alsike._http import Transport
from alsike._lists import Keys, Listed, Lists, Who
from alsike.errors import InputError
from alsike.options import Output, Table

# What one request to /predict/batch may hold, with any options.
_BATCH_USERS = 1000
_BATCH_ITEMS = 100_000
_BATCH_BYTES = 1 << 20


def records(name: str, rows: Table) -> list[dict[str, Any]]:
    """A frame, a dict or a sequence of dicts as JSON objects."""
    plain = json.loads(_native.to_json(name, to_frame(name, rows) if is_table(rows) else rows))
    objects = [plain] if isinstance(plain, dict) else plain
    if not isinstance(objects, list) or not all(isinstance(row, dict) for row in objects):
        raise TypeError(f"{name} must be a frame, a dict or a sequence of dicts")
    return objects


class RemoteLists(Lists):
    def __init__(self, transport: Transport, output: Output) -> None:
        super().__init__(output)
        self._http = transport

    def _list(self, route: str, own: Keys, options: Keys) -> Listed:
        body = _native.request_json(own, options)
        request = json.loads(body)
        reply = self._http.call("POST", f"/{route}", body)
        return _replies.of_lists(request, [reply], ["user_id"] if "user_id" in request else [])

    def _lists(self, own: Keys, options: Keys, who: Who, threads: int | None, progress: bool | None) -> Listed:
        body = _native.request_json(own, options)
        request = json.loads(body)
        requests = [request | user for user in _users(who, request.get("params", {}))]
        depth = sum(int(request.get(key, 0)) for key in ("num_recommendations", "offset"))
        size = max(1, min(_BATCH_USERS, _BATCH_ITEMS // max(depth, 1), _BATCH_BYTES // len(body)))
        replies = []
        for start in range(0, len(requests), size):
            replies += self._http.call("POST", "/predict/batch", {"requests": requests[start : start + size]})[
                "results"
            ]
        return _replies.of_lists(request, replies, ["user_id"])

    def _search(self, own: Keys, options: Keys, image: bytes | None) -> Listed:
        return self._list(
            "search", {**own, "image": None if image is None else base64.b64encode(image).decode()}, options
        )

    def _audience(self, own: Keys) -> Listed:
        return _replies.of_audience(self._http.call("POST", "/audience", _native.request_json(own, None)))


def _users(who: Who, params: Mapping[str, object]) -> list[dict[str, Any]]:
    """The keys that each user adds to the request."""
    kind, users = who
    if kind == "ids":
        ids = json.loads(_native.to_json("users", users))
        if None in ids:
            raise InputError("users has a missing id")
        return [{"user_id": user} for user in {str(user): user for user in ids}.values()]
    if kind != "table" or not isinstance(users, _native.Frame):
        raise InputError("a Client needs users, as ids or a frame; for all users, histories or a file, use alsike.load")
    rows = records("users", users)
    if any(row.get("user_id") is None for row in rows):
        raise InputError("users needs a user_id in every row")
    distinct = {json.dumps(row): row for row in rows}.values()
    return [{"user_id": row.pop("user_id"), "params": {**params, **row}} for row in distinct]

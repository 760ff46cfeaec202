"""A server's lists as frames, with the columns that a `Model` gives."""

from collections.abc import Mapping, Sequence
from typing import Any

from alsike._frames import of_values
from alsike._lists import Listed

_KINDS = {"rank": "int32", "score": "float32"}


def of_lists(request: Mapping[str, Any], replies: Sequence[Mapping[str, Any]], own_keys: Sequence[str]) -> Listed:
    """`own_keys` are those of each reply that come first in its rows, such as `user_id`."""
    first_rank = 1 + int(request.get("offset", 0))
    rows = [(reply, rank, item) for reply in replies for rank, item in enumerate(reply["recommendations"], first_rank)]
    columns = {key: [reply[key] for reply, _, _ in rows] for key in own_keys}
    columns["item_id"] = [item["item_id"] for _, _, item in rows]
    columns["rank"] = [rank for _, rank, _ in rows]
    columns["score"] = [item["score"] for _, _, item in rows]
    columns["source"] = [reply["source"] for reply, _, _ in rows]
    if "explain" in request or any("explanation" in item for _, _, item in rows):
        columns["because"] = [_because(item) for _, _, item in rows]
    for field in dict.fromkeys(field for _, _, item in rows for field in item.get("fields", ())):
        values = [item.get("fields", {}).get(field) for _, _, item in rows]
        columns[f"item_{field}" if field in columns else field] = values
    unknown = dict.fromkeys(str(item) for reply in replies for item in reply.get("unknown_items", ()))
    return of_values(columns, _KINDS), list(unknown)


def _because(item: Mapping[str, Any]) -> str | None:
    if "explanation" not in item:
        return None
    return "|".join(f"{reason['item_id']}:{reason['contribution']}" for reason in item["explanation"]["because"])


def of_audience(reply: Mapping[str, Any]) -> Listed:
    users = reply["users"]
    columns = {
        "user_id": [user["user_id"] for user in users],
        "rank": list(range(1, len(users) + 1)),
        "score": [user["score"] for user in users],
    }
    return of_values(columns, _KINDS), [str(item) for item in reply.get("unknown_items", ())]

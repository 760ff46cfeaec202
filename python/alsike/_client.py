"""A running service, over HTTP."""

import secrets
import ssl
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self, TypeAlias

from alsike import _native, _replies
from alsike._frames import chosen_output
from alsike._http import Transport, segment
from alsike._lists import entries
from alsike._remote import RemoteLists, records
from alsike.errors import ServiceError
from alsike.options import Id, Ids, Names, Output, Table

Json: TypeAlias = dict[str, Any]

# Rows in one request, well within the server's limits.
_BATCH_ROWS = 2000
# Training takes an id that starts so for one that the server made, and so never compares it with the ids in files.
_MADE_ID = "live-python-"


class Client(RemoteLists):
    """Asks `alsike serve` for the lists that a `Model` gives, and changes its events, items and storefront.

    A request that fails on the way is sent again, with growing waits, unless that could do something twice. Threads
    may share a client. It follows no redirect and uses no proxy.

    Args:
        url: The server's address, with any path that a gateway puts before its routes.
        key: The API key, or the admin key for audiences, scenarios and experiments.
        timeout: Seconds to wait for each attempt.
        retries: How often to try again.
        output: The library of the frames. The default is the first of pandas, Polars and pyarrow at hand.
        tls: For a certificate that the system does not trust.
    """

    def __init__(
        self,
        url: str = "http://127.0.0.1:8000",
        key: str | None = None,
        *,
        timeout: float = 30.0,
        retries: int = 5,
        output: Output | None = None,
        tls: ssl.SSLContext | None = None,
    ) -> None:
        super().__init__(Transport(url, key, timeout, retries, tls), chosen_output(output))

    def __repr__(self) -> str:
        return f"<alsike.Client of {self._http.url}>"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """End the idle connections. A later call opens another."""
        self._http.close()

    @property
    def manifest(self) -> Json:
        """That of the version in service."""
        return self._http.call("GET", "/model")

    def page(
        self,
        scenarios: Names,
        *,
        user: Id | None = None,
        history: Iterable[Id | Mapping[str, object]] | Table = None,
        items: Ids | None = None,
        text: str | None = None,
        params: Mapping[str, object] | None = None,
    ) -> Table:
        """Fill a page with the rows of saved scenarios, with no item twice. The server records it as shown.

        Gives a frame of `scenario`, `list_id`, `variant`, `item_id`, `rank`, `score` and `source`.
        """
        own = {"user_id": user, "history": entries(history), "item_ids": items, "text": text, "params": params}
        body = _native.request_json({"scenarios": scenarios, **own}, None)
        rows = self._http.call("POST", "/page", body, is_repeatable=False)["rows"]
        return self._table(_replies.of_lists({}, rows, ["scenario", "list_id", "variant"]))

    def token(self, user: Id) -> str:
        """A short-lived token, with which a browser may ask for pages and send events as this user alone."""
        return str(self._http.call("POST", "/tokens", {"user_id": user})["token"])

    def add_events(self, events: Table | Mapping[str, object] | Iterable[Mapping[str, object]]) -> Json:
        """Record what users did. Gives the numbers that were `accepted`, and that were `duplicates` of stored ones.

        `events` is a frame, a dict or dicts, with `user_id`, `item_id` and any of `event`, `value`, `timestamp`, `id`,
        `basket_id`, `revenue` and `list_id`. One with no `id` gets one, so that a retry cannot count it twice.
        """
        prefix = _MADE_ID + secrets.token_hex(12)
        rows = records("events", events)
        for at, row in enumerate(rows):
            if row.get("id") in (None, ""):
                row["id"] = f"{prefix}-{at}"
        return self._in_batches("POST", "events", rows, {"accepted": 0, "duplicates": 0})

    def user(self, user: Id) -> Json:
        """A user's history, with live events."""
        return self._http.call("GET", f"/users/{segment(user)}")

    def merge_user(self, user: Id, *, visitor: Id) -> Json:
        """At login: make a visitor's events this user's, for good."""
        return self._http.call("POST", f"/users/{segment(user)}/merge", {"from": visitor})

    def delete_user(self, user: Id) -> Json:
        """Forget a user's events so far, in every list and every later training."""
        return self._http.call("DELETE", f"/users/{segment(user)}", is_repeatable=False)

    def item(self, item: Id) -> Json:
        """An item's fields."""
        return self._http.call("GET", f"/items/{segment(item)}")

    def put_item(self, item: Id, fields: Mapping[str, object]) -> Json:
        """Add an item, or replace all its fields."""
        return self._http.call("PUT", f"/items/{segment(item)}", fields)

    def update_item(self, item: Id, fields: Mapping[str, object]) -> Json:
        """Change some of an item's fields, such as `{"available": False}`."""
        return self._http.call("PATCH", f"/items/{segment(item)}", fields)

    def update_items(self, items: Table | Iterable[Mapping[str, object]]) -> Json:
        """Change many items: a frame or dicts with `item_id` and the fields to set. A null clears its field."""
        return self._in_batches("PATCH", "items", records("items", items), {"changed": 0, "unknown_items": []})

    def delete_item(self, item: Id) -> Json:
        """Take an item out of every list, until it is put again."""
        return self._http.call("DELETE", f"/items/{segment(item)}")

    def scenarios(self) -> list[Json]:
        """Every scenario, with its `name`."""
        return list(self._http.call("GET", "/scenarios")["scenarios"])

    def scenario(self, name: str) -> Json:
        """A scenario as it was saved."""
        return self._http.call("GET", f"/scenarios/{segment(name)}")

    def put_scenario(self, name: str, scenario: Mapping[str, object] | None = None, /, **keys: object) -> Json:
        """Save a request under a name, as in `put_scenario("deals", list="popular", n=8, filter="price < 20")`."""
        return self._http.call("PUT", f"/scenarios/{segment(name)}", _scenario({**(scenario or {}), **keys}))

    def delete_scenario(self, name: str) -> Json:
        """Delete a scenario that no other scenario or running experiment needs."""
        return self._http.call("DELETE", f"/scenarios/{segment(name)}")

    def scenario_report(self, name: str) -> Json:
        """What a scenario has shown and earned, by day."""
        return self._http.call("GET", f"/scenarios/{segment(name)}/report")

    def experiments(self) -> list[Json]:
        """Every experiment, running or ended."""
        return list(self._http.call("GET", "/experiments")["experiments"])

    def experiment(self, name: str) -> Json:
        """An experiment, with its status."""
        return self._http.call("GET", f"/experiments/{segment(name)}")

    def put_experiment(
        self,
        name: str,
        *,
        scenario: str,
        variants: Sequence[Mapping[str, object]],
        goal: str | None = None,
        description: str | None = None,
    ) -> Json:
        """Start an experiment. A variant has a `name` and overrides the scenario's keys. The first is the control."""
        body = {"scenario": scenario, "variants": map(_scenario, variants), "goal": goal, "description": description}
        return self._http.call("PUT", f"/experiments/{segment(name)}", body)

    def experiment_report(self, name: str) -> Json:
        """Each variant's results, and the `winner` if there is one yet."""
        return self._http.call("GET", f"/experiments/{segment(name)}/report")

    def stop_experiment(self, name: str) -> Json:
        """End an experiment, and keep its report."""
        return self._http.call("POST", f"/experiments/{segment(name)}/stop", {}, is_repeatable=False)

    def promote_experiment(self, name: str, variant: str | None = None) -> Json:
        """End an experiment, and make its winner, or another `variant`, the scenario."""
        path = f"/experiments/{segment(name)}/promote"
        return self._http.call("POST", path, {"variant": variant}, is_repeatable=False)

    def delete_experiment(self, name: str) -> Json:
        """Delete an experiment and its results."""
        return self._http.call("DELETE", f"/experiments/{segment(name)}")

    def _in_batches(self, method: str, name: str, rows: list[Json], total: Json) -> Json:
        """Adds each reply's counts and lists to `total`."""
        for start in range(0, len(rows), _BATCH_ROWS):
            try:
                reply = self._http.call(method, f"/{name}", {name: rows[start : start + _BATCH_ROWS]})
            except ServiceError as error:
                error.unsent = rows[start:]
                if start:
                    error.add_note(f"The first {start} {name} are stored; places in the message count from there.")
                raise
            for key, value in reply.items():
                merged = total[key] + value if key in total else value
                total[key] = list(dict.fromkeys(merged)) if isinstance(merged, list) else merged
        return total


def _scenario(keys: Mapping[str, object]) -> Json:
    return {"num_recommendations" if key == "n" else key: value for key, value in keys.items()}

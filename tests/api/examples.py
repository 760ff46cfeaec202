"""Runs the examples of a server's OpenAPI document, as Swagger UI shows them from the top down."""

import json
from typing import Any
from urllib.error import HTTPError
from urllib.request import Request, urlopen


def send(url: str, method: str, body: object = None, key: str = "") -> tuple[int, bytes]:
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    data = None if body is None else json.dumps(body).encode()
    try:
        with urlopen(Request(url, data, headers, method=method.upper())) as response:
            return response.status, response.read()
    except HTTPError as error:
        return error.code, error.read()


def call(url: str, method: str = "get", body: object = None, key: str = "") -> dict[str, Any]:
    status, reply = send(url, method, body, key)
    assert status == 200, reply
    return json.loads(reply)


def examples(url: str, key: str = "") -> list[tuple[str, str, str | None, list[Any]]]:
    """Each operation's method, path, the path of its example if it has one, and its bodies."""
    document = call(f"{url}/openapi.json", key=key)
    tags = [tag["name"] for tag in document["tags"]]
    operations = [(method, path, it) for path, methods in document["paths"].items() for method, it in methods.items()]
    found = []
    for method, path, operation in sorted(operations, key=lambda it: (tags.index(it[2]["tags"][0]), it[2]["x-order"])):
        ids = {parameter["name"]: parameter.get("example") for parameter in operation.get("parameters", [])}
        content = operation.get("requestBody", {}).get("content", {}).get("application/json")
        bodies = [it["value"] for it in content.get("examples", {}).values()] if content else [None]
        found.append((method, path, path.format_map(ids) if bodies and None not in ids.values() else None, bodies))
    assert len(found) > 30
    return found


def failing_examples(url: str, key: str = "") -> dict[str, int | str]:
    failures: dict[str, int | str] = {}
    for method, path, address, bodies in examples(url, key):
        if address is None:
            failures[f"{method} {path}"] = "no example"
            continue
        for body in bodies:
            if (status := send(url + address, method, body, key)[0]) != 200:
                failures[f"{method} {path}"] = status
    return failures

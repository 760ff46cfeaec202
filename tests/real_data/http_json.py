"""A request that must succeed."""

import json
from typing import Any
from urllib.request import Request, urlopen

from conftest import Server


def call(server: Server, method: str, route: str, body: object) -> dict[str, Any]:
    request = Request(
        server.url + route, json.dumps(body).encode(), {"Content-Type": "application/json"}, method=method
    )
    with urlopen(request) as response:
        return dict(json.load(response))

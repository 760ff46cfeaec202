"""What keys, metrics and request ids cost `/predict`."""

import secrets
from collections.abc import Iterator
from dataclasses import replace

from harness import wrk
from harness.cores import server_core
from harness.lab import Lab
from harness.report import AtLeast, Figure, Row, Unit
from harness.server import serving


def rows(lab: Lab, data: str) -> Iterator[Row]:
    model, ids, key = lab.plain_model(data), lab.user_ids_file(data), secrets.token_hex(16)
    baseline = replace(lab.alsike, binary=lab.baseline_binary or lab.alsike.binary)
    with (
        serving(lab.alsike.serve_command(model), server_core(), {"ALSIKE_API_KEY": key}) as server,
        serving(baseline.serve_command(model), server_core()) as baseline_server,
    ):
        rate, baseline_rate = wrk.rates_in_turns(server.url, baseline_server.url, ids, key)
    extras, without = ("a key", "no key")
    if lab.baseline_binary:
        extras, without = ("a key, metrics and request ids", "a build without them")
    figures = Figure(rate), Figure(baseline_rate, without)
    yield Row(f"`/predict` with {extras}, one core", Unit.REQUESTS_A_SECOND, *figures, AtLeast(0.9))

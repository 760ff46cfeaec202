"""How fast live events are stored, and what holding them costs `/predict`."""

from collections.abc import Iterator

from harness import live_events, wrk
from harness.cores import server_core
from harness.deployment import Deployment
from harness.lab import Lab
from harness.process import MeasurementError
from harness.report import AtLeast, Figure, Row, Unit
from harness.services.postgres import running_postgres

TIMED_EVENTS = 300_000
TIMED_BATCH = 100
TARGET_RATE = 20_000
HELD_EVENTS = 1_000_000
HELD_BATCH = 5000


def event_rows(lab: Lab, data: str) -> Iterator[Row]:
    events, models = lab.datasets.events(data), lab.plain_model(data).root
    count = max(1, round(TIMED_EVENTS * lab.datasets.scale / TIMED_BATCH))
    users, items = events.user_ids.to_pylist(), events.item_ids.to_pylist()
    batches = live_events.random_batches(users, items, count, TIMED_BATCH, lab.datasets.rng())

    def row(store: str, state: str) -> Row:
        with Deployment(lab.alsike.binary, models, state).serve() as server:
            rate = Figure(live_events.post(server, batches), f"{count * TIMED_BATCH:,} events")
        measure = f"Durable events in batches of {TIMED_BATCH}, {store}"
        return Row(measure, Unit.EVENTS_A_SECOND, rate, Figure(TARGET_RATE, "goal"), AtLeast(1))

    yield row("SQLite", str(lab.new_path("state.db")))
    with running_postgres() as postgres:
        yield row("PostgreSQL", postgres.new_database())


def predict_rows(lab: Lab, data: str) -> Iterator[Row]:
    events, ids = lab.datasets.events(data), lab.user_ids_file(data)
    count = max(1, round(HELD_EVENTS * lab.datasets.scale / HELD_BATCH))
    users, items = events.user_ids.to_pylist()[::2], events.item_ids.to_pylist()
    batches = live_events.random_batches(users, items, count, HELD_BATCH, lab.datasets.rng())
    models = lab.plain_model(data).root
    busy, quiet = (Deployment(lab.alsike.binary, models, lab.new_path("state.db")) for _ in range(2))

    with busy.serve(cores=server_core()) as server, quiet.serve(cores=server_core()) as quiet_server:
        live_events.post(server, batches)
        if not (held_bytes := server.metric("alsike_live_bytes")):
            raise MeasurementError("the server holds no live events")
        rate, quiet_rate = wrk.rates_in_turns(server.url, quiet_server.url, ids)
    figures = Figure(rate, f"{held_bytes / 1e6:,.0f} MB held"), Figure(quiet_rate, "with none")
    measure = f"`/predict` with {count * HELD_BATCH:,} live events, one core"
    yield Row(measure, Unit.REQUESTS_A_SECOND, *figures, AtLeast(0.6))

"""An export, loaded into pgvector, ranks as the server does."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import quote

import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pytest

from harness import synthetic
from harness.deployment import Deployment
from harness.factors import features_column
from harness.server import Server
from harness.services.postgres import Postgres, programs_with_pgvector, running_postgres
from harness.settings import RESULTS

SHAPE = synthetic.Shape(users=2000, items=2000, events=60_000)
ASKED = 100
AWKWARD_IDS = ("back\\slash", "\\.", "\\n", 'it\'s "quoted"', "naïve 茶 🙂", "a\tb", ":name; --", "007")
SCAN = "SET enable_indexscan = off"
INDEX = "SET enable_seqscan = off; SET hnsw.ef_search = 200"

Ranking = list[tuple[str, float]]


@dataclass(frozen=True)
class Database:
    postgres: Postgres
    url: str
    script: Path

    def load(self, deployment: Deployment, what: str = "users,items") -> None:
        deployment.run("export", "pgvector", "--what", what, "--out", self.script)
        self.postgres.run_script(self.url, self.script)

    def sql(self, statements: str) -> str:
        return self.postgres.sql(self.url, statements).replace("SET\n", "")

    def ids(self, table: str) -> set[str]:
        return set(json.loads(self.sql(f"SELECT json_agg(id::text) FROM {table}")))

    def rankings(self, plan: str, askers: str, table: str, distance: str) -> dict[str, Ranking]:
        """The nearest rows of `table` to each of the first `askers`, where `distance` is between `it` and `asker`."""
        query = f"""
            SELECT json_object_agg(asker.id, (
                SELECT json_agg(json_build_array(id::text, distance) ORDER BY distance)
                FROM (SELECT id, {distance} AS distance FROM {table} it ORDER BY 2 LIMIT {RESULTS}) nearest
            ))
            FROM (SELECT * FROM {askers} ORDER BY length(id::text) DESC, id LIMIT {ASKED}) asker"""
        assert (f"Index Scan using {table}_" in self.sql(f"{plan}; EXPLAIN {query}")) == (plan == INDEX)
        rankings = json.loads(self.sql(f"{plan}; {query}"))
        assert len(rankings) == ASKED
        return dict(rankings)


@pytest.fixture(scope="module")
def vectors(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Database]:
    with running_postgres(programs_with_pgvector()) as postgres:
        yield Database(postgres, postgres.new_database(), tmp_path_factory.mktemp("export") / "vectors.sql")


def write_ratings(folder: Path, has_awkward_ids: bool) -> Path:
    table = synthetic.rated_events(SHAPE, np.random.default_rng(1)).to_pandas()
    if has_awkward_ids:
        for name in ("user_id", "item_id"):
            commonest = dict(zip(table[name].value_counts().index, AWKWARD_IDS, strict=False))
            table[name] = [commonest.get(number, str(number)) for number in table[name]]
    table.to_parquet(folder / "ratings.parquet", index=False)
    return folder / "ratings.parquet"


def assert_same(server: Server, route: str, request: dict[str, object], ranking: Ranking) -> None:
    listed = server.ask(route, request).recommendations
    assert [str(item["item_id"]) for item in listed] == [item for item, _ in ranking], request
    assert [item["score"] for item in listed] == pytest.approx([score for _, score in ranking], abs=1e-4)


@pytest.mark.parametrize(("flags", "has_awkward_ids"), [((), True), (("--explicit",), False)])
def test_factors_give_the_lists_of_a_plain_model(
    on_disk: Deployment, vectors: Database, tmp_path: Path, flags: tuple[str, ...], has_awkward_ids: bool
) -> None:
    on_disk.run("train", write_ratings(tmp_path, has_awkward_ids), "--plain", "--factors", 32, *flags)
    vectors.load(on_disk)
    if has_awkward_ids:
        assert vectors.ids("alsike_user_factors") & vectors.ids("alsike_item_factors") >= set(AWKWARD_IDS)
    with on_disk.serve() as server:
        for plan in (SCAN, INDEX):
            distance = "it.features <#> asker.features"
            for user, nearest in vectors.rankings(plan, "alsike_user_factors", "alsike_item_factors", distance).items():
                ranking = [(item, -negated) for item, negated in nearest]
                assert_same(server, "/predict", {"user_id": user, "include_seen": True}, ranking)


def test_embeddings_give_the_results_of_a_search(on_disk: Deployment, vectors: Database, tmp_path: Path) -> None:
    rng, catalog = np.random.default_rng(1), tmp_path / "catalog.parquet"
    # Of many lengths, so that an inner product would rank them otherwise.
    embeddings = (rng.normal(size=(SHAPE.items, 24)) * rng.lognormal(size=(SHAPE.items, 1))).astype(np.float32)
    columns = {"item_id": np.arange(SHAPE.items), "embedding": features_column(embeddings)}
    pyarrow.parquet.write_table(pa.table(columns), catalog)
    on_disk.train(write_ratings(tmp_path, has_awkward_ids=False), "--catalog", catalog)
    vectors.load(on_disk, "embeddings")
    with on_disk.serve() as server:
        for plan in (SCAN, INDEX):
            distance = "it.embedding <=> asker.embedding"
            for asker, nearest in vectors.rankings(plan, "alsike_embeddings", "alsike_embeddings", distance).items():
                ranking = [(item, 1 - distance) for item, distance in nearest]
                assert_same(server, "/search", {"vector": embeddings[int(asker)].tolist()}, ranking)


def test_a_second_load_drops_hidden_items_and_deleted_users(
    on_disk: Deployment, vectors: Database, tmp_path: Path
) -> None:
    tables, gone = ("alsike_user_factors", "alsike_item_factors"), AWKWARD_IDS[0]
    on_disk.train(write_ratings(tmp_path, has_awkward_ids=True), "--factors", 8)
    vectors.load(on_disk)
    before = [vectors.ids(table) for table in tables]
    with on_disk.serve() as server:
        server.client.call("PATCH", f"/items/{quote(gone)}", {"available": False}).json()
        server.client.call("DELETE", f"/users/{quote(gone)}").json()
    vectors.load(on_disk)
    assert [ids ^ vectors.ids(table) for ids, table in zip(before, tables, strict=True)] == [{gone}, {gone}]


def test_a_second_load_keeps_grants_and_views_also_at_another_width(
    on_disk: Deployment, vectors: Database, events: Path
) -> None:
    vectors = replace(vectors, url=vectors.postgres.new_database())
    on_disk.train(events, "--factors", 4)
    vectors.load(on_disk)
    vectors.sql("""
        CREATE ROLE app;
        CREATE VIEW widths AS SELECT id::text, vector_dims(features) AS width FROM alsike_item_factors;
        CREATE VIEW everything AS SELECT * FROM alsike_item_factors;
        GRANT SELECT ON alsike_item_factors, widths, everything TO app;
        CREATE ROLE clerk;
        GRANT SELECT (id) ON everything TO clerk;
        ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO clerk""")
    for width in (4, 8):
        on_disk.train(events, "--factors", width)
        vectors.load(on_disk)
        query = "SELECT DISTINCT width FROM widths, alsike_item_factors, everything"
        assert vectors.sql(f"SET ROLE app; {query}").split() == [str(width)]
        may_read = "has_column_privilege('clerk', 'everything', name, 'SELECT')"
        assert vectors.sql(f"SELECT name FROM unnest(ARRAY['id', 'features']) name WHERE {may_read}").split() == ["id"]

"""With a key, every example of the OpenAPI document works, and none changes real data."""

import os
from pathlib import Path

import pytest
from conftest import Run, Serve
from examples import call, examples, failing_examples, send

ADMIN_KEY = "admin-key-for-the-examples"
API_KEY = "api-key-for-the-examples"
KEYS = {"ALSIKE_API_KEY": API_KEY, "ALSIKE_ADMIN_KEY": ADMIN_KEY}


def write_shop(folder: Path) -> list[Path | str]:
    """It has picture files, embeddings with no encoder, and real ids where the examples would look for a spare one."""
    (folder / "events.csv").write_text("user_id,item_id\n1,7\n1,8\n2,8\n2,987654322\n987654321,7\n")
    rows = (f'{item},hat.png,"[{at}, 0.5]"\n' for at, item in enumerate((7, 8, 987654322)))
    (folder / "items.csv").write_text("item_id,image,embedding\n" + "".join(rows))
    (folder / "hat.png").write_bytes(b"\x89PNG\r\n\x1a\n")
    return [folder / "events.csv", "--catalog", folder / "items.csv"]


def real_data(url: str) -> list[object]:
    everything = {"num_recommendations": 10_000, "fields": ["*"], "include_seen": True}
    asked = [("predict", {"user_id": 1}), ("popular", {}), ("popular", {"kind": "trending"})]
    lists = [call(f"{url}/{path}", "post", everything | body, ADMIN_KEY)["recommendations"] for path, body in asked]
    return [*lists, *(call(f"{url}/{path}", key=ADMIN_KEY) for path in ("users", "users/1"))]


@pytest.mark.parametrize("data", ["shop", "films"])
def test_every_example_works_and_changes_nothing_real(run: Run, serve: Serve, tmp_path: Path, data: str) -> None:
    films = Path(os.environ["ALSIKE_TEST_DATA"]) / "ml-latest-small"
    inputs = write_shop(tmp_path) if data == "shop" else [films / "ratings.csv", "--catalog", films / "movies.csv"]
    training = ["train", *inputs, "--plain", "--factors", 4, "--models", tmp_path / "models"]
    lacking = {} if data == "shop" else {"post /search": "no example", "get /items/{id}/image": "no example"}
    run(*training)
    with serve(tmp_path / "models", env=KEYS) as server:
        before = real_data(server.url)
        assert [failing_examples(server.url, ADMIN_KEY) for _ in range(2)] == [lacking, lacking]
        with_api_key = failing_examples(server.url, API_KEY)
        # The scenario that it names takes the admin key to save.
        assert with_api_key.pop("post /page") == 422
        assert set(with_api_key.values()) == {403, "no example"}
        assert "post /predict" not in with_api_key
        # Someone may well try the examples that write, and none of those that delete.
        for method, _, address, bodies in examples(server.url, ADMIN_KEY):
            if address and method != "delete":
                assert {send(server.url + address, method, body, ADMIN_KEY)[0] for body in bodies} == {200}
        assert real_data(server.url) == before
    run(*training)
    with serve(tmp_path / "models", env=KEYS) as server:
        assert real_data(server.url) == before

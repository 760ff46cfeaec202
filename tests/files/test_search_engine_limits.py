"""What Elasticsearch would refuse row by row is refused before it is exported."""

import pytest

from .folder import EVENTS, ITEMS, Folder


@pytest.mark.parametrize("target", ["elasticsearch", "opensearch"])
def test_an_id_may_have_512_bytes(folder: Folder, target: str) -> None:
    folder.train(folder.write("events.csv", f"{EVENTS}a,{'é' * 256}\n{'é' * 257},1\n"))
    assert "514 bytes" in folder.refusal("export", target, "--out", "out")
    assert {path.name for path in folder.path.iterdir()} == {"events.csv", "models"}
    folder.run("export", target, "--what", "items", "--out", "out")


def test_only_opensearch_takes_over_4096_dimensions(folder: Folder) -> None:
    def export(width: int) -> tuple[str, ...]:
        catalog = folder.parquet("catalog.parquet", {"item_id": ITEMS, "embedding": [[1.0] * width] * 3})
        folder.train("events.csv", "--catalog", catalog)
        return "export", "--what", "embeddings", "--out", "out"

    folder.run(*export(4096), "elasticsearch")
    too_wide = export(4097)
    assert "4097 dimensions" in folder.refusal(*too_wide, "elasticsearch")
    folder.run(*too_wide, "opensearch")

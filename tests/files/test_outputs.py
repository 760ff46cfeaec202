"""An output replaces an earlier one of its kind, and never an input or a file of events."""

import pytest

from .folder import EVENTS, QUICK_FIT, Folder

TITLES = "item_id,title\n1,mug\n"


@pytest.fixture(autouse=True)
def logs(folder: Folder) -> None:
    folder.write("days/1.csv", EVENTS)
    folder.write("days/2.csv", EVENTS)
    folder.write("events.jsonl", '{"user_id": "a", "item_id": 1}\n')
    folder.parquet("events.parquet", {"user_id": ["a"], "item_id": [1]})
    folder.write("items.csv", TITLES)


def assert_refused(folder: Folder, *words: str) -> None:
    before = folder.contents()
    assert "another file" in folder.refusal(*words)
    assert [path for path, content in before.items() if path.read_bytes() != content] == []


def test_evaluate(folder: Folder) -> None:
    evaluate = ("evaluate", *QUICK_FIT)
    # What a shell makes of `--html days/*.csv`.
    assert_refused(folder, *evaluate, "--html", "days/1.csv", "days/2.csv")
    assert_refused(folder, *evaluate, "days", "--html", "days/report.html")
    assert_refused(folder, *evaluate, "days", "--catalog", "items.csv", "--html", "./items.csv")
    for _ in range(2):
        folder.run(*evaluate, "days", "--html", "report.html")


@pytest.mark.parametrize("ending", ["csv", "jsonl", "parquet"])
def test_recommend(folder: Folder, ending: str) -> None:
    folder.train("events.csv", "--catalog", "items.csv")
    out = f"lists.{ending}"
    assert_refused(folder, "recommend", "--all", "--out", f"events.{ending}")
    nothing = ("--all", "--filter", "title = 'none'")
    for subject in (nothing, ("--similar", "1"), ("--history", "1"), ("--all", "--explain", "--fields", "*")):
        for _ in range(2):
            folder.run("recommend", *subject, "--out", out)
    (folder.path / f"link.{ending}").hardlink_to(folder.path / out)
    assert_refused(folder, "recommend", "--users", f"link.{ending}", "--out", out)


@pytest.mark.parametrize(("target", "ending"), [("jsonl", "jsonl"), ("parquet", "parquet"), ("pgvector", "sql")])
def test_export(folder: Folder, target: str, ending: str) -> None:
    folder.train("events.csv")
    folder.write("events.sql", "INSERT INTO events VALUES ('a', 1);\n")
    assert_refused(folder, "export", target, "--out", f"events.{ending}")
    for _ in range(2):
        folder.run("export", target, "--out", f"vectors.{ending}")


@pytest.mark.parametrize("ending", ["csv", "jsonl", "parquet"])
def test_enrich(folder: Folder, enrich: tuple[str, ...], ending: str) -> None:
    assert_refused(folder, *enrich, "items.csv", "--out", f"events.{ending}")
    assert_refused(folder, *enrich, "items.csv", "--out", "out.csv", "--failed", f"events.{ending}")
    folder.write("parts/1.csv", TITLES)
    assert_refused(folder, *enrich, "parts", "--out", f"parts/out.{ending}")
    for _ in range(2):
        folder.run(*enrich, "items.csv", "--out", f"out.{ending}")

"""What comes out is the table that went in, in any format, and trains as that would."""

import csv
import datetime
import decimal
import gzip
import json
import random
from typing import Any

import pyarrow as pa
import pyarrow.parquet
import pytest
from conftest import Run

from harness.services.provider import Provider

from .job import Job, assert_close, remote, unit

EXPORT = (
    "\ufeffStock list;;;;;;\r\n;;;;;;\r\nItem ID;Title;Price;Code;Added;Tags;Sale\r\n"
    '007;"=red; mug ";2,50;0012;2026-03-04;a|b;yes\r\n'
    "1.10;- blue cup;1.234;0034;2026-03-05;b;no\r\n"
    '1.1;"two\nlines";NULL;56;;;yes\r\n'
    "8;;-3;;2026-03-06;c;no\r\n"
)


@pytest.fixture(autouse=True)
def embed_titles(job: Job, provider: Provider) -> None:
    job.columns(remote(provider, text="title"))


def catalogue(job: Job, run: Run, name: str) -> list[dict[str, Any]]:
    events = job.write("events.csv", "user_id,item_id\na,007\na,1.10\nb,1.1\nb,8\nc,007\n")
    models = job.folder / f"models-{name}"
    run("train", events, "--catalog", job.folder / name, "--plain", "--models", models)
    table = pyarrow.parquet.read_table(next(models.glob("*/catalog.parquet")))
    return table.select(["Title", "Price", "Code", "Added", "Tags", "Sale"]).to_pylist()


def test_a_spreadsheets_export_trains_the_same_through_any_formats(job: Job, provider: Provider, run: Run) -> None:
    job.write("items.csv", EXPORT)
    due = catalogue(job, run, "items.csv")
    assert {row["Price"] for row in due} == {2.5, 1234, None, -3}
    for first in ("csv", "jsonl", "parquet"):
        job.table = "items.csv"
        job.columns(remote(provider, text="title"))
        job.finish(out=f"once.{first}")
        job.table = f"once.{first}"
        job.columns({**remote(provider, prompt="{title}"), "name": "shout"})
        for second in ("csv", "jsonl", "parquet"):
            job.finish(out=f"{first}-twice.{second}")
            assert catalogue(job, run, f"{first}-twice.{second}") == due, (first, second)
        rows = job.rows()
        assert [row["Item ID"] for row in rows] == ["007", "1.10", "1.1", "8"] and rows[0]["Title"] == "=red; mug "
        assert_close(rows[0]["made"], unit("=red; mug"))
        assert set(job.record()) == {"made", "shout"}
        assert job.record() == json.loads((job.folder / f"{first}-twice.csv.columns.json").read_text())


def test_csv_cells_stay_as_written_except_that_no_text_is_a_formula(job: Job, provider: Provider) -> None:
    rng = random.Random(1)
    pieces = ["a", " ", ",", '"', "\n", "=", "-", "'", "0", "7", ".", "é", ";"]
    guards = {"=a": "'=a", "'=a": "'=a", "-1+1": "'-1+1", "+46 70": "'+46 70", " @a": "' @a", "-2.5": "-2.5", "a": "a"}
    texts = [*guards, *("".join(rng.choices(pieces, k=rng.randrange(6))) for _ in range(300))]
    job.items(title=texts, price=["-2.50"] * len(texts))
    job.columns(remote(provider, prompt="{title}"))
    job.finish(out="out.csv")
    with (job.folder / "out.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["title"] for row in rows[: len(guards)]] == list(guards.values())
    for row, text in zip(rows, texts, strict=True):
        assert row["title"] in (text, f"'{text}") and not row["title"].lstrip().startswith("=")
        assert row["price"] == "-2.50"
    assert rows[0]["made"] == "'=A" and not any(row["made"].startswith("=") for row in rows)


def test_parquet_columns_keep_their_types(job: Job) -> None:
    noon = datetime.datetime(2026, 3, 4, 12, tzinfo=datetime.UTC)
    columns = {
        "item_id": pa.array([2**64 - 1, 2], pa.uint64()),
        "title": pa.array(["=mug", None], pa.large_string()),
        "price": [decimal.Decimal("2.50"), None],
        "kind": pa.array(["a", "a"]).dictionary_encode(),
        "at": pa.array([noon, None], pa.timestamp("us", "Europe/Oslo")),
        "sizes": [["S", "a|b"], []],
        "box": [{"depth": 1.5}, None],
        "blob": [b"\xff", None],
        "nothing": [None, None],
    }
    job.table = "items.parquet"
    pyarrow.parquet.write_table(pa.table(columns), job.folder / job.table)
    for out in ("out.parquet", "out.jsonl", "out.csv"):
        job.finish(out=out)
    found = pyarrow.parquet.read_table(job.folder / "out.parquet")
    assert found.drop(["made"]).equals(pyarrow.parquet.read_table(job.folder / job.table))
    assert found["made"].type.value_type == pa.float32()
    first = json.loads((job.folder / "out.jsonl").read_text().splitlines()[0])
    assert (first["item_id"], first["at"], first["box"]) == (2**64 - 1, "2026-03-04T12:00:00Z", {"depth": 1.5})
    row = next(csv.DictReader((job.folder / "out.csv").read_text().splitlines()))
    assert (row["title"], json.loads(row["sizes"])) == ("'=mug", ["S", "a|b"])
    assert_close(json.loads(row["made"]), unit("=mug"))


def test_json_values_stay_as_they_are(job: Job) -> None:
    lines = [
        {"id": 2**60, "title": ["red", "mug"], "mixed": "7", "box": {"a": [1, None]}, "price": 2},
        {"id": 2, "title": ["cup"], "mixed": 7, "box": None, "price": 2.5},
    ]
    job.table = "-"
    for out in ("out.jsonl", "out.parquet"):
        job.finish(out=out, stdin="\n".join(map(json.dumps, lines)))
    rows = [json.loads(line) for line in (job.folder / "out.jsonl").read_text().splitlines()]
    assert_close((row.pop("made") for row in rows), [unit("red, mug"), unit("cup")])
    assert rows == lines
    first = pyarrow.parquet.read_table(job.folder / "out.parquet").to_pylist()[0]
    assert (first["id"], first["title"], json.loads(first["box"])) == (2**60, ["red", "mug"], lines[0]["box"])


def test_a_folder_is_one_table_and_a_late_cell_decides_a_type(job: Job) -> None:
    job.write("parts/day=1/a.csv.gz", gzip.compress(b"title,size\n" + b"a rather plain mug,1\n" * 60_000 + b"cup,XL\n"))
    job.write("parts/day=2/b.jsonl", '{"price": 2.5, "title": "jug"}\n')
    job.write("parts/day=2/b.jsonl.columns.json", "{}")
    job.table = "parts"
    rows = job.rows()
    assert_close([rows[0].pop("made"), rows[-1].pop("made")], [unit("a rather plain mug"), unit("jug")])
    assert rows[0] == {"title": "a rather plain mug", "size": "1", "day": 1, "price": None}
    assert (len(rows), rows[-1]) == (60_002, {"title": "jug", "size": None, "day": 2, "price": 2.5})


def test_a_table_with_no_rows_still_gets_the_column(job: Job) -> None:
    job.table = "items.parquet"
    pyarrow.parquet.write_table(
        pa.table({"title": pa.array([], pa.string()), "n": pa.array([], pa.int8())}), job.folder / job.table
    )
    assert job.rows() == []
    assert pyarrow.parquet.read_schema(job.folder / "out.parquet").types[:2] == [pa.string(), pa.int8()]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("item_id,name\n1,mug\n", "has no column title (found: item_id, name)"),
        ("title,made\nmug,1\n", "already has a column made"),
        ("title,a,a\nmug,1,2\n", "two columns called a"),
        ("item_id,title\n" + "1,mug\n" * 5000 + '2,"cup\n', "line 5002"),
        ("", "is empty"),
    ],
    ids=["missing", "taken", "twice", "unclosed", "empty"],
)
def test_a_bad_table_is_refused_before_any_request(job: Job, provider: Provider, content: str, words: str) -> None:
    job.write("items.csv", content)
    assert words in job.fails() and provider.requests == []


def test_the_input_is_never_overwritten(job: Job) -> None:
    before = job.write("items.csv", EXPORT).read_bytes()
    assert "is being read" in job.finish("--limit", 1, out="./items.csv", status=1)
    assert "is being read" in job.fails("--failed", "items.csv")
    assert (job.folder / "items.csv").read_bytes() == before

    job.write("items.csv.columns.json", "{}")
    assert "is being read" in job.fails("--failed", "items.csv.columns.json")
    (job.folder / "here").symlink_to(".")
    assert "same file" in job.fails("--failed", "here/out.parquet")
    assert "same file" in job.finish("--failed", "out.csv.columns.json", out="out.csv", status=1)
    (job.folder / "columns.toml").rename(job.folder / "config.jsonl")
    (job.folder / "columns.toml").symlink_to("config.jsonl")
    assert "is being read" in job.fails("--failed", "config.jsonl")

    job.table = job.write("a.csv.columns.json", '{"title": "mug"}\n').name
    assert "is being read" in job.finish(out="a.csv", status=1)
    job.table = job.write("parts/a.csv", EXPORT).parent.name
    job.write("parts/_notes.csv", "kept")
    assert "is being read" in job.fails("--failed", "parts/_notes.csv")

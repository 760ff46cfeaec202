"""The examples of docs/python.md, one after another, as a reader would run them."""

import re
from pathlib import Path

import alsike

PAGE = Path(__file__).resolve().parents[2] / "docs/python.md"


def test_every_example_runs(serve, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    first, *later = re.findall(r"^```python\n(.*?)^```", PAGE.read_text(), re.DOTALL | re.MULTILINE)
    names = {}
    exec(first, names)
    with serve(tmp_path / "models") as server:
        for example in later:
            exec(example.replace("http://127.0.0.1:8000", server.url), names)
    assert len(later) >= 4
    assert isinstance(names["client"], alsike.Client)

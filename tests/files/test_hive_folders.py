"""Folders whose names are columns."""

import pytest

from .folder import EVENTS, Folder


def test_names_and_values_are_unescaped(folder: Folder) -> None:
    folder.write("log/shop%20name=caf%C3%A9%2Fbar/timestamp=2026-03-04 10%3A00%3A00/part-0.csv", EVENTS)
    folder.write("log/shop%20name=a+b/timestamp=2026-03-05 10%3A00%3A00/part-0.csv", EVENTS)
    for shop, time in (("café/bar", "2026-03-04T10:00:00Z"), ("a+b", "2026-03-05T10:00:00Z")):
        data = folder.train("log", "--where", f"\"shop name\" = '{shop}'")["data"]
        assert (data["events"], data["first_time"], data["last_time"]) == (6, time, time)


@pytest.mark.parametrize("name", ["_dt", "license_type", "readme_seen"])
def test_a_partition_is_data_whatever_its_name(folder: Folder, name: str) -> None:
    for part in (f"{name}=a/part-0.csv", f"{name}=b/part-0.csv", f"_temporary/{name}=a/part-0.csv", "LICENSE"):
        folder.write(f"log/{part}", EVENTS)
    data = folder.train("log", "--where", f"{name} = 'a'")["data"]
    assert (data["files"], data["events"]) == (2, 6)

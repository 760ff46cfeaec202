"""JSON Lines whose writer had no null."""

import json

import pytest

from .folder import ITEMS, Folder


@pytest.mark.parametrize("blank", ["", "n/a"])
def test_a_word_for_no_value_leaves_numbers_numbers(folder: Folder, blank: str) -> None:
    rows = zip(ITEMS, (2.5, blank, 3), ("1", blank, "2"), strict=True)
    lines = (json.dumps({"item_id": item, "price": price, "aisle": aisle}) for item, price, aisle in rows)
    folder.train("events.csv", "--catalog", folder.write("catalog.jsonl", "\n".join(lines)))
    items = folder.items()
    assert [item["price"] for item in items] == [2.5, None, 3]
    assert items[0]["aisle"] == "1"

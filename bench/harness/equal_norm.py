"""The worst case for pruning: a model whose vectors are random and all of one length."""

import json
import zlib

import numpy as np
import pyarrow.parquet

from harness.alsike import Model
from harness.factors import ITEM_FILE, USER_FILE, features_column, write_factor_table
from harness.settings import FACTORS


def replace_with_unit_vectors(model: Model, rng: np.random.Generator) -> None:
    manifest = model.manifest()
    for name in (USER_FILE, ITEM_FILE):
        path = model.version / name
        table = pyarrow.parquet.read_table(path)
        vectors = rng.standard_normal((table.num_rows, FACTORS), dtype=np.float32)
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        field = table.schema.field("features")
        features = features_column(vectors).cast(field.type)
        write_factor_table(path, table.set_column(table.schema.get_field_index(field.name), field, features))
        content = path.read_bytes()
        manifest["files"][name] |= {"bytes": len(content), "crc32": zlib.crc32(content)}
    model.manifest_path.write_text(json.dumps(manifest, indent=2))

"""One PostgreSQL and one S3 server for the session; a database or a prefix for each test."""

import secrets
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow.parquet
import pytest

from harness import synthetic
from harness.deployment import Deployment
from harness.services.bucket import Bucket
from harness.services.postgres import Postgres, running_postgres
from harness.services.s3 import running_s3

from . import shop


@pytest.fixture(scope="session")
def postgres() -> Iterator[Postgres]:
    with running_postgres() as postgres:
        yield postgres


@pytest.fixture(scope="session")
def bucket() -> Iterator[Bucket]:
    with running_s3() as bucket:
        yield bucket


@pytest.fixture
def events(tmp_path: Path) -> Path:
    path = tmp_path / "events.csv"
    path.write_text(shop.events_csv())
    return path


@pytest.fixture(scope="session")
def many_events(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """Enough that writing or loading a version takes a while."""
    path = tmp_path_factory.mktemp("data") / "events.parquet"
    pyarrow.parquet.write_table(synthetic.rated_events(synthetic.SMALL_SHAPE, np.random.default_rng(1)), path)
    return path


@pytest.fixture
def database(postgres: Postgres) -> str:
    return postgres.new_database()


@pytest.fixture
def on_disk(binary: Path, tmp_path: Path) -> Deployment:
    return Deployment(binary, tmp_path / "models")


@pytest.fixture
def on_postgres(binary: Path, tmp_path: Path, database: str) -> Deployment:
    return Deployment(binary, tmp_path / "shared-models", database)


@pytest.fixture
def prefix() -> str:
    return secrets.token_hex(4)


@pytest.fixture
def on_s3(binary: Path, bucket: Bucket, prefix: str) -> Deployment:
    return Deployment(binary, bucket.url(f"{prefix}/models"), variables=bucket.variables)

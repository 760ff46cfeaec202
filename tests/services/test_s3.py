"""Events, catalogues and model directories in object storage."""

from dataclasses import replace
from http import HTTPStatus
from pathlib import Path

from harness.daemon import eventually
from harness.deployment import QUICK_FIT, Deployment
from harness.services.bucket import Bucket

from . import shop
from .mock_bucket import mock_bucket

RELOAD_SECONDS = 5
PART_BYTES = 32 << 20


def test_events_and_a_catalogue_read_as_local_files_do(
    on_s3: Deployment, on_disk: Deployment, bucket: Bucket, prefix: str, events: Path
) -> None:
    catalog = bucket.put(f"{prefix}/catalog.csv", shop.catalog_csv().encode())
    on_s3.train(bucket.put(f"{prefix}/events.csv", events.read_bytes()), "--catalog", catalog)
    on_disk.train(events)
    assert shop.all_lists(on_s3) == shop.all_lists(on_disk)
    with on_s3.serve() as server:
        assert sorted(shop.listed(server, 0, filter="price < 3", include_seen=True)) == [0, 1, 2]


def test_a_parquet_object_is_read(
    on_s3: Deployment, on_disk: Deployment, bucket: Bucket, prefix: str, many_events: Path
) -> None:
    on_s3.train(bucket.put(f"{prefix}/events.parquet", many_events.read_bytes()))
    on_disk.train(many_events)
    assert on_s3.run("recommend", "--user", 7) == on_disk.run("recommend", "--user", 7)


def test_a_partitioned_folder_is_read_whole_with_its_columns(
    on_s3: Deployment, on_disk: Deployment, bucket: Bucket, prefix: str, events: Path
) -> None:
    parts = {
        "events/shop=north/part-0.csv": shop.USERS[:20],
        "events/shop=north/part-1.csv": shop.USERS[20:],
        "events/shop=south/part-0.csv": range(100, 110),
        "events-old/shop=north/part-0.csv": range(200, 210),
    }
    for name, users in parts.items():
        bucket.put(f"{prefix}/{name}", shop.events_csv(users).encode())
    bucket.put(f"{prefix}/events/_SUCCESS", b"")
    on_s3.train(bucket.url(f"{prefix}/events"), "--where", "shop = 'north'")
    on_disk.train(events)
    assert shop.all_lists(on_s3) == shop.all_lists(on_disk)


def test_the_empty_objects_that_mark_folders_are_passed_over(on_disk: Deployment, events: Path) -> None:
    objects = {"log/": b"", "log/day=1/": b"", "log/day=1/part-0.csv": events.read_bytes(), "log/day=2/": b""}
    on_disk.train(events)
    due = shop.all_lists(on_disk)
    with mock_bucket(objects) as bucket:
        replace(on_disk, variables=bucket.variables).train(bucket.url("log/"))
    assert shop.all_lists(on_disk) == due


def test_a_download_is_resumed_however_often_it_is_cut(on_disk: Deployment, events: Path) -> None:
    content = events.read_bytes()
    on_disk.train(events)
    due = shop.all_lists(on_disk)
    with mock_bucket({"events.csv": content}, cut_after=len(content) // 7) as bucket:
        replace(on_disk, variables=bucket.variables).train(bucket.url("events.csv"))
    assert shop.all_lists(on_disk) == due


def test_the_endpoint_for_s3_alone_may_be_http(on_s3: Deployment, bucket: Bucket, prefix: str, events: Path) -> None:
    variables = bucket.variables
    variables["AWS_ENDPOINT_URL_S3"] = variables.pop("AWS_ENDPOINT")
    version = replace(on_s3, variables=variables).train(bucket.put(f"{prefix}/events.csv", events.read_bytes()))
    assert on_s3.versions() == {version: True}


def test_versions_are_reloaded_rolled_back_and_pruned(
    on_s3: Deployment, bucket: Bucket, prefix: str, events: Path
) -> None:
    first, second = on_s3.train(events), on_s3.train(events)
    with on_s3.serve() as server:
        assert server.version() == second
        third = on_s3.train(events)
        assert eventually(lambda: server.version() == third, RELOAD_SECONDS)
        assert list(on_s3.versions().items()) == [(third, True), (second, False), (first, False)]

        on_s3.run("models", "rollback")
        assert eventually(lambda: server.version() == second, RELOAD_SECONDS)

    assert on_s3.run("models", "prune", "--keep", 1).split() == [first]
    assert on_s3.versions() == {third: False, second: True}
    assert {key.split("/")[2] for key in bucket.sizes(f"{prefix}/models/")} == {"CURRENT", second, third}


def test_a_truncated_version_is_refused(on_s3: Deployment, bucket: Bucket, prefix: str, events: Path) -> None:
    broken, whole = on_s3.train(events), on_s3.train(events)
    factors = f"{prefix}/models/{broken}/item_factors.parquet"
    bucket.put(factors, bucket.get(factors)[:-100])
    assert on_s3.attempt("models", "use", broken).returncode != 0
    with on_s3.serve() as server:
        bucket.put(f"{prefix}/models/CURRENT", broken.encode())
        assert eventually(lambda: server.metric("alsike_failed_reloads_total") > 0, RELOAD_SECONDS)
        assert server.version() == whole
        assert shop.listed(server, 0)


def test_a_large_file_is_uploaded_in_parts(on_s3: Deployment, bucket: Bucket, prefix: str, many_events: Path) -> None:
    on_s3.train(many_events, "--factors", 512)
    assert max(bucket.sizes(f"{prefix}/models/").values()) > PART_BYTES
    assert on_s3.run("recommend", "--user", 0)


def test_writes_need_a_state(on_s3: Deployment, database: str, events: Path) -> None:
    on_s3.train(events)
    with on_s3.serve() as server:
        refusal = shop.post_event(server, "new", 3)
        assert refusal.status == HTTPStatus.SERVICE_UNAVAILABLE
        assert "--state" in refusal.text
    with replace(on_s3, state=database).serve() as server:
        shop.post_event(server, "new", 3).json()
        assert shop.history(server, "new") == {3: 1}


def test_errors_name_the_url_and_not_the_key(on_s3: Deployment, bucket: Bucket, prefix: str, events: Path) -> None:
    missing = bucket.url(f"{prefix}/missing.csv")
    wrong_key = replace(on_s3, variables=replace(bucket, secret_key=f"{bucket.secret_key}x").variables)
    for deployment, source, url in ((on_s3, missing, missing), (wrong_key, events, on_s3.models)):
        result = deployment.attempt("train", source, *QUICK_FIT)
        assert result.returncode != 0
        assert str(url) in result.stderr
        assert bucket.secret_key not in result.stderr
    assert bucket.sizes(f"{prefix}/") == {}

"""What a catalogue's record can make a server do. Every address here is the mock's own, on loopback."""

import json
import time
from pathlib import Path

import pytest
import requests
from conftest import Run, Serve, Server

from harness.services import models
from harness.services.loopback import Reply
from harness.services.provider import Provider

from .job import Job, Settings, remote
from .onnx_models import two_towers

PHOTO = models.picture("photo")
ADMIN_KEY = "the-admin-key"
VARIABLES = {"ALSIKE_ADMIN_KEY": ADMIN_KEY, "JINA_API_KEY": "jina-key", "SHOP_KEY": "shop-key"}


def trained(job: Job, run: Run, record: Settings, width: int = models.WIDTH) -> Path:
    """On a catalogue in the folder `shop`, whose record someone has written by hand."""
    rows = ({"item_id": item, "title": "mug", "image": "", "made": models.embedding(item, width)} for item in "xyz")
    catalog = job.write("shop/items.jsonl", "".join(f"{json.dumps(row)}\n" for row in rows))
    job.write("shop/items.jsonl.columns.json", json.dumps({"made": record}, default=str))
    events = job.write("events.csv", "user_id,item_id\na,x\na,y\nb,y\nb,z\nc,x\n")
    run("train", events, "--catalog", catalog, "--plain", "--models", job.folder / "models")
    return job.folder / "models"


def put(server: Server, **fields: str) -> int:
    headers = {"Authorization": f"Bearer {ADMIN_KEY}"}
    return requests.put(f"{server.url}/items/new", json=fields, headers=headers, timeout=60).status_code


def await_request(provider: Provider, path: str) -> None:
    deadline = time.monotonic() + 20
    while not any(request.path == path for request in provider.requests):
        assert time.monotonic() < deadline, f"{path} was never asked for"
        time.sleep(0.02)


def test_only_the_operator_chooses_a_key(job: Job, run: Run, serve: Serve, provider: Provider) -> None:
    folder = trained(job, run, remote(provider, "jina", text="title", api_key_env="ALSIKE_ADMIN_KEY"))
    for flags, sent in (((), None), (("--allow-endpoint", f"{provider.url}=SHOP_KEY"), "Bearer shop-key")):
        provider.exchanges.clear()
        with serve(folder, *flags, env=VARIABLES) as server:
            assert put(server, title=f"cup with {sent}") == 200
        assert {request.headers.get("authorization") for request in provider.requests} == {sent}

    for mistake in (f"{provider.url}=sk-secret", "me:sk-secret@127.0.0.1"):
        refusal = run("serve", "--models", folder, "--port", 0, "--allow-endpoint", mistake, check=False).stderr
        assert "URL=VARIABLE" in refusal and "sk-secret" not in refusal


def test_only_the_operator_chooses_where_pictures_come_from(
    job: Job, run: Run, serve: Serve, provider: Provider
) -> None:
    secret = job.write("private/secret.png", models.picture("secret"))
    job.write("shop/a.png", PHOTO)
    provider.files["/files/a.png"] = PHOTO
    wishes = {"image_folder": secret.parent, "allow_paths": ["/"], "allow_private_addresses": True}
    folder = trained(job, run, remote(provider, "jina", image="image", **wishes))
    cells = ["secret.png", str(secret), f"{provider.url}/files/a.png"]
    with serve(folder, env=VARIABLES) as server:
        assert [put(server, image=cell) for cell in cells] == [422] * 3 and provider.requests == []
        assert put(server, image="a.png") == 200
    with serve(folder, "--allow-path", secret.parent, "--allow-private-addresses", env=VARIABLES) as server:
        assert [put(server, image=cell) for cell in cells] == [200] * 3


def test_only_the_operator_chooses_a_models_folder(job: Job, run: Run, serve: Serve) -> None:
    model = two_towers(job.folder / "elsewhere")
    folder = trained(job, run, {"model": job.folder / "shop/../elsewhere", "text": "title"}, width=3)
    with serve(folder, env=VARIABLES) as server:
        assert put(server, title="red") == 503 and "--allow-path" in server.log.read_text()
    with serve(folder, "--allow-path", model, env=VARIABLES) as server:
        assert put(server, title="red") == 200


@pytest.mark.parametrize(("hosts_status", "status"), [(502, 503), (404, 422)])
def test_a_failed_download_stores_nothing(
    job: Job, run: Run, serve: Serve, provider: Provider, hosts_status: int, status: int
) -> None:
    folder = trained(job, run, remote(provider, "jina", image="image"))
    provider.files["/files/a.png"] = PHOTO
    provider.fault = lambda it, reply: reply if it.body else Reply(hosts_status, b"")
    with serve(folder, "--allow-private-addresses", env=VARIABLES) as server:
        assert put(server, image=f"{provider.url}/files/a.png") == status
        provider.fault = lambda _, reply: reply
        assert put(server, image=f"{provider.url}/files/a.png") == 200
    assert provider.requests[-1].path == "/v1/embeddings"


def test_a_picture_that_was_missing_for_a_new_encoder_is_fetched_again(
    job: Job, run: Run, serve: Serve, provider: Provider
) -> None:
    flags = (trained(job, run, remote(provider, "jina", image="image")), "--allow-private-addresses")
    provider.files["/files/a.png"] = PHOTO
    with serve(*flags, env=VARIABLES) as server:
        assert put(server, image=f"{provider.url}/files/a.png") == 200

    trained(job, run, remote(provider, "jina", image="image", model="newer"))
    provider.files, provider.exchanges = {}, []
    with serve(*flags, env=VARIABLES):
        await_request(provider, "/files/a.png")
        # Time enough to store an empty embedding, if the server would.
        time.sleep(0.5)
    provider.files["/files/a.png"] = PHOTO
    with serve(*flags, env=VARIABLES):
        await_request(provider, "/v1/embeddings")

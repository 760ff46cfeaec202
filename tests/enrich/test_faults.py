"""No row is lost or misplaced, whatever the provider does, and what is hopeless stops early."""

import time
from collections import Counter

import pytest

from harness.daemon import HOST, free_ports
from harness.services import models
from harness.services.loopback import Reply, Request
from harness.services.provider import Provider, chaos, completion, error, native_error, running_provider

from .job import Job, assert_close, remote, unit


def titles(count: int) -> list[str]:
    return [f"red mug {number}" for number in range(count)]


def answered(provider: Provider) -> Counter[str]:
    return Counter(
        text for request, reply in provider.exchanges if reply.status == 200 for text in request.body["input"]
    )


@pytest.mark.parametrize("name", ["openai", "dashscope"])
def test_rows_keep_their_places_through_chaos_and_kills(job: Job, provider: Provider, name: str) -> None:
    texts = [f"{'red' if row % 3 else 'blue'} mug {row % 1500}" for row in range(2500)]
    job.items(title=texts, shelf=[f"red shelf {row % 90}" for row in range(2500)])
    patient = {"timeout_seconds": 1, "concurrency": 24, "retries": 8}
    job.columns(
        remote(provider, name, prompt="{shelf}", fields={"last_word": "text"}, **patient),
        {**remote(provider, name, text=["title", "last_word"], batch_size=10, **patient), "name": "vector"},
    )
    provider.fault = chaos(seed=1, share=0.12, stall_seconds=1.2)
    for exchanges in (50, 170):
        job.kill_when(lambda due=exchanges: len(provider.exchanges) >= due)
        assert not (job.folder / "out.parquet").exists()

    rows = job.rows()
    assert job.failures() == {}
    assert [(row["item_id"], row["title"]) for row in rows] == list(enumerate(texts, 1))
    assert_close((row["vector"] for row in rows), (unit(f"{text}\n{row % 90}") for row, text in enumerate(texts)))
    provider.exchanges.clear()
    assert job.rows() == rows and provider.requests == []


def test_a_killed_run_pays_again_only_for_requests_in_flight(job: Job, provider: Provider) -> None:
    job.items(title=titles(600) * 2)
    job.columns(remote(provider, text="title", batch_size=10, concurrency=2))
    provider.latency = 0.03
    job.kill_when(lambda: len(provider.exchanges) >= 30)
    time.sleep(0.1)
    provider.most_at_once = 0
    assert_close(job.made(), map(unit, titles(600) * 2))
    assert answered(provider).total() <= 600 + 8 * 10 and provider.most_at_once == 2


def test_a_stalled_request_holds_up_no_other(job: Job, provider: Provider) -> None:
    def stall_first(request: Request, reply: Reply) -> Reply:
        while "red mug 0" in request.body["input"] and len(provider.exchanges) < 199:
            assert time.monotonic() < request.arrived + 30
            time.sleep(0.01)
        return reply

    job.items(title=titles(20_000))
    job.columns(remote(provider, text="title", batch_size=100, concurrency=2, retries=0))
    provider.fault = stall_first
    assert_close(job.made(), map(unit, titles(20_000)))
    assert len(provider.exchanges) == 200


@pytest.mark.parametrize(
    "refusal",
    [
        error(400, "too long"),
        Reply(413, {"message": "too long", "code": 413, "type": "validation"}),
        error(500, "input is too long. increase the physical batch size"),
        error(500, "too long, says a crash"),
    ],
)
def test_a_bad_row_fails_alone_and_is_tried_again_next_time(job: Job, provider: Provider, refusal: Reply) -> None:
    texts = [*titles(5), "poison", "", *titles(9), "poison"]
    job.items(title=texts)
    job.columns(remote(provider, text="title", retries=0))
    provider.fault = lambda request, reply: refusal if "poison" in request.body["input"] else reply
    made = job.made()
    assert [row for row, vector in enumerate(made, 1) if vector is None] == [6, 7, 17]
    assert_close(filter(None, made), map(unit, titles(5) + titles(9)))
    assert list(job.failures()) == [6, 17] and "too long" in job.failures()[6]
    assert set(answered(provider).values()) == {1}

    provider.fault, provider.exchanges = lambda _, reply: reply, []
    assert_close(job.made()[5], unit("poison"))
    assert answered(provider) == {"poison": 1} and job.failures() == {}


def test_a_servers_batch_limit_is_learnt(job: Job, provider: Provider) -> None:
    job.items(title=titles(1000))
    job.columns(remote(provider, text="title", concurrency=1))
    provider.fault = lambda request, reply: error(422, "batch too large") if len(request.body["input"]) > 10 else reply
    assert_close(job.made(), map(unit, titles(1000)))
    assert sum(reply.status == 422 for _, reply in provider.exchanges) <= 15


@pytest.mark.parametrize(
    ("name", "final", "words"),
    [
        ("openai", error(429, "no money", "insufficient_quota"), "cannot pay"),
        ("openai", error(404, "no such model"), "check the endpoint and the model"),
        ("openai", error(429, "tomorrow", retry_after="80000"), "throttling"),
        ("dashscope", native_error(400, "Arrearage"), "cannot pay"),
        ("dashscope", native_error(401, "InvalidApiKey"), "DASHSCOPE_API_KEY"),
    ],
)
def test_hopeless_errors_stop_the_run(job: Job, provider: Provider, name: str, final: Reply, words: str) -> None:
    job.items(title=titles(3000))
    job.columns(remote(provider, name, text="title", concurrency=2))
    provider.fault = lambda _, reply: final if len(provider.exchanges) >= 5 else reply
    assert words in job.fails()
    assert len(provider.exchanges) <= 16


def test_a_setting_that_every_request_fails_on_stops_the_run(job: Job, provider: Provider) -> None:
    job.columns(remote(provider, prompt="{title}"))
    provider.fault = lambda *_: error(400, "unknown parameter")
    for count in (3000, 1):
        job.items(title=titles(count))
        assert "unknown parameter" in job.fails()
    assert len(provider.exchanges) < 100


def test_keys_go_only_where_they_are_meant_and_are_never_shown(job: Job, provider: Provider) -> None:
    job.items(title=titles(2))
    provider.key = "sk-right"
    job.columns(remote(provider, text="title"))
    assert "name its variable with api_key_env" in job.fails()
    assert "authorization" not in provider.requests[0].headers

    job.columns(remote(provider, text="title", api_key_env="SHOP_KEY"))
    assert "set the variable SHOP_KEY" in job.fails()
    job.variables["SHOP_KEY"] = "sk-wrong"
    printed = job.fails()
    assert "check the key in SHOP_KEY" in printed and "sk-wrong" not in printed
    job.variables["SHOP_KEY"] = "sk-right\n"
    job.finish()
    assert job.record()["made"]["api_key_env"] == ["SHOP_KEY"]
    assert not any(b"sk-right" in path.read_bytes() for path in job.folder.rglob("*") if path.is_file())


@pytest.mark.parametrize(
    ("name", "throttle"),
    [
        ("openai", error(429, "wait", retry_after="1")),
        ("dashscope", error(429, "", "insufficient_quota", retry_after="1")),
    ],
)
def test_retry_after_holds_back_every_request(job: Job, provider: Provider, name: str, throttle: Reply) -> None:
    job.items(title=titles(5))
    job.columns(remote(provider, name, text="title", batch_size=1, concurrency=1, retries=0))
    provider.fault = lambda _, reply: reply if provider.exchanges else throttle
    assert_close(job.made(), map(unit, titles(5)))
    assert provider.requests[1].arrived - provider.requests[0].arrived >= 1


def test_endpoints_stand_in_for_each_other_in_order(job: Job, provider: Provider) -> None:
    job.items(title=titles(40))
    with running_provider() as failing:
        failing.fault = lambda *_: error(503, "unhealthy")
        closed = f"http://{HOST}:{free_ports(1)[0]}"
        endpoints = [f"{url}/v1" for url in (closed, failing.url, provider.url)]
        job.columns(remote(provider, text="title", endpoint=endpoints, batch_size=1, concurrency=2, retries=0))
        assert_close(job.made(), map(unit, titles(40)))
        assert 1 <= len(failing.exchanges) <= 8


def test_a_server_that_is_not_there_stops_the_run(job: Job, provider: Provider) -> None:
    job.items(title=titles(100))
    job.columns(remote(provider, text="title", endpoint=f"http://{HOST}:{free_ports(1)[0]}/v1", retries=1))
    assert "cannot connect" in job.fails()


def test_replies_that_miss_the_schema_are_asked_again_and_then_fail(job: Job, provider: Provider) -> None:
    script = {
        "red late": [completion("Sure! Here it is"), completion('```json\n{"colour": "RED"}\n```')],
        "green": [completion('{"colour": "green"}')] * 3,
        "rude": [completion(None, refusal="I will not")],
        "long": [completion('{"colour": "re', "length")],
    }
    job.items(title=list(script))
    job.columns(
        remote(provider, prompt="{title}", fields={"colour": ["red", "blue"]}),
        {**remote(provider, text=["title", "colour"], batch_size=1), "name": "vector"},
    )
    provider.fault = lambda it, reply: script[it.body["messages"][-1]["content"]].pop(0) if "chat" in it.path else reply
    rows = job.rows("--failed", "failed.csv")
    assert [row["colour"] for row in rows] == ["red", None, None, None] and not any(script.values())
    assert [len(row["vector"] or []) for row in rows] == [models.WIDTH, 0, 0, 0]
    failed = (job.folder / "failed.csv").read_text()
    assert all(words in failed for words in ("colour must be", "I will not", "raise max_tokens", "needs colour"))

"""Each provider's protocol for prompts, images and pictures."""

import sqlite3
from contextlib import closing

import pytest

from harness.services import models
from harness.services.loopback import Reply, Request
from harness.services.provider import Provider, completion

from .job import Job, assert_close, remote, unit

FIELDS = {"colour": ["red", "blue"], "size": "number", "count": "integer", "is_long": "boolean", "words": "list"}
PHOTO = models.picture("photo")


@pytest.mark.parametrize(("name", "mode"), [("openai", "json_schema"), ("dashscope", "json_object")])
def test_prompts_give_typed_fields(job: Job, provider: Provider, name: str, mode: str) -> None:
    job.items(title=["red {price} mug", "plain cup"], price=[3, 4])
    settings = {"system": "Be brief.", "temperature": 0, "max_tokens": 50, "extra": {"seed": 7}}
    job.columns(remote(provider, name, prompt="Of {title}", fields=FIELDS, **settings))
    for row in job.rows():
        assert all(row[field] == models.facts(f"Of {row['title']}")[field] for field in FIELDS)
    body = provider.requests[0].body
    assert (body["temperature"], body["max_tokens"], body["seed"], body["response_format"]["type"]) == (0, 50, 7, mode)
    assert body["messages"][0]["role"] == "system" and body["messages"][0]["content"].startswith("Be brief.")
    assert job.record()["colour"]["prompt"] == "Of {title}"


def test_a_prompt_sends_only_what_is_set_and_may_show_an_image(job: Job, provider: Provider) -> None:
    job.items(image=[job.write("a.png", PHOTO).name, ""])
    job.columns(remote(provider, prompt="What?", image="image"))
    assert job.made() == [f"{len(PHOTO) + 5} bytes", None]
    assert set(provider.requests[0].body) == {"model", "messages"}


@pytest.mark.parametrize(
    ("name", "settings", "both"),
    [
        ("dashscope", {}, ["mug", PHOTO]),
        ("dashscope", {"batch_size": 3, "extra": {"enable_fusion": True}}, [b"mug" + PHOTO]),
        ("vllm", {}, [PHOTO + b"mug"]),
        ("infinity", {}, ["mug", PHOTO]),
        ("jina", {"batch_size": 3}, ["mug", PHOTO]),
    ],
    ids=["dashscope", "fusion", "vllm", "infinity", "jina"],
)
def test_text_and_image_embed_together_or_alone(
    job: Job, provider: Provider, name: str, settings: dict[str, object], both: list[str | bytes]
) -> None:
    job.write("a.png", PHOTO)
    job.items(title=["mug", "", "cup"], image=["a.png", "a.png", ""])
    job.columns(remote(provider, name, text="title", image="image", **settings))
    assert_close(job.made(), [unit(*both), unit(PHOTO), unit("cup")])


@pytest.mark.parametrize("name", ["openai", "dashscope"])
def test_pictures_are_saved_and_later_columns_read_them(job: Job, provider: Provider, name: str) -> None:
    job.items(title=["mug", "../cup", "mug"])
    job.columns(
        remote(provider, name, kind="picture", prompt="A {title}", size="512x512", poll_seconds=0.01),
        {**remote(provider, "jina", image="made"), "name": "vector"},
    )
    assert job.finish("--dry-run").count("2 new inputs") == 2
    due = [models.picture(f"A {title}") for title in ("mug", "../cup", "mug")]
    rows = job.rows()
    assert [(job.folder / row["made"]).read_bytes() for row in rows] == due
    assert_close((row["vector"] for row in rows), map(unit, due))

    (job.folder / rows[0]["made"]).unlink()
    provider.exchanges.clear()
    assert job.rows() == rows and provider.requests == [] and len(list(job.folder.glob("made/*.png"))) == 2


def test_a_killed_run_collects_the_task_that_it_paid_for(job: Job, provider: Provider) -> None:
    job.items(title=["mug"])
    job.columns(remote(provider, "dashscope", kind="picture", prompt="{title}", poll_seconds=0.01))
    provider.fault = lambda it, reply: reply if it.body else Reply(200, {"output": {"task_status": "PENDING"}})
    job.kill_when(lambda: len(provider.exchanges) >= 2)
    provider.fault = lambda _, reply: reply
    assert (job.folder / job.made()[0]).read_bytes() == models.picture("mug")
    assert [request.body["parameters"] for request in provider.requests if request.body] == [{"n": 1}]


def test_a_task_that_ends_without_a_picture_fails_its_row(job: Job, provider: Provider) -> None:
    endings = {
        "0": {"task_status": "FAILED", "code": "DataInspectionFailed", "message": "not allowed"},
        "1": {"task_status": "UNKNOWN"},
        "2": {"task_status": "SUCCEEDED", "results": [{"code": "Busy"}]},
        "3": {"task_status": "SUCCEEDED", "results": [{"url": provider.url.replace("127.0.0.1", "localhost")}]},
    }

    def end_badly(request: Request, reply: Reply) -> Reply:
        ending = endings.get(request.path.removeprefix("/api/v1/tasks/"))
        return Reply(200, {"output": ending}) if ending else reply

    job.items(title=list("abcde"))
    job.columns(remote(provider, "dashscope", kind="picture", prompt="{title}", poll_seconds=0.01))
    provider.fault = end_badly
    assert [bool(path) for path in job.made()] == [False] * 4 + [True]
    for reason, words in zip(job.failures().values(), ("not allowed", "UNKNOWN", "Busy", "private"), strict=True):
        assert words in reason


def test_a_picture_may_come_as_a_link(job: Job, provider: Provider) -> None:
    job.items(title=["mug"])
    job.columns(remote(provider, kind="picture", prompt="{title}", folder="art"))
    provider.files["/files/a"] = PHOTO
    provider.fault = lambda it, reply: Reply(200, {"data": [{"url": f"{provider.url}/files/a"}]}) if it.body else reply
    [path] = job.made()
    assert path.startswith("art/") and (job.folder / path).read_bytes() == PHOTO


def test_an_index_of_zero_may_be_left_out(job: Job, provider: Provider) -> None:
    def as_gemini(_: Request, reply: Reply) -> Reply:
        return Reply(
            200, {"data": [it if it["index"] else {"embedding": it["embedding"]} for it in reply.body["data"]]}
        )

    job.items(title=list("abcde"))
    job.columns(remote(provider, text="title"))
    provider.fault = as_gemini
    assert_close(job.made(), map(unit, "abcde"))
    assert len(provider.requests) == 1


@pytest.mark.parametrize(("name", "truncation"), [("vllm", -1), ("openai", None)])
def test_a_text_that_is_too_long_for_the_model_is_cut(
    job: Job, provider: Provider, name: str, truncation: int | None
) -> None:
    too_long = Reply(400, {"object": "error", "message": "This model's maximum context length is 512 tokens."})
    job.items(title=["mug", "x" * 1024, "cup"])
    job.columns(remote(provider, name, text="title"))
    provider.fault = lambda it, reply: too_long if max(map(len, it.body["input"])) > 512 else reply
    assert_close(job.made(), map(unit, ["mug", "x" * 432, "cup"]))
    assert provider.requests[0].body.get("truncate_prompt_tokens") == truncation


def test_reasoning_stays_out_of_cells(job: Job, provider: Provider) -> None:
    replies = {
        "whole": completion("<think>Hm.</think>\n\nA mug"),
        "opened by the template": completion("Hm.</think>A cup"),
        "cut short": completion("<think>Hm, well", "length"),
    }
    job.items(title=list(replies))
    job.columns(remote(provider, prompt="{title}"))
    provider.fault = lambda it, _: replies[it.body["messages"][-1]["content"]]
    assert job.made() == ["A mug", "A cup", None] and "max_tokens" in job.failures()[3]

    with closing(sqlite3.connect(next(job.folder.glob("cache/*.db")))) as cache, cache:
        cache.execute("UPDATE answers SET answer = ?", [b'["<think>Hm.</think> A jug"]'])
    assert job.made() == ["A jug", "A jug", None]


def test_a_key_among_the_extra_members_is_sent_and_not_recorded(job: Job, provider: Provider) -> None:
    job.items(title=["mug"])
    job.columns(remote(provider, text="title", extra={"api_key": "sk-secret", "seed": 7}))
    job.finish()
    assert provider.requests[0].body["api_key"] == "sk-secret" and job.record()["made"]["extra"] == {"seed": 7}

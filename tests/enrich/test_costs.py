"""Estimates, samples, budgets, rate limits and the cache."""

import re

import pytest

from harness.services.provider import Provider

from .job import Job, assert_close, remote, unit

TITLES = [f"mug {number:04}" for number in range(200)]


def test_a_dry_run_counts_what_is_new_and_calls_nothing(job: Job, provider: Provider) -> None:
    job.items(title=[*TITLES, *TITLES, ""])
    job.columns(
        remote(provider, prompt="Say {title}", max_tokens=10, input_price=1000, output_price=2000, api_key_env="KEY"),
        {**remote(provider, text="made", input_price=100), "name": "vector"},
    )
    printed = job.finish("--dry-run")
    assert "200 new inputs to send, by estimate: 600 input tokens, 2000 output tokens, 0 images; cost 4.6000" in printed
    assert "total cost 4.8000" in printed
    assert provider.requests == [] and not (job.folder / "out.parquet").exists()

    job.variables["KEY"] = "key"
    assert job.made("--limit", 50) == [f"SAY {title.upper()}" for title in TITLES[:50]]
    assert job.finish("--dry-run").count("150 new inputs") == 2


@pytest.mark.parametrize("share", [1, 4])
def test_max_cost_stops_in_time_and_the_next_run_goes_on(job: Job, provider: Provider, share: int) -> None:
    job.items(title=TITLES)
    job.columns(remote(provider, prompt="{title}", max_tokens=5, input_price=1000, output_price=2000, concurrency=16))
    provider.latency = 0.005
    assert "--max-cost" in job.fails("--max-cost", 2, "--share", share)
    # The mock bills 10 tokens in and 5 out.
    assert 2 / share - 0.1 <= len(provider.exchanges) * 0.02 <= 2 / share
    assert job.made("--max-cost", 4) == [title.upper() for title in TITLES]
    assert len(provider.exchanges) == len(TITLES)


def test_max_cost_needs_prices_and_a_token_limit(job: Job, provider: Provider) -> None:
    job.items(title=TITLES)
    for settings, missing in (({}, "output_price"), ({"input_price": 1, "output_price": 1}, "max_tokens")):
        job.columns(remote(provider, prompt="{title}", **settings))
        assert f"--max-cost needs its {missing}" in job.fails("--max-cost", 1)
    assert provider.requests == []


@pytest.mark.parametrize("limit", [{"requests_per_minute": 2400}, {"tokens_per_minute": 4800}])
def test_rate_limits_are_shared_out(job: Job, provider: Provider, limit: dict[str, int]) -> None:
    job.items(title=TITLES[:21])
    job.columns(remote(provider, text="title", batch_size=1, **limit))
    job.finish("--share", 2)
    arrivals = [request.arrived for request in provider.requests]
    # A second in all, less the time that the first connection takes.
    assert max(arrivals) - min(arrivals) >= 0.7


def test_the_cache_follows_what_shapes_an_answer(job: Job, provider: Provider) -> None:
    job.items(title=TITLES)
    for settings, is_new in (({}, True), ({"batch_size": 7}, False), ({"model": "b"}, True), ({"dimensions": 8}, True)):
        provider.exchanges.clear()
        job.columns(remote(provider, text="title", **settings))
        assert_close(job.made(), (unit(title, width=settings.get("dimensions", 16)) for title in TITLES))
        assert bool(provider.requests) == is_new


def test_processes_may_share_a_cache(job: Job, provider: Provider) -> None:
    job.items(title=TITLES)
    job.columns(remote(provider, text="title", batch_size=2))
    processes = [job.start(out=f"{number}.jsonl") for number in range(4)]
    assert all("Wrote 200 rows" in process.communicate(timeout=120)[1] for process in processes)
    assert len({(job.folder / f"{number}.jsonl").read_text() for number in range(4)}) == 1


def test_long_text_is_cut_and_counted(job: Job, provider: Provider) -> None:
    job.items(title=["茶" * 5000, "tea"])
    job.columns(remote(provider, text="title"))
    assert re.search(r"\b1 cut to length", job.finish())
    assert provider.requests[0].body["input"] == ["茶" * 2666, "tea"]
    assert job.record()["made"]["max_text_bytes"] == 8000

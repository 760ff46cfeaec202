"""A mock of OpenAI, DashScope, vLLM, Infinity and Jina that keeps to their limits and shapes."""

import base64
import json
import random
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from harness.services import models
from harness.services.loopback import HANG_UP, Reply, Request, serving

# Sees the request and the reply that it is due, and gives the one to send.
Fault = Callable[[Request, Reply], Reply]

DASHSCOPE_ROWS = 10
OPENAI_ROWS = 2048


def error(status: int, message: str, code: str | None = None, **headers: str) -> Reply:
    body = {"error": {"message": message, "type": code or "invalid_request_error", "param": None, "code": code}}
    return Reply(status, body, {name.replace("_", "-"): value for name, value in headers.items()})


def native_error(status: int, code: str) -> Reply:
    return Reply(status, {"code": code, "message": f"native {code}", "request_id": "1"})


def completion(content: str | None, finish_reason: str = "stop", refusal: str | None = None) -> Reply:
    choice = {"index": 0, "message": {"content": content, "refusal": refusal}, "finish_reason": finish_reason}
    return Reply(200, {"choices": [choice], "usage": {"prompt_tokens": 10, "completion_tokens": 5}})


def _indexed(contents: list[Any], width: int | None) -> list[dict[str, Any]]:
    """Last first, since no provider promises an order."""
    vectors = [models.embedding(content, width or models.WIDTH) for content in contents]
    return [{"index": index, "embedding": vector} for index, vector in enumerate(vectors)][::-1]


def _content(part: dict[str, Any]) -> str | bytes:
    image = part.get("image") or part.get("image_url", {}).get("url")
    return models.image_bytes(image) if image else str(part["text"])


def _whole(parts: list[dict[str, Any]]) -> bytes:
    return b"".join(it.encode() if isinstance(it, str) else it for it in map(_content, parts))


@dataclass
class Provider:
    url: str = ""
    key: str | None = None
    latency: float = 0
    fault: Fault = lambda _, reply: reply
    files: dict[str, bytes] = field(default_factory=dict)
    exchanges: list[tuple[Request, Reply]] = field(default_factory=list)
    keeps_exchanges: bool = True
    most_at_once: int = 0
    _at_once: int = 0
    _polls: dict[str, int] = field(default_factory=dict)
    _lock: threading.Lock = field(default_factory=threading.Lock)

    @property
    def requests(self) -> list[Request]:
        return [request for request, _ in self.exchanges]

    def answer(self, request: Request) -> Reply:
        with self._lock:
            self._at_once += 1
            self.most_at_once = max(self.most_at_once, self._at_once)
        reply = self.fault(request, self._route(request))
        time.sleep(max(0, request.arrived + self.latency - time.monotonic()))
        with self._lock:
            self._at_once -= 1
            if self.keeps_exchanges:
                self.exchanges.append((request, reply))
        return reply

    def _route(self, request: Request) -> Reply:
        path, body, sent_key = request.path, request.body, request.headers.get("authorization")
        is_dashscope = path.startswith(("/compatible-mode/", "/api/"))
        if path.startswith("/files/"):
            return Reply(200, self.files[path]) if path in self.files else Reply(404, b"")
        if self.key and sent_key != f"Bearer {self.key}":
            return native_error(401, "InvalidApiKey") if is_dashscope else error(401, f"bad key: {sent_key}")
        match path.removeprefix("/compatible-mode").removeprefix("/v1").removeprefix("/api/v1"):
            case "/embeddings":
                return self._embeddings(body, DASHSCOPE_ROWS if is_dashscope else OPENAI_ROWS)
            case "/chat/completions":
                return self._chat(body)
            case "/images/generations":
                return Reply(200, {"data": [{"b64_json": base64.b64encode(models.picture(body["prompt"])).decode()}]})
            case "/services/embeddings/multimodal-embedding/multimodal-embedding":
                return self._multimodal(body["input"]["contents"], body["parameters"])
            case "/services/aigc/text2image/image-synthesis":
                return self._submit(request)
            case route if route.startswith("/tasks/"):
                return self._poll(route.removeprefix("/tasks/"))
        return error(404, "no such route")

    def _embeddings(self, body: dict[str, Any], most_rows: int) -> Reply:
        if "messages" in body:
            contents: list[Any] = [_whole(body["messages"][0]["content"])]
        elif body.get("modality") == "image":
            contents = [models.image_bytes(url) for url in body["input"]]
        else:
            contents = [it if isinstance(it, str) else _content(it) for it in body["input"]]
        if not 1 <= len(contents) <= most_rows or not all(contents):
            return error(400, f"input takes 1 to {most_rows} texts, none empty", "InvalidParameter")
        usage = {"prompt_tokens": sum(len(content) // 4 + 1 for content in contents)}
        return Reply(200, {"object": "list", "data": _indexed(contents, body.get("dimensions")), "usage": usage})

    def _multimodal(self, parts: list[dict[str, Any]], parameters: dict[str, Any]) -> Reply:
        if sum("image" in part for part in parts) > 1 or any(len(part) != 1 for part in parts) or len(parts) > 20:
            return native_error(400, "InvalidParameter")
        contents = [_whole(parts)] if parameters.get("enable_fusion") else [_content(part) for part in parts]
        return Reply(200, {"output": {"embeddings": _indexed(contents, parameters.get("dimension"))}, "usage": {}})

    def _chat(self, body: dict[str, Any]) -> Reply:
        prompt, wanted = body["messages"][-1]["content"], body.get("response_format")
        if wanted is None:
            return completion(prompt.upper() if isinstance(prompt, str) else f"{len(_whole(prompt))} bytes")
        if wanted["type"] == "json_object" and "json" not in str(body["messages"]).lower():
            return error(400, "a message must hold the word json")
        if wanted["type"] == "json_schema":
            name, schema = wanted["json_schema"]["name"], wanted["json_schema"]["schema"]
            if not name or schema["additionalProperties"] or set(schema["required"]) != set(schema["properties"]):
                return error(400, "the schema is not strict")
        return completion(json.dumps(models.facts(prompt)))

    def _submit(self, request: Request) -> Reply:
        parameters = request.body["parameters"]
        if request.headers.get("x-dashscope-async") != "enable" or "x" in parameters.get("size", ""):
            return native_error(400, "InvalidParameter")
        with self._lock:
            task = str(len(self._polls))
            self._polls[task] = 0
        self.files[f"/files/{task}"] = models.picture(request.body["input"]["prompt"])
        return Reply(200, {"output": {"task_id": task, "task_status": "PENDING"}})

    def _poll(self, task: str) -> Reply:
        if task not in self._polls:
            return Reply(200, {"output": {"task_status": "UNKNOWN"}})
        self._polls[task] += 1
        if self._polls[task] < 3:
            return Reply(200, {"output": {"task_status": "RUNNING"}})
        return Reply(200, {"output": {"task_status": "SUCCEEDED", "results": [{"url": f"{self.url}/files/{task}"}]}})


@contextmanager
def running_provider() -> Iterator[Provider]:
    provider = Provider()
    with serving(provider.answer) as provider.url:
        yield provider


def chaos(seed: int, share: float, stall_seconds: float) -> Fault:
    """Spoils `share` of the replies, in every way that a client should get over."""
    rng = random.Random(seed)

    def fault(request: Request, reply: Reply) -> Reply:
        if rng.random() >= share or reply.status != 200:
            return reply
        text = json.dumps(reply.body)
        spoiled = [
            error(429, "slow down", "rate_limit_exceeded", retry_after="0.05"),
            native_error(429, "Throttling.RateQuota"),
            error(500, "oops"),
            Reply(502, b"<html>Bad Gateway</html>"),
            Reply(200, text[: len(text) // 2].encode()),
            Reply(200, {}),
            HANG_UP,
            None,
        ]
        if len(entries := reply.body.get("data", [])) > 1:
            spoiled += [Reply(200, {"data": entries[1:]}), Reply(200, {"data": [entries[1], *entries[1:]]})]
        if (chosen := rng.choice(spoiled)) is None:
            time.sleep(stall_seconds)
        return chosen or HANG_UP

    return fault

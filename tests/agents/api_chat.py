"""The chat-completions API, which qwen, opencode and dsh call."""

import json
from collections.abc import Iterator
from uuid import uuid4

from tests.agents.directives import Call, Message, Request, text_of

PATH = "/v1/chat/completions"


def parse(body: dict) -> Request:
    functions = [tool["function"] for tool in body.get("tools") or ()]
    tools = {function["name"]: function.get("parameters", {}) for function in functions}
    return Request(tuple(_messages(body["messages"])), tools, body)


def _messages(entries: list[dict]) -> Iterator[Message]:
    for entry in entries:
        if entry["role"] in ("user", "assistant", "tool"):
            yield Message(entry["role"], text_of(entry.get("content")))


def error(status: int, message: str) -> dict:
    code = {401: "invalid_api_key", 402: "insufficient_quota", 429: "rate_limit_exceeded"}
    return {"error": {"message": message, "type": "error", "code": code.get(status), "param": None}}


class Reply:
    """One answer: each method returns the events to stream, and `whole` the unstreamed form."""

    def __init__(self, model: str):
        self._head = {"id": f"chatcmpl-{uuid4().hex}", "created": 0, "model": model}
        self._text = ""
        self._calls: list[dict] = []

    def begin(self) -> list[dict]:
        return [self._chunk({"role": "assistant", "content": ""})]

    def say(self, text: str) -> list[dict]:
        self._text += text
        return [self._chunk({"content": text})]

    def call(self, call: Call) -> list[dict]:
        function = {"name": call.tool, "arguments": json.dumps(call.arguments)}
        entry = {"index": 0, "id": f"call_{uuid4().hex}", "type": "function", "function": function}
        self._calls.append(entry)
        return [self._chunk({"tool_calls": [entry]})]

    def end(self) -> list[dict | str]:
        return [self._chunk({}, self._finish_reason) | {"usage": _USAGE}, "[DONE]"]

    def whole(self) -> dict:
        message = {"role": "assistant", "content": self._text, "tool_calls": self._calls}
        choice = {"index": 0, "message": message, "finish_reason": self._finish_reason}
        return self._head | {"object": "chat.completion", "choices": [choice], "usage": _USAGE}

    @property
    def _finish_reason(self) -> str:
        return "tool_calls" if self._calls else "stop"

    def _chunk(self, delta: dict, finish_reason: str | None = None) -> dict:
        choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
        return self._head | {"object": "chat.completion.chunk", "choices": [choice]}


_USAGE = {
    "prompt_tokens": 100,
    "prompt_tokens_details": {"cached_tokens": 40},
    "completion_tokens": 10,
    "completion_tokens_details": {"reasoning_tokens": 4},
    "total_tokens": 110,
}

"""Calls to the Bot API, each ending in a typed result or in a `Failure`."""

import json
from typing import Any, TypeVar
from urllib.parse import quote

import msgspec
from msgspec import Struct

from holdfast.actors.channel.http import Client, Response, classify
from holdfast.protocol.config import Telegram
from holdfast.protocol.messages.channel import NotSent, Rejected, Unknown

TIMEOUT_S = 30

T = TypeVar("T")


class Method(Struct, frozen=True, omit_defaults=True):
    """A call's parameters. The class is named after the method."""


class Failure(Exception):
    """A call did not succeed. `status` is None unless the Bot API itself answered."""

    def __init__(self, outcome: NotSent | Rejected | Unknown, status: int | None = None) -> None:
        super().__init__(outcome.cause)
        self.outcome = outcome
        self.status = status


class _Parameters(Struct, frozen=True):
    retry_after: float | None = None


class _Envelope(Struct, frozen=True):
    ok: bool
    result: Any = None
    description: str = ""
    parameters: _Parameters = _Parameters()


class Api:
    """One bot's API, over connections that no other `Api` shares."""

    def __init__(self, table: Telegram) -> None:
        token = table.token or ""
        bot_id, colon, _ = token.partition(":")
        self.bot_id = bot_id if colon and bot_id.isdecimal() else ""  # never the secret part
        self._client = Client(f"{table.api_url.rstrip('/')}/bot{quote(token, ':')}/", table.proxy)

    async def aclose(self) -> None:
        await self._client.aclose()

    async def call(self, method: Method, result: type[T], timeout_s: float = TIMEOUT_S) -> T:
        """Make one request. Raises `Failure`."""
        name = type(method).__name__
        path = name[0].lower() + name[1:]
        response = await self._client.post(path, msgspec.json.encode(method), timeout_s)
        if not isinstance(response, Response):
            raise Failure(response)
        try:
            envelope = msgspec.convert(_parse(response.body), _Envelope)
            if envelope.ok:
                return msgspec.convert(envelope.result, result)
        except (ValueError, RecursionError, msgspec.MsgspecError):
            raise Failure(_foreign(response)) from None
        cause = f"HTTP {response.status} {envelope.description}".strip()
        retry_after_s = envelope.parameters.retry_after or response.retry_after_s
        raise Failure(classify(response.status, cause, retry_after_s), response.status)


def _parse(body: bytes) -> Any:
    try:
        return msgspec.json.decode(body)
    except (UnicodeDecodeError, msgspec.DecodeError):
        # A broken character, such as half a surrogate pair, must not cost a batch of updates.
        tolerated = json.loads(body.decode(errors="replace"))
        return json.loads(json.dumps(tolerated, ensure_ascii=False).encode(errors="replace"))


def _foreign(response: Response) -> NotSent | Unknown:
    """Only Telegram can reject a message for good: a refusal on the way there can be mended."""
    cause = f"HTTP {response.status}, and no answer of the Bot API's"
    outcome = classify(response.status, cause, response.retry_after_s)
    return NotSent(cause) if isinstance(outcome, Rejected) else outcome

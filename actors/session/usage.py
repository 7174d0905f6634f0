"""What a turn has spent, from wherever its agent reports it. Context fill is not spend."""

from contextlib import suppress
from typing import Annotated

import msgspec
from msgspec.structs import replace

from holdfast.actors.session import acp
from holdfast.protocol.messages.spending import Usage

CHARS_PER_TOKEN = 4

_Count = Annotated[int, msgspec.Meta(ge=0, le=10**12)]


class _Tokens(acp.Shape):
    input_tokens: _Count = 0
    output_tokens: _Count = 0
    total_tokens: _Count = 0
    cached_read_tokens: _Count | None = None


class _Cost(acp.Shape):
    amount: Annotated[float, msgspec.Meta(ge=0, le=1e12)]
    currency: Annotated[str, msgspec.Meta(pattern=r"^[A-Z]{3}\Z")]


class Meter:
    def __init__(self) -> None:
        self._usage = Usage()

    def take_update(self, update: object) -> None:
        match update:
            case {"sessionUpdate": "agent_message_chunk", "_meta": {"usage": dict(call)}}:
                self._add(call)
            case {"sessionUpdate": "usage_update", "cost": dict(fields)}:
                with suppress(ValueError):
                    cost = msgspec.convert(fields, _Cost)
                    self._usage = replace(
                        self._usage, session_cost=cost.amount, currency=cost.currency
                    )

    def take_result(self, result: object) -> None:
        match result:
            case {"usage": dict(whole)} if whole.get("totalTokens") or whole.get("inputTokens"):
                self._usage = replace(self._usage, input_tokens=0, output_tokens=0, cached_tokens=0)
                self._add(whole)

    def reading(self, model: str | None, prompt_chars: int, answer_chars: int) -> Usage:
        usage = replace(self._usage, model=model and acp.mend(model[:200]))
        if usage.input_tokens or usage.output_tokens or usage.cached_tokens:
            return usage
        return replace(
            usage,
            input_tokens=prompt_chars // CHARS_PER_TOKEN,
            output_tokens=answer_chars // CHARS_PER_TOKEN,
            is_estimate=True,
        )

    def _add(self, fields: object) -> None:
        """Agents differ on whether the input includes what was cached, so the total decides."""
        with suppress(ValueError):
            new, old = msgspec.convert(fields, _Tokens), self._usage
            cached = new.cached_read_tokens or 0
            total = new.total_tokens or new.input_tokens + new.output_tokens + cached
            self._usage = replace(
                old,
                input_tokens=old.input_tokens + max(total - new.output_tokens - cached, 0),
                output_tokens=old.output_tokens + new.output_tokens,
                cached_tokens=old.cached_tokens + cached,
            )

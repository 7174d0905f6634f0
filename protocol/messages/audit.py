"""Reading the audit."""

from typing import Any

from holdfast.protocol.frames import Request
from holdfast.protocol.records import Record, Route


class Entry(Record, frozen=True):
    id: int
    at_ms: int
    actor: str
    event: str
    route: Route | None
    author: str | None
    conversation: int | None
    receipt: int | None
    turn: int | None
    delivery: int | None
    hold: int | None
    detail: dict[str, Any]
    text: str | None  # None if there was none, or it has been erased


class Page(Record, frozen=True):
    entries: list[Entry]
    resume_after: int | None  # None at the end


class ReadAudit(Request[Page], frozen=True):
    """Oldest first. `event` is a glob."""

    after: int = 0
    since_ms: int = 0
    route: Route | None = None
    author: str | None = None
    event: str | None = None
    agent: str | None = None


class RecentAudit(Request[list[Entry]], frozen=True):
    """The last deeds of people, the agent and schedules in one chat."""

    route: Route


class Sending(Record, frozen=True):
    delivery: int
    route: Route
    is_answer: bool
    state: str
    cause: str | None
    text: str


class Story(Record, frozen=True):
    """All that is known of one input."""

    receipt: int
    route: Route
    author: str
    state: str
    reason: str | None
    text: str
    entries: list[Entry]
    sendings: list[Sending]


class Explain(Request[Story], frozen=True):
    """`message` is a receipt's number, a key or a letter's id, or some words of a recent input."""

    message: str
    agent: str | None = None

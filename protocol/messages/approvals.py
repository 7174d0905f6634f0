"""Approvals: an agent's requests for permission, and what people and rules say to them."""

from enum import StrEnum

from holdfast.protocol.frames import Request
from holdfast.protocol.records import Record, Route


class Ruling(StrEnum):
    """What the configured rules say of a tool call."""

    ALLOW = "allow"
    DENY = "deny"
    ASK = "ask"  # unless a person has allowed its kind for this turn or session
    ALWAYS_ASK = "always_ask"


class Scope(StrEnum):
    """How far a person's "allow" reaches. Past one call it covers calls of the same kind."""

    ONCE = "once"
    TURN = "turn"
    SESSION = "session"


class Ask(Record, frozen=True):
    """A tool call, as a person is shown it."""

    kind: str
    title: str
    detail: str = ""  # its command, diff or arguments


class OpenApproval(Record, frozen=True):
    id: int
    route: Route
    approvers: frozenset[str]
    opened_ms: int
    ask: Ask
    barred: frozenset[str] = frozenset()  # they asked for it, and so may only deny
    voters: frozenset[str] = frozenset()


class AskPermission(Request[None], frozen=True):
    """Store a request. Its answer comes with the session's orders, under `number`."""

    turn: int
    number: int
    ask: Ask
    ruling: Ruling


class WithdrawPermission(Request[None], frozen=True):
    """The agent no longer waits for the answer."""

    turn: int
    number: int


class AnswerApproval(Request[None], frozen=True):
    approval: int
    by: str
    allow: Scope | None  # None denies
    receipt: int | None = None  # the command, which is told how its vote stands

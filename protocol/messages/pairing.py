"""Pairing: how the owner lets somebody in without editing the configuration."""

from holdfast.protocol.frames import Request
from holdfast.protocol.records import Record


class Pairing(Record, frozen=True):
    agent: str
    person: str  # such as "telegram:1001"
    name: str | None  # as they call themselves, which proves nothing
    paired_ms: int | None  # None while they wait with a code
    expires_ms: int | None  # of that code


class OfferPairing(Request[None], frozen=True):
    """Give the stranger who sent this input a code, unless the limits forbid it."""

    receipt: int


class Pair(Request[Pairing], frozen=True):
    code: str
    by: str


class Unpair(Request[Pairing], frozen=True):
    person: str
    by: str


class ListPairings(Request[list[Pairing]], frozen=True):
    pass


def plain_code(code: str) -> str:
    """A code however it was typed."""
    return "".join(filter(str.isalnum, code)).upper()

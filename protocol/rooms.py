"""Groups: which conversation a message joins, and how settings follow a group that has moved."""

from collections.abc import Mapping
from typing import TypeVar

from holdfast.protocol.config_values import Group
from holdfast.protocol.records import Input, Route, room_of

T = TypeVar("T")

Moves = Mapping[Route, Route]
"""For each room that has a new id, the id under which the configuration knows it."""


def target_of(item: Input, group: Group | None) -> Route:
    """The route whose conversation an input is for."""
    match group and group.session_scope:
        case "single":
            return room_of(item.route)
        case "user":
            topic = item.route.partition("/")[2]
            return Route(f"{room_of(item.route)}/{topic}@{item.sender}")
        case _:
            return item.joins or item.route


def place_of(target: Route) -> Route:
    """The chat or topic that a conversation lives in."""
    return Route(target.partition("@")[0].removesuffix("/"))


def moved(route: Route, room: Route) -> Route:
    """The same topic, in another room."""
    return Route(room + route.removeprefix(room_of(route)))


def following(tables: Mapping[Route, T], moves: Moves) -> dict[Route, T]:
    """Tables by route, with a moved room's also under its new id, unless that has its own."""
    inherited = {
        moved(route, new): table
        for new, old in moves.items()
        for route, table in tables.items()
        if room_of(route) == old
    }
    return inherited | dict(tables)

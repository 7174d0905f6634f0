"""Token buckets that keep a channel under its platform's rate limits."""

import math

import trio

from holdfast.protocol.records import Record, Route


class Rate(Record, frozen=True):
    """A bucket's shape. Its whole state is one number: the time at which it is full again."""

    per_s: float
    burst: int

    def next_token_at(self, full_at: float) -> float:
        return full_at - (self.burst - 1) / self.per_s

    def after_taking(self, full_at: float, now: float) -> float:
        return max(full_at, now) + 1 / self.per_s


UNLIMITED = Rate(per_s=math.inf, burst=1)


class Pacer:
    """A bucket for each route and one for them all. Only those that are not full are kept."""

    def __init__(self, each: Rate = UNLIMITED, overall: Rate = UNLIMITED) -> None:
        self._each = each
        self._overall = overall
        self._full_at: dict[Route, float] = {}
        self._overall_full_at = -math.inf

    def delay_s(self, route: Route) -> float:
        """How long a send to this route must still wait."""
        ready_at = max(
            self._each.next_token_at(self._full_at.get(route, -math.inf)),
            self._overall.next_token_at(self._overall_full_at),
        )
        return max(ready_at - trio.current_time(), 0)

    def take(self, route: Route) -> None:
        now = trio.current_time()
        self._full_at = {other: at for other, at in self._full_at.items() if at > now}
        self._full_at[route] = self._each.after_taking(self._full_at.get(route, now), now)
        self._overall_full_at = self._overall.after_taking(self._overall_full_at, now)

    def credit(self, route: Route) -> None:
        """Give a token back for an incoming message: a reply is paced by the person who asks."""
        if route in self._full_at:
            self._full_at[route] -= 1 / self._each.per_s

"""Budgets: what a turn has used, and how a day's spending stands."""

from holdfast.protocol.frames import Request
from holdfast.protocol.records import Asker, Record


class Usage(Record, frozen=True):
    """Of one turn."""

    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0  # read from a cache, and not among `input_tokens`
    is_estimate: bool = False
    unreported_calls: int = 0  # to the model, each taken to be as large as the reported one
    model: str | None = None
    session_cost: float | None = None  # the agent's running total
    currency: str | None = None


class Account(Record, frozen=True):
    """Today's, of an agent or one of its routes. A limit includes what was added to it."""

    agent: str
    scope: str  # a route, or "agent"
    tokens: int
    money: float
    estimated_tokens: int
    estimated_money: float
    token_limit: int | None
    money_limit: float | None
    currency: str
    resets_ms: int
    unpriced_tokens: int = 0
    rated_money: float = 0  # the part of `money` that comes from the rates, not from the agent

    def share(self, *, with_estimates: bool) -> float:
        """Of the stricter limit."""
        tokens = self.tokens + with_estimates * self.estimated_tokens
        money = self.money + with_estimates * self.estimated_money
        pairs = ((tokens, self.token_limit), (money, self.money_limit))
        return max((spent / limit for spent, limit in pairs if limit), default=0)


class ReadUsage(Request[list[Account]], frozen=True):
    asker: Asker
    agent: str | None = None


class TopUp(Request[list[Account]], frozen=True):
    """Raise, until the day ends, each limit of that kind which governs the asker's chat."""

    asker: Asker
    tokens: int = 0
    money: float = 0
    agent: str | None = None

"""Transactions of budgets: debiting a turn, alerting, and refusing the next one."""

from collections.abc import Sequence
from datetime import datetime, time, timedelta

from holdfast.actors.ledger import conversations, mailbox, rooms
from holdfast.actors.ledger.books import Books, Value, conflict, transaction
from holdfast.actors.ledger.outbox import post, tell_owners
from holdfast.actors.words import budgets as words
from holdfast.actors.words import guests
from holdfast.protocol import timetable
from holdfast.protocol.config_values import Allowance
from holdfast.protocol.messages.spending import Account, ReadUsage, TopUp, Usage
from holdfast.protocol.records import Route
from holdfast.protocol.routing import guest_of, is_guest
from holdfast.protocol.states import ReceiptState

AGENT, GUESTS = "agent", "guests"
ALERTS = (95, 75)  # per cent
LISTED = 1000


def debit(books: Books, turn: int, usage: Usage) -> None:
    origin, author, generation, conversation = books.one(
        "SELECT route, author, generation, conversation FROM turns WHERE id = ?", turn
    )
    route = payer(books, conversation, origin)
    tokens = usage.input_tokens + usage.output_tokens + usage.cached_tokens
    cost = _reported_cost(books, generation, usage)
    priced = cost or _price(books, usage)
    counted, guessed = (0, tokens) if usage.is_estimate else (tokens, 0)
    money, guessed_money = (0, priced) if usage.is_estimate and not cost else (priced, 0)
    guessed += counted * usage.unreported_calls
    if money and not cost:  # a reported cost covers them
        guessed_money = money * usage.unreported_calls
    for scope in _scopes(books, route):
        books.run(
            "INSERT INTO spending (day, scope, tokens, money, estimated_tokens, estimated_money, "
            "unpriced_tokens, rated_money) VALUES (?, ?, ?3, ?4, ?5, ?6, ?7, ?8) "
            "ON CONFLICT DO UPDATE SET tokens = tokens + ?3, money = money + ?4, "
            "rated_money = rated_money + ?8, estimated_tokens = estimated_tokens + ?5, "
            "estimated_money = estimated_money + ?6, unpriced_tokens = unpriced_tokens + ?7",
            *(_today(books), scope, counted, money or 0, guessed, guessed_money or 0),
            tokens if priced is None else 0,
            0 if cost else money or 0,
        )
    if not _has_limits(books):
        return
    books.audit("budget.debited", turn=turn, tokens=tokens, money=priced, guess=usage.is_estimate)
    for account in _accounts(books, route):
        _alert(books, account, route, author)
        if priced is None and tokens and account.money_limit:
            warning, once = words.no_rate(usage.model), f"no-rate:{usage.model}"
            post(books, _keeper(books, route), warning, key=once)


def payer(books: Books, conversation: int, route: Route) -> Route:
    """A guest's turns are charged to the guest, wherever they write."""
    home = conversations.home(books, conversation) if books.launch.agent.guests else route
    return guest_of(home) if is_guest(home) else route


def exhausted(books: Books, route: Route) -> Account | None:
    """Only what the agent has reported counts here; but a guest is refused on an estimate too."""
    accounts = _accounts(books, route) if _has_limits(books) else ()
    return next((a for a in accounts if a.share(with_estimates=is_guest(route)) >= 1), None)


def of_agent(books: Books) -> Account:
    return _account(books, AGENT)


def refuse(books: Books, receipts: Sequence[int], account: Account) -> None:
    for receipt in receipts:
        books.move(receipt, ReceiptState.REFUSED, reason="budget_exhausted")
    route, target = books.one("SELECT route, target FROM receipts WHERE id = ?", receipts[-1])
    books.attest("budget.refused", route, "holdfast", receipt=receipts[-1], scope=account.scope)
    books.wake_readers(route)
    if is_guest(target):
        post(books, route, guests.NO_BUDGET, receipt=receipts[0], outcome="budget_exhausted")
    else:
        said = words.exhausted(account, books.now_ms)
        post(books, route, said, receipt=receipts[-1], outcome="budget_exhausted")


@transaction
def read_usage(request: ReadUsage, books: Books) -> list[Account]:
    if request.asker.chat:
        return _accounts(books, request.asker.chat)
    routes = books.column(
        "SELECT scope FROM spending WHERE day = ? AND scope != ? ORDER BY tokens DESC LIMIT ?",
        *(_today(books), AGENT, LISTED),
    )
    return [_account(books, scope) for scope in (AGENT, *routes)]


@transaction
def top_up(request: TopUp, books: Books) -> list[Account]:
    asker, day = request.asker, _today(books)
    is_amount = 0 <= request.tokens <= 1e15 and 0 <= request.money <= 1e12
    if not (is_amount and (request.tokens or request.money)):
        raise conflict(words.NO_AMOUNT)
    accounts = _accounts(books, asker.chat) if asker.chat else [_account(books, AGENT)]
    scopes = [
        each.scope
        for each in accounts
        if (request.tokens and each.token_limit) or (request.money and each.money_limit)
    ]
    if not scopes:
        raise conflict(words.NO_SUCH_LIMIT)
    for scope in () if books.is_repeat(asker.key) else scopes:
        books.run(
            "INSERT INTO spending (day, scope, added_tokens, added_money) VALUES (?, ?, ?3, ?4) "
            "ON CONFLICT DO UPDATE SET added_tokens = added_tokens + ?3, "
            "added_money = added_money + ?4",
            *(day, scope, request.tokens, request.money),
        )
        _note_level(books, scope, _level(_account(books, scope)))
        amount: dict[str, Value] = {"tokens": request.tokens, "money": request.money}
        books.audit(
            "budget.topped_up", route=asker.chat, author=asker.person, scope=scope, **amount
        )
    return [_account(books, each.scope) for each in accounts]


def _reported_cost(books: Books, generation: int, usage: Usage) -> float | None:
    if usage.session_cost is None or usage.currency != books.launch.agent.budget.currency:
        return None
    total, lease = usage.session_cost, books.sender.epoch
    seen, floor, last_lease = books.one(
        "SELECT cost_seen, cost_floor, cost_lease FROM generations WHERE id = ?", generation
    )
    # claude saves its total only at a clean exit, so a crash takes it back by one process.
    before: float = next(each for each in (seen, floor, 0) if each <= total)
    floor = floor if lease == last_lease else before
    books.update("generations", generation, cost_seen=total, cost_floor=floor, cost_lease=lease)
    return total - before


def _price(books: Books, usage: Usage) -> float | None:
    rates = books.launch.agent.budget.rates
    if (rate := rates.get(usage.model or "*", rates.get("*"))) is None:
        return None
    cached = usage.cached_tokens * (rate.input if rate.cached is None else rate.cached)
    return (usage.input_tokens * rate.input + usage.output_tokens * rate.output + cached) / 1e6


def _has_limits(books: Books) -> bool:
    budget = books.launch.agent.budget
    return bool(budget.tokens or budget.money or budget.routes or books.launch.agent.guests)


def _scopes(books: Books, route: Route) -> list[str]:
    """A chat's topics share its account, unless one has a budget of its own."""
    if is_guest(route):
        return [route, GUESTS, AGENT]
    names, budgets = rooms.names_of(books, route), books.launch.agent.budget.routes
    return [next((name for name in names if name in budgets), names[-1]), AGENT]


def _allowance(books: Books, scope: str) -> Allowance:
    budget, table = books.launch.agent.budget, books.launch.agent.guests
    if table and (scope == GUESTS or is_guest(scope)):
        return table.all_budget if scope == GUESTS else table.budget
    return (
        budget if scope == AGENT else budget.routes.get(scope, budget.routes.get("*", Allowance()))
    )


def _accounts(books: Books, route: Route) -> list[Account]:
    return [_account(books, scope) for scope in _scopes(books, route)]


def _account(books: Books, scope: str) -> Account:
    tokens, money, guessed, guessed_money, unpriced, rated, more_tokens, more_money = books.row(
        "SELECT tokens, money, estimated_tokens, estimated_money, unpriced_tokens, rated_money, "
        "added_tokens, added_money FROM spending WHERE day = ? AND scope = ?",
        *(_today(books), scope),
    ) or (0, 0.0, 0, 0.0, 0, 0.0, 0, 0.0)
    agent, limit = books.launch.agent, _allowance(books, scope)
    now = timetable.local(books.now_ms, agent.timezone)
    midnight = datetime.combine(now.date() + timedelta(days=1), time(), now.tzinfo)
    return Account(
        *(books.launch.agent_name, scope, tokens, money, guessed, guessed_money),
        token_limit=limit.tokens and limit.tokens + more_tokens,
        money_limit=limit.money and limit.money + more_money,
        currency=agent.budget.currency,
        resets_ms=int(midnight.timestamp()) * 1000,
        unpriced_tokens=unpriced,
        rated_money=rated,
    )


def _today(books: Books) -> str:
    return timetable.local(books.now_ms, books.launch.agent.timezone).date().isoformat()


def _level(account: Account) -> int:
    return next((level for level in ALERTS if account.share(with_estimates=True) >= level / 100), 0)


def _note_level(books: Books, scope: str, level: int) -> None:
    books.run(
        "UPDATE spending SET alerted = ? WHERE day = ? AND scope = ?", level, _today(books), scope
    )


def _alert(books: Books, account: Account, route: Route, author: str) -> None:
    level, scope = _level(account), account.scope
    if books.row(
        "SELECT 1 FROM spending WHERE day = ? AND scope = ? AND alerted < ?",
        *(_today(books), scope, level),
    ):
        _note_level(books, scope, level)
        books.attest("budget.alert", route, author, scope=scope, percent=level)
        if scope == AGENT and books.owner_routes:
            tell_owners(books, words.alert(account, level))
        elif is_guest(route):
            post(books, books.keeper, words.alert(account, level))
        else:
            post(books, mailbox.attendant(books, route), words.alert(account, level))


def _keeper(books: Books, route: Route) -> Route:
    is_elsewhere = books.owner_routes or is_guest(route)
    return books.keeper if is_elsewhere else mailbox.attendant(books, route)

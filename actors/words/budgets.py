"""Words about budgets."""

from collections.abc import Sequence

from holdfast.actors.words.phrases import duration, excerpt, paragraphs
from holdfast.protocol.messages.spending import Account
from holdfast.protocol.records import Message
from holdfast.protocol.routing import is_guest

NO_SUCH_LIMIT = "There is no limit of that kind to raise here."
NO_AMOUNT = "That is no amount to add."
USAGE = Message("Write /usage, or /usage add 200k for tokens, or /usage add $5 for money.")


def _whose(account: Account) -> str:
    others = {"agent": "the agent", "guests": "all guests"}
    return account.scope if is_guest(account.scope) else others.get(account.scope, "this chat")


def money(amount: float) -> str:
    return f"{amount:,.2f}" if amount >= 0.1 or not amount else f"{amount:.4f}"


def figures(account: Account) -> str:
    of_tokens = f" of {account.token_limit:,}" if account.token_limit else ""
    parts = [f"{account.tokens:,}{of_tokens} tokens"]
    if account.money or account.money_limit:
        of_money = f" of {money(account.money_limit)}" if account.money_limit else ""
        parts.append(f"{money(account.money)}{of_money} {account.currency}")
    return " and ".join(parts)


def _estimate(account: Account) -> str:
    if not account.estimated_tokens:
        return ""
    cost = account.estimated_money
    worth = f" ({money(cost)} {account.currency})" if cost else ""
    return (
        f"\nAbout {account.estimated_tokens:,} more tokens{worth} are estimated, where the agent "
        "reported none. An estimate only warns."
    )


def standing(accounts: Sequence[Account], now_ms: int) -> Message:
    def entry(account: Account) -> str:
        is_short = account.unpriced_tokens and account.money_limit
        unpriced = f"\n{account.unpriced_tokens:,} tokens had no price." if is_short else ""
        head = f"{_whose(account).capitalize()} today: {figures(account)}, as the agent reported."
        rated = f"\nOf the money, {money(account.rated_money)} is worked out from budget.rates."
        return head + (rated if account.rated_money else "") + _estimate(account) + unpriced

    reset = f"The day ends in {duration((accounts[0].resets_ms - now_ms) / 1000)}."
    return Message(paragraphs(*map(entry, accounts), reset))


def alert(account: Account, percent: int) -> Message:
    head = f"Over {percent}% of today's budget for {_whose(account)} is used: {figures(account)}."
    is_spent = account.share(with_estimates=False) >= 1
    effect = " No turn starts until the day ends, unless the owner adds to it with /usage add."
    return Message(head + effect * is_spent + _estimate(account))


def exhausted(account: Account, now_ms: int) -> Message:
    return Message(
        f"The agent was not asked: today's budget for {_whose(account)} is used up. It starts anew "
        f"in {duration((account.resets_ms - now_ms) / 1000)}, or the owner can /usage add to it."
    )


def no_rate(model: str | None) -> Message:
    return Message(
        f"The model {excerpt(model or 'in use')} has no price, so only its tokens are counted and "
        "a money limit does not hold it. Add it to budget.rates."
    )


def other_currency(currency: str) -> Message:
    return Message(f"The budget is kept in {currency}. Write such as /usage add 5 {currency}.")

"""`holdfast usage`: today's spending, and topping a budget up."""

import click

from holdfast.actors.words.budgets import figures
from holdfast.protocol.client import Client
from holdfast.protocol.records import Route
from holdfast.supervisor.cli.options import (
    Target,
    agent_option,
    chat_option,
    json_option,
    target_options,
)
from holdfast.supervisor.cli.output import show_json, show_table


@click.command()
@target_options
@click.option("--add-tokens", type=click.IntRange(0, 10**15), default=0, metavar="N")
@click.option("--add-money", type=click.FloatRange(0, 1e12), default=0.0, metavar="AMOUNT")
@chat_option
@agent_option
@json_option
def usage(
    target: Target,
    add_tokens: int,
    add_money: float,
    chat: Route | None,
    agent: str | None,
    as_json: bool,
) -> None:
    """Show what was spent today, or raise today's limits."""
    with Client(target.state_dir) as client:
        if add_tokens or add_money:
            accounts = client.top_up(
                tokens=add_tokens, money=add_money, conversation=chat, agent=agent
            )
        else:
            accounts = client.usage(conversation=chat, agent=agent)
    if as_json:
        show_json(accounts)
    else:
        rows = [[each.scope, figures(each), f"{each.estimated_tokens:,}"] for each in accounts]
        show_table(["SCOPE", "REPORTED BY THE AGENT", "MORE TOKENS, ESTIMATED"], rows)

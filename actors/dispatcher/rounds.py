"""One round of the dispatcher: all that it wants changed, given an agenda."""

from collections.abc import Mapping

from msgspec.structs import replace

from holdfast.actors.dispatcher.arrivals import decide
from holdfast.actors.dispatcher.places import plan
from holdfast.protocol.config import Agent
from holdfast.protocol.config_values import Access
from holdfast.protocol.messages.dispatch import Agenda, Change, Prepare
from holdfast.protocol.rooms import following
from holdfast.protocol.states import ReceiptState


def next_changes(agenda: Agenda, agent: Agent, access: Mapping[str, Access]) -> tuple[Change, ...]:
    """A command goes before the start of a turn, which it may be meant to prevent.

    A message goes after it, and is decided in the next round, when it can be told its place.
    """
    if moves := agenda.moves:
        agent = replace(agent, routes=following(agent.routes, moves))
        access = {name: replace(a, groups=following(a.groups, moves)) for name, a in access.items()}
    decided = [(arrival, decide(arrival, agent, access)) for arrival in agenda.arrivals]
    urgent = tuple(a for a, d in decided if d.verdict is ReceiptState.COMPLETED or d.effects)
    planned = tuple(plan(replace(agenda, arrivals=urgent), agent))
    starting = {change.conversation for change in planned if isinstance(change, Prepare)}
    due = (d for a, d in decided if not (a.conversation and a.conversation.id in starting))
    return (*due, *planned)

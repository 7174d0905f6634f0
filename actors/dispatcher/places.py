"""Which conversations get an agent process, and which inputs form their next turns."""

import itertools
import math
from collections.abc import Iterator

from holdfast.protocol.config import Agent
from holdfast.protocol.messages.dispatch import (
    Agenda,
    Change,
    Conversation,
    Grant,
    Lease,
    Prepare,
    Retire,
    TellCrowded,
    Unpark,
)
from holdfast.protocol.states import LeaseState

_ENDING = (LeaseState.RETIRING, LeaseState.LINGERING)


def plan(agenda: Agenda, agent: Agent) -> Iterator[Change]:
    if agenda.draining:
        return
    # What has just come in may yet join the queue, or stop it.
    undecided = {arrival.conversation.id for arrival in agenda.arrivals if arrival.conversation}
    leases = [c.lease for c in agenda.conversations if c.lease]
    free = agent.max_processes - len(leases)
    freeing = sum(lease.state is LeaseState.RETIRING for lease in leases)
    wanting = sorted((c for c in agenda.conversations if _has_work(c, agent)), key=_waits_since)
    idle = sorted(
        (c.lease for c in agenda.conversations if c.lease and _is_idle(c) and c not in wanting),
        key=lambda lease: lease.idle_since_ms or 0,
    )

    starved = False
    for conversation in wanting:
        lease = conversation.lease
        if conversation.id in undecided or (lease and lease.state in _ENDING):
            continue
        if lease and starved and lease.idle_since_ms and lease.resumable:
            starved = False  # a busy chat must not keep its place from one that has waited longer
            yield Retire(lease.id)
        elif lease or free > 0:
            free -= lease is None
            yield (
                _next_turn(conversation)
                if _can_run(conversation, agent)
                else Grant(conversation.id)
            )
        elif freeing:
            freeing -= 1
        elif idle:
            yield Retire(idle.pop(0).id)
        elif conversation.queue:
            starved = True
            yield TellCrowded(conversation.id)

    yield from (Retire(lease.id) for lease in idle if _retires_ms(lease, agent) <= agenda.now_ms)
    yield from (Unpark(c.id) for c in agenda.conversations if _unparks_ms(c) <= agenda.now_ms)


def next_deadline_ms(agenda: Agenda, agent: Agent) -> float:
    """When `plan` has something new to say although nothing has happened."""
    deadlines = itertools.chain(
        (_unparks_ms(c) for c in agenda.conversations),
        (_retires_ms(c.lease, agent) for c in agenda.conversations if c.lease),
    )
    return min((due_ms for due_ms in deadlines if due_ms > agenda.now_ms), default=math.inf)


def _can_run(conversation: Conversation, agent: Agent) -> bool:
    if not conversation.queue or conversation.turn or conversation.park:
        return False
    return not (conversation.held and agent.after_hold == "wait")


def _has_work(conversation: Conversation, agent: Agent) -> bool:
    """A process is also started just to search its history for an interrupted turn."""
    to_search = conversation.unchecked and not (conversation.lease or conversation.park)
    return to_search or _can_run(conversation, agent)


def _is_idle(conversation: Conversation) -> bool:
    return conversation.lease is not None and conversation.lease.idle_since_ms is not None


def _waits_since(conversation: Conversation) -> float:
    return conversation.queue[0].receipt if conversation.queue else math.inf


def _next_turn(conversation: Conversation) -> Prepare:
    """The head of the queue, as far as it is of one route and one origin."""
    head = conversation.queue[0]
    together = itertools.takewhile(
        lambda other: (other.route, other.decision) == (head.route, head.decision),
        conversation.queue,
    )
    return Prepare(conversation.id, conversation.generation, tuple(w.receipt for w in together))


def _retires_ms(lease: Lease, agent: Agent) -> float:
    """An agent that would lose its context is retired only to make room."""
    if lease.idle_since_ms is None or not (lease.resumable and agent.idle_timeout_s):
        return math.inf
    return lease.idle_since_ms + agent.idle_timeout_s * 1000


def _unparks_ms(conversation: Conversation) -> float:
    return (conversation.park and conversation.park.retry_ms) or math.inf

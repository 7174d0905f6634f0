"""The dispatcher actor: surveys the ledger, decides, and waits for something to change."""

from holdfast.actors.dispatcher.arrivals import decide
from holdfast.actors.dispatcher.places import next_deadline_ms, plan
from holdfast.actors.runloop import Actor
from holdfast.protocol import topics
from holdfast.protocol.link import RECHECK_S
from holdfast.protocol.log import log
from holdfast.protocol.messages.dispatch import Arrival, Change, Decide, Survey


async def run(actor: Actor) -> None:
    async def dispatch() -> None:
        async with actor.open_ledger(topics.DISPATCHER) as ledger:
            with ledger.listen(topics.DISPATCHER) as bell:
                changes: tuple[Change, ...] = ()
                while True:
                    agenda = await ledger.ask(Survey(changes))
                    decisions = [_decide(actor, arrival) for arrival in agenda.arrivals]
                    asked, changes = changes, (*decisions, *plan(agenda, actor.agent))
                    if not changes or (changes == asked and not decisions):
                        changes = ()
                        due_s = (next_deadline_ms(agenda, actor.agent) - agenda.now_ms) / 1000
                        await bell.wait(min(due_s, RECHECK_S))

    await actor.until_stopped(dispatch)


def _decide(actor: Actor, arrival: Arrival) -> Decide:
    decision = decide(arrival, actor.agent, actor.launch.access)
    if decision.forget_text:  # the operator's way to learn an id that is yet to be listed
        log.info("input.not_allowed", route=arrival.input.route, sender=arrival.input.sender)
    return decision

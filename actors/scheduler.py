"""The scheduler actor: the only owner of stored deadlines, and the ledger's hands for files.

It sleeps until the next deadline, so the number of schedules costs it nothing.
"""

from functools import partial

import trio

from holdfast.actors import memory
from holdfast.actors.runloop import Actor
from holdfast.actors.words import memory as words
from holdfast.protocol import topics
from holdfast.protocol.link import Ledger
from holdfast.protocol.messages.memory import Chore, ChoreKind, EndChore, NextChores
from holdfast.protocol.messages.upkeep import MeetDeadlines
from holdfast.protocol.paths import AgentPaths
from holdfast.protocol.records import Message

# Deadlines are in wall-clock time, which jumps, and goes on while a host is suspended.
RECHECK_S = 30


async def run(actor: Actor) -> None:
    async with actor.open_ledger(topics.SCHEDULER, topics.CHORES) as ledger:
        await actor.until_stopped(partial(_keep_time, ledger), partial(_do_chores, actor, ledger))


async def _keep_time(ledger: Ledger) -> None:
    with ledger.listen(topics.SCHEDULER) as bell:
        while True:
            left_ms = await ledger.ask(MeetDeadlines())
            await bell.wait(RECHECK_S if left_ms is None else min(left_ms / 1000, RECHECK_S))


async def _do_chores(actor: Actor, ledger: Ledger) -> None:
    with ledger.listen(topics.CHORES) as bell:
        while True:
            chores = await ledger.ask(NextChores())
            for chore in chores:
                await ledger.ask(await trio.to_thread.run_sync(carry_out, chore, actor.paths))
            if not chores:
                await bell.wait(RECHECK_S)


def carry_out(chore: Chore, paths: AgentPaths) -> EndChore:
    file = paths.memory(chore.chat)
    try:
        match chore.kind:
            case ChoreKind.REMEMBER:
                is_new = memory.append(file, chore.text)
                return EndChore(chore.id, words.remembered(is_new), is_new)
            case ChoreKind.FORGET:
                removed = memory.forget(file, chore.text)
                return EndChore(chore.id, words.forgotten(removed), bool(removed))
            case ChoreKind.RECALL:
                return EndChore(chore.id, words.shown(memory.read(file).decode()))
    except memory.Refused as refusal:
        return EndChore(chore.id, Message(str(refusal)), failed=True)

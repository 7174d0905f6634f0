"""The session actor: starts the agent, does its conversation's work piece by piece, and ends it."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import TypeVar

import trio

from holdfast.actors.runloop import Actor
from holdfast.actors.session.keeper import Keeper
from holdfast.actors.session.process import AgentProcess
from holdfast.actors.session.turn import Turn
from holdfast.protocol import topics
from holdfast.protocol.link import Bell, Ledger
from holdfast.protocol.log import log
from holdfast.protocol.messages.session import (
    BeginTurn,
    EndTurn,
    InterruptTurn,
    ReadOrders,
    StartFailed,
)

RETIRE_PATIENCE_S = 6.0

T = TypeVar("T")


async def run(actor: Actor) -> None:
    lease = actor.launch.sender.epoch
    async with actor.open_ledger(topics.session(lease)) as ledger:
        with ledger.listen(topics.session(lease)) as bell:
            process = AgentProcess(actor.agent, actor.paths.tree(lease))
            async with process.owning():
                last_word = await _serve(actor, ledger, bell, process)
            if last_word:  # said only now, so that whoever hears it finds no tool still at work
                await ledger.ask(last_word)


async def _serve(
    actor: Actor, ledger: Ledger, bell: Bell, process: AgentProcess
) -> StartFailed | InterruptTurn | EndTurn | None:
    keeper = Keeper(actor.agent, ledger, process, bell)
    died = process.connection.closed
    while True:
        await keeper.describe()
        orders = await ledger.ask(ReadOrders())
        if orders.retire:
            process.patience_s = RETIRE_PATIENCE_S
        if orders.retire or actor.stopping.is_set():
            return None
        if keeper.session and died.is_set():
            log.warning("agent.died", how=await process.last_words())
            return None

        # A new session needs no old one, which may be just what the agent cannot start with.
        if orders.errand and (keeper.session or orders.errand.kind.rotates):
            work = partial(keeper.run_errand, orders.errand)
        elif keeper.session is None:
            work = partial(keeper.open, orders)
        elif orders.turn and (job := await ledger.ask(BeginTurn(orders.turn))):
            outcome = await Turn(actor, ledger, bell, process, keeper.session, job).run()
            if isinstance(outcome, InterruptTurn) or outcome.retire:
                return outcome
            await ledger.ask(outcome)
            continue
        else:
            await _first_of(bell.wait, actor.stopping.wait, died.wait)
            continue
        if failure := await _first_of(work, actor.stopping.wait):
            return failure


async def _first_of(*waits: Callable[[], Awaitable[T | None]]) -> T | None:
    results = []

    async def race(wait: Callable[[], Awaitable[T | None]]) -> None:
        results.append(await wait())
        nursery.cancel_scope.cancel()

    async with trio.open_nursery() as nursery:
        for wait in waits:
            nursery.start_soon(race, wait)
    return results[0]

"""The session actor: starts the agent, runs its conversation's turns one by one, and ends it."""

from collections.abc import Awaitable, Callable

import trio

from holdfast.actors.runloop import Actor
from holdfast.actors.session.opening import open_session
from holdfast.actors.session.process import AgentProcess
from holdfast.actors.session.turn import Turn
from holdfast.protocol import topics
from holdfast.protocol.link import Bell, Ledger
from holdfast.protocol.log import log
from holdfast.protocol.messages.session import (
    BeginTurn,
    InterruptTurn,
    Opened,
    Orders,
    ReadOrders,
    StartFailed,
)

RETIRE_PATIENCE_S = 6.0


async def run(actor: Actor) -> None:
    lease = actor.launch.sender.epoch
    async with actor.open_ledger(topics.session(lease)) as ledger:
        with ledger.listen(topics.session(lease)) as bell:
            orders = await ledger.ask(ReadOrders())
            if orders.retire:
                return
            process = AgentProcess(actor.agent, actor.paths.tree(lease))
            async with process.owning():
                bad_news = await _serve(actor, ledger, bell, process, orders)
            if bad_news:  # told only now, so that whoever hears it finds no tool still at work
                await ledger.ask(bad_news)


async def _serve(
    actor: Actor, ledger: Ledger, bell: Bell, process: AgentProcess, orders: Orders
) -> StartFailed | InterruptTurn | None:
    opened = await _open_unless_stopped(actor, process, orders)
    if not isinstance(opened, Opened):
        return opened
    await ledger.ask(opened)

    while True:
        orders = await ledger.ask(ReadOrders())
        if process.connection.closed.is_set():
            log.warning("agent.died", how=await process.last_words())
            return None
        if orders.retire or actor.stopping.is_set():
            process.patience_s = RETIRE_PATIENCE_S if orders.retire else process.patience_s
            return None
        if orders.turn and (job := await ledger.ask(BeginTurn(orders.turn))):
            outcome = await Turn(actor, ledger, process, opened.session_id, job).run()
            if isinstance(outcome, InterruptTurn):
                return outcome
            await ledger.ask(outcome)
        await _first_of(bell.wait, actor.stopping.wait, process.connection.closed.wait)


async def _open_unless_stopped(
    actor: Actor, process: AgentProcess, orders: Orders
) -> Opened | StartFailed | None:
    result = None

    async def attempt() -> None:
        nonlocal result
        result = await open_session(process, actor.agent, orders)

    await _first_of(attempt, actor.stopping.wait)
    return result


async def _first_of(*waits: Callable[[], Awaitable[None]]) -> None:
    async def race(wait: Callable[[], Awaitable[None]]) -> None:
        await wait()
        nursery.cancel_scope.cancel()

    async with trio.open_nursery() as nursery:
        for wait in waits:
            nursery.start_soon(race, wait)

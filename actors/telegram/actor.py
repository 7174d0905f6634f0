"""The Telegram actor: it polls, acknowledges taps and delivers, and none waits for another."""

from contextlib import aclosing, suppress
from functools import partial

import trio

from holdfast.actors.channel.delivery import deliver
from holdfast.actors.channel.pacing import Pacer
from holdfast.actors.runloop import Actor
from holdfast.actors.telegram.api import Api, Failure, Method
from holdfast.actors.telegram.inbound import CHANNEL, Update, query_id_of, to_input
from holdfast.actors.telegram.outbound import BOT_RATE, CHAT_RATE, Outbound
from holdfast.actors.telegram.polling import poll
from holdfast.protocol import topics
from holdfast.protocol.log import log
from holdfast.protocol.messages.channel import Receive
from holdfast.protocol.records import InputKind

WAITING_TAPS = 100
TAP_TIMEOUT_S = 5


class AnswerCallbackQuery(Method, frozen=True):
    callback_query_id: str


async def run(actor: Actor) -> None:
    table = actor.agent.telegram
    assert table, "the actor is started only for an agent that has the table"
    pacer = Pacer(CHAT_RATE, BOT_RATE) if table.pacing else Pacer()
    taps, waiting_taps = trio.open_memory_channel[str](WAITING_TAPS)

    async def store(updates: list[Update]) -> None:
        inputs = [to_input(update, polling.bot_id) for update in updates]
        await ledger.ask(Receive(inputs))
        for stored in inputs:
            pacer.credit(stored.route)
            if stored.kind is InputKind.TAP:
                with suppress(trio.WouldBlock):
                    taps.send_nowait(query_id_of(stored))

    async with (
        aclosing(Api(table)) as polling,
        aclosing(Api(table)) as sending,
        actor.open_ledger(topics.channel(CHANNEL)) as ledger,
        trio.open_nursery() as nursery,
    ):
        nursery.start_soon(deliver, actor, ledger, CHANNEL, Outbound(sending), pacer)
        await actor.until_stopped(
            partial(poll, polling, store, actor.report),
            partial(_acknowledge_taps, sending, waiting_taps),
        )


async def _acknowledge_taps(api: Api, query_ids: trio.MemoryReceiveChannel[str]) -> None:
    """Best effort: the tap is stored already, and this only stops its button's spinner."""
    async for query_id in query_ids:
        try:
            await api.call(AnswerCallbackQuery(query_id), bool, TAP_TIMEOUT_S)
        except Failure as failure:
            log.info("tap.unacknowledged", cause=str(failure))

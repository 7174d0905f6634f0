"""The DingTalk actor: it listens, delivers, fetches and reacts; none waits for another."""

from contextlib import aclosing
from functools import partial

import trio

from holdfast.actors.channel.delivery import deliver
from holdfast.actors.channel.fetching import fetch_files
from holdfast.actors.channel.pacing import Pacer
from holdfast.actors.channel.presence import present
from holdfast.actors.channel.stream import receive
from holdfast.actors.channel.troubles import Troubles
from holdfast.actors.dingtalk.api import Api
from holdfast.actors.dingtalk.inbound import CHANNEL, Inbound
from holdfast.actors.dingtalk.outbound import Outbound
from holdfast.actors.dingtalk.pacing import DingTalkPacer
from holdfast.actors.dingtalk.places import Places
from holdfast.actors.dingtalk.stage import DingTalkStage
from holdfast.actors.dingtalk.wire import DingTalkWire
from holdfast.actors.runloop import Actor
from holdfast.protocol import topics


async def run(actor: Actor) -> None:
    table = actor.agent.dingtalk
    assert table, "the actor is started only for an agent that has the table"
    places, troubles = Places(table), Troubles(actor.report)
    pacer = DingTalkPacer(places) if table.pacing else Pacer()
    wakes = (topics.channel(CHANNEL), topics.presence(CHANNEL), topics.fetches(CHANNEL))
    async with (
        aclosing(Api(table)) as api,
        actor.open_ledger(*wakes) as ledger,
        trio.open_nursery() as nursery,
    ):
        wire = DingTalkWire(table, api, Inbound(table, places))
        outbound = Outbound(api, places, table.card_template_id, actor.paths.outgoing, troubles)
        nursery.start_soon(receive, actor, ledger, wire, pacer, table.proxy, troubles.of_connection)
        nursery.start_soon(deliver, actor, ledger, CHANNEL, outbound, pacer)
        react = partial(present, ledger, CHANNEL, DingTalkStage(api, places), pacer, previews=False)
        await actor.until_stopped(
            partial(fetch_files, actor, ledger, CHANNEL, api), *([react] if table.reactions else [])
        )

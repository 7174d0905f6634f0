"""The scheduler actor: the only owner of stored deadlines. It sleeps until the next one."""

from holdfast.actors.runloop import Actor
from holdfast.protocol import topics
from holdfast.protocol.messages.upkeep import MeetDeadlines

# Deadlines are in wall-clock time, which jumps, and goes on while a host is suspended.
RECHECK_S = 30


async def run(actor: Actor) -> None:
    async def keep_time() -> None:
        async with actor.open_ledger(topics.SCHEDULER) as ledger:
            with ledger.listen(topics.SCHEDULER) as bell:
                while True:
                    left_ms = await ledger.ask(MeetDeadlines())
                    await bell.wait(
                        RECHECK_S if left_ms is None else min(left_ms / 1000, RECHECK_S)
                    )

    await actor.until_stopped(keep_time)

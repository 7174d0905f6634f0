"""The session actors: one for each lease in a ledger, and nothing left of it afterwards."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import trio

from holdfast.actors import processes
from holdfast.actors.processes import Census, Process, Tree
from holdfast.protocol import topics
from holdfast.protocol.link import RECHECK_S, Ledger
from holdfast.protocol.log import log
from holdfast.protocol.messages.dispatch import Lease, Retire, TellCrowded
from holdfast.protocol.messages.host import ListLeases, Outdate, Release
from holdfast.protocol.paths import HostPaths
from holdfast.protocol.states import LeaseState
from holdfast.supervisor.child import Child, Household

CROWDED_RECHECK_S = 0.25
RESWEEP_S = 10


@dataclass
class Seat:
    agent: str
    lease: Lease  # as last seen
    child: Child | None = None  # None while it waits for a place on the host


class Sessions:
    def __init__(self, home: Household, ledgers: Mapping[str, Ledger]) -> None:
        self._home = home
        self._ledgers = ledgers
        self._paths = HostPaths(home.config.state_dir)
        self._seats: dict[tuple[str, int], Seat] = {}
        self._closing = False
        self.starts = trio.Lock()  # while a reload holds it, no session starts

    @property
    def children(self) -> list[Child]:
        return [seat.child for seat in self._seats.values() if seat.child]

    async def follow(self, agent: str) -> None:
        ledger = self._ledgers[agent]
        newest = 0
        with ledger.listen(topics.SUPERVISOR) as bell:
            async with trio.open_nursery() as nursery:
                while True:
                    for lease in await ledger.ask(ListLeases()):
                        if lease.id > newest:
                            newest = lease.id
                            self._seats[agent, lease.id] = seat = Seat(agent, lease)
                            nursery.start_soon(self._attend, seat)
                    await bell.wait(RECHECK_S)

    async def outdate(self, agent: str) -> tuple[int, int]:
        """Have an agent's sessions replaced once idle. Returns how many will be, and will not."""
        live = [lease for (name, lease), s in self._seats.items() if name == agent and s.child]
        leases = await self._ledgers[agent].ask(Outdate(live))
        kept = sum(lease.state is LeaseState.READY and not lease.resumable for lease in leases)
        return len(leases) - kept, kept

    async def close(self) -> None:
        """Stop them all. Returns when their turns are held and their processes gone."""
        self._closing = True
        async with trio.open_nursery() as nursery:
            for child in self.children:
                nursery.start_soon(child.stop)
        while self._seats:  # noqa: ASYNC110
            await trio.sleep(0.01)

    async def sweep(self, records: list[Path], term_s: float = processes.TERM_S) -> bool:
        """End the recorded trees, and whatever has strayed here. True if the trees are gone."""
        trees = list(filter(None, map(Tree.load, records)))
        strays = await self._home.spawner.strays()

        def recorded(census: Census) -> set[Process]:
            return {process for tree in trees for process in tree.find(census)}

        # A stray that cannot be ended may be another conversation's, so it blocks only its own.
        await processes.sweep(lambda census: strays | recorded(census), term_s)
        census = Census()
        if survivors := census.families(recorded(census)):
            log.error("agent.lingers", pids=sorted(process.pid for process in survivors))
            return False
        for record in records:
            record.unlink(missing_ok=True)
        return True

    async def _attend(self, seat: Seat) -> None:
        lease, ledger = seat.lease, self._ledgers[seat.agent]
        if lease.state is not LeaseState.LINGERING and await self._find_place(seat):
            seat.child = Child(self._home, seat.agent, "session", lease.conversation)
            await seat.child.run_once(lease.id)
        record = self._paths.agent(seat.agent).tree(lease.id)
        while not await self.sweep([record]):
            await ledger.ask(Release(lease.id, swept=False))
            await trio.sleep(RESWEEP_S)
        await ledger.ask(Release(lease.id, swept=True))
        del self._seats[seat.agent, lease.id]

    async def _find_place(self, seat: Seat) -> bool:
        """Wait until the host's own `max_processes` has room, first come first served."""
        while True:
            async with self.starts:
                limit = self._home.config.max_processes
            if self._closing:
                return False
            if limit is None or list(self._seats.values()).index(seat) < limit:
                return True
            await self._make_room(seat, limit)
            await trio.sleep(CROWDED_RECHECK_S)

    async def _make_room(self, waiting: Seat, limit: int) -> None:
        with trio.move_on_after(RECHECK_S):  # one agent's ledger may be down
            for agent, ledger in self._ledgers.items():
                for lease in await ledger.ask(ListLeases()):
                    if seat := self._seats.get((agent, lease.id)):
                        seat.lease = lease
        seats = list(self._seats.values())
        ending = sum(seat.lease.state is LeaseState.RETIRING for seat in seats)
        if seats.index(waiting) - ending < limit:
            return
        if idle := [seat for seat in seats if seat.lease.idle_since_ms is not None]:
            oldest = min(idle, key=lambda seat: seat.lease.idle_since_ms or 0)
            await self._ledgers[oldest.agent].ask(Retire(oldest.lease.id))
        else:
            await self._ledgers[waiting.agent].ask(TellCrowded(waiting.lease.conversation))

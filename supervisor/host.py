"""The supervisor: starts each agent's actors in order, keeps them running, and stops them."""

import os
import signal
import socket
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack
from functools import partial

import trio
import zmq

from holdfast.actors.processes import set_name
from holdfast.actors.words.phrases import duration
from holdfast.protocol import topics
from holdfast.protocol.config import Config
from holdfast.protocol.frames import Sender
from holdfast.protocol.link import Ledger, open_ledger
from holdfast.protocol.lock import take_lock
from holdfast.protocol.log import log, start_logging
from holdfast.protocol.messages.control import ActorState
from holdfast.protocol.messages.host import Drain, IsFlushed
from holdfast.protocol.paths import HostPaths
from holdfast.protocol.publisher import Publisher
from holdfast.protocol.transport import Endpoint
from holdfast.supervisor import roster
from holdfast.supervisor.child import STOP_S, Child, Household
from holdfast.supervisor.companion import Companion
from holdfast.supervisor.control import Control
from holdfast.supervisor.handover import Handover
from holdfast.supervisor.sessions import Sessions
from holdfast.supervisor.spawner import Spawner

LOCK_PATIENCE_S = 1
FLUSH_S = 5
LOG_BYTES = 8 * 1024 * 1024


class CannotStart(Exception):
    """The text says why, and what to do."""


def serve(handover: Handover, fork_server: tuple[int, socket.socket]) -> int:
    """Run the host until it is told to stop. The exit status is the companion's, if it left."""
    set_name("holdfast")
    config, companion = handover.config, handover.companion
    paths = HostPaths(config.state_dir)
    try:
        paths.create()
        if (lock := take_lock(paths.lock, LOCK_PATIENCE_S)) is None:
            raise CannotStart(f"holdfast is already running on {paths.root}.")
        for agent in config.agents:
            paths.agent(agent).create()
        terminal = os.dup(2)
        if companion:
            _log_to_file(paths)
    except OSError as error:
        raise CannotStart(
            f"The state directory {paths.root} cannot be used ({error}). Mend it, or set another."
        ) from error
    start_logging(actor="supervisor")
    chat = Companion(companion, terminal) if companion else None
    try:
        with lock:
            failure, status = trio.run(_run, config, fork_server, chat)
    finally:
        os.dup2(terminal, 2)
    if failure:
        raise CannotStart(failure)
    return status


def _log_to_file(paths: HostPaths) -> None:
    if paths.log.exists() and paths.log.stat().st_size > LOG_BYTES:
        paths.log.rename(paths.log.with_suffix(".log.old"))
    descriptor = os.open(paths.log, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
    os.dup2(descriptor, 2)
    os.close(descriptor)


async def _run(
    config: Config, fork_server: tuple[int, socket.socket], companion: Companion | None
) -> tuple[str | None, int]:
    paths = HostPaths(config.state_dir)
    async with AsyncExitStack() as stack:
        stops = [signal.SIGTERM, signal.SIGINT]
        if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as it is under nohup
            stops.append(signal.SIGHUP)
        signals = stack.enter_context(trio.open_signal_receiver(*stops))
        publisher = stack.enter_context(Publisher(paths.events))
        publish = partial(publisher.publish, topics.CHANGES)
        home = Household(config, Spawner(roster.needed_by(config), fork_server), publish)
        sender = Sender(home.run, "supervisor", 1)
        ledgers = {
            agent: await stack.enter_async_context(
                open_ledger(paths.agent(agent), sender, topics.SUPERVISOR, topics.channel("cli"))
            )
            for agent in config.agents
        }
        host = Host(home, ledgers)
        calls = stack.enter_context(Endpoint(zmq.ROUTER))
        calls.socket.bind(paths.control.endpoint)

        services = await stack.enter_async_context(trio.open_nursery())
        await services.start(home.spawner.reaper.run)
        services.start_soon(publisher.greet_subscribers)
        services.start_soon(host.control.serve, calls, publisher)
        services.start_soon(host.obey, signals)
        if companion:
            services.start_soon(host.accompany, companion)
        failure = await host.run()
        status = await companion.dismiss() if companion else 0
        services.cancel_scope.cancel()
    return failure, status


class Host:
    def __init__(self, home: Household, ledgers: Mapping[str, Ledger]) -> None:
        self._home = home
        self._ledgers = ledgers
        self._paths = HostPaths(home.config.state_dir)
        self._families = {
            name: [Child(home, name, actor) for actor in roster.permanent(agent)]
            for name, agent in home.config.agents.items()
        }
        self._sessions = Sessions(home, ledgers)
        self.control = Control(home, ledgers, self._children)
        self._started = trio.Event()
        self._stop = trio.Event()
        self._life = trio.CancelScope()

    def _children(self) -> list[Child]:
        permanent = [child for family in self._families.values() for child in family]
        return permanent + self._sessions.children

    async def run(self) -> str | None:
        """Returns, with no process left, when stopped; or with the reason why it cannot start."""
        failure = None
        try:
            with self._life:
                await self._sweep_all()
                async with trio.open_nursery() as tasks:
                    if not (failure := await self._start(tasks)):
                        await self._stop.wait()
                        await self._wind_down()
                    tasks.cancel_scope.cancel()
        finally:
            with trio.CancelScope(shield=True):
                await self._leave_nothing()
        log.info("host.stopped")
        return failure

    async def obey(self, signals: AsyncIterator[int]) -> None:
        """A signal begins the stop. One that comes during it, whatever began it, cuts it short."""
        async for number in signals:
            if self._stop.is_set() and number != signal.SIGHUP:  # a closed terminal is in no hurry
                log.warning("host.stopping_at_once")
                self._life.cancel()
            self._stop.set()

    async def accompany(self, companion: Companion) -> None:
        await self._started.wait()
        await companion.run(self._home.spawner.reaper)
        self._stop.set()
        if not all([await ledger.ask(Drain()) for ledger in self._ledgers.values()]):
            companion.tell(
                f"Waiting up to {duration(self._home.config.shutdown_grace_s)} for the running "
                "turn. Ctrl-C stops at once, and the turn is then held."
            )

    async def _start(self, tasks: trio.Nursery) -> str | None:
        ledgers = [family[0] for family in self._families.values()]
        for ledger in ledgers:
            tasks.start_soon(ledger.keep)
        for ledger in ledgers:
            await ledger.until(ActorState.RUNNING, ActorState.FAILING)
        if all(ledger.state is ActorState.FAILING for ledger in ledgers):
            return "\n".join(f"{ledger.agent}: {ledger.trouble}" for ledger in ledgers)
        for agent, (_, *others) in self._families.items():
            tasks.start_soon(self._sessions.follow, agent)
            for child in others:
                tasks.start_soon(child.keep)
        log.info("host.started", agents=",".join(self._families), state_dir=str(self._paths.root))
        self._started.set()
        return None

    async def _wind_down(self) -> None:
        """Running turns get their grace; then their answers and holds get a moment to go out."""
        config = self._home.config
        self.control.stopping = True
        log.info("host.stopping", grace_s=config.shutdown_grace_s)
        working = [name for name, (ledger, *_) in self._families.items() if not ledger.is_fatal]
        await self._poll({agent: Drain() for agent in working}, config.shutdown_grace_s)
        with trio.move_on_after(STOP_S + FLUSH_S):
            await self._sessions.close()
        flushes = {agent: IsFlushed(list(config.agents[agent].access)) for agent in working}
        await self._poll(flushes, FLUSH_S)

        async def stop_in_reverse(family: list[Child]) -> None:
            for child in reversed(family):
                await child.stop()

        async with trio.open_nursery() as nursery:
            for family in self._families.values():
                nursery.start_soon(stop_in_reverse, family)

    async def _poll(self, questions: Mapping[str, Drain | IsFlushed], within_s: float) -> None:
        async def until_true(ledger: Ledger, question: Drain | IsFlushed) -> None:
            while not await ledger.ask(question):  # noqa: ASYNC110
                await trio.sleep(0.05)

        with trio.move_on_after(within_s):
            async with trio.open_nursery() as nursery:
                for agent, question in questions.items():
                    nursery.start_soon(until_true, self._ledgers[agent], question)

    async def _sweep_all(self, **patience: float) -> None:
        """Also the trees of agents that have since left the configuration."""
        await self._sessions.sweep(sorted(self._paths.agents.glob("*/trees/*.json")), **patience)

    async def _leave_nothing(self) -> None:
        with trio.move_on_after(STOP_S):
            for child in self._children():
                await child.kill_and_wait()
        await self._home.spawner.close()
        await self._sweep_all(term_s=0)
        self._home.spawner.reaper.collect()

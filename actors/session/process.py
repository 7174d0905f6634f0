"""An agent's process, from its start until the last of its descendants is gone."""

import os
import re
import subprocess
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import partial
from pathlib import Path
from typing import IO

import trio

from holdfast.actors import processes
from holdfast.actors.processes import Census, Exit, Process, Reaper, Tree
from holdfast.actors.session.acp import mend
from holdfast.actors.session.outfit import Outfit
from holdfast.actors.session.rpc import Connection
from holdfast.protocol.config import Agent
from holdfast.protocol.kernel import become_subreaper
from holdfast.protocol.log import log, redact

STDERR_BYTES = 8192
DRAIN_S = 0.3
TOOL_EXIT_S = 0.5

_SECRET_NAME = re.compile("KEY|TOKEN|SECRET|PASSWORD")
_COLOURS = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")


class AgentProcess:
    def __init__(self, agent: Agent, outfit: Outfit, record: Path) -> None:
        self.outfit = outfit
        self.command = outfit.command
        self.connection = Connection()
        self.patience_s = 1.0  # for it to exit by itself, once its input is closed
        self._cwd = agent.cwd
        self._record = record
        self._tree = Tree()
        self._furniture: frozenset[Process] = frozenset()
        self._exit = Exit()
        self._stderr = bytearray()
        self._stderr_ended = trio.Event()
        self._environment = outfit.environment | {processes.MARKER_VARIABLE: self._tree.marker}

    @asynccontextmanager
    async def owning(self) -> AsyncIterator[None]:
        """Whatever `start` starts inside this block has ended when the block is left."""
        become_subreaper()
        self._reaper = Reaper()
        async with trio.open_nursery() as self._nursery:
            await self._nursery.start(self._reaper.run)
            try:
                yield
            finally:
                with trio.CancelScope(shield=True):
                    await self._end()
                self._nursery.cancel_scope.cancel()

    def start(self) -> None:
        """Raises `OSError`."""
        self._tree.save(self._record)
        pipe = subprocess.PIPE
        # Kept, because a dropped Popen would race the reaper for the exit status.
        self._child = child = subprocess.Popen(
            self.command,
            cwd=self._cwd,
            env=self._environment,
            stdin=pipe,
            stdout=pipe,
            stderr=pipe,
            start_new_session=True,
            **self.outfit.account.credentials,
        )
        self._exit = self._reaper.expect(child.pid)
        self._nursery.start_soon(self.connection.write, _stream(child.stdin))
        self._nursery.start_soon(self.connection.read, _stream(child.stdout))
        self._nursery.start_soon(self._keep_stderr, _stream(child.stderr))
        self._nursery.start_soon(self._notice_exit)
        self.record_tree()
        log.info("agent.started", pid=child.pid)

    def record_tree(self) -> None:
        """Note who is there now, for the sake of tools that drop the marker."""
        members = frozenset(processes.descendants(Census()))
        if members != self._tree.members:
            self._tree.members = members
            with suppress(OSError):  # on a full disk the older record still holds the marker
                self._tree.save(self._record)

    async def newcomers_leave(self, since_ticks: int) -> bool:
        """Whether all that has started since then ends by itself in a moment."""
        with trio.move_on_after(TOOL_EXIT_S):
            while self._newcomers(since_ticks, Census()):  # noqa: ASYNC110
                await trio.sleep(0.02)
            return True
        return False

    async def end_newcomers(self, since_ticks: int) -> bool:
        """False if any outlives it."""
        return not await processes.sweep(partial(self._newcomers, since_ticks))

    def _newcomers(self, since_ticks: int, census: Census) -> set[Process]:
        return {
            process
            for process in processes.descendants(census)
            if process.started_ticks >= since_ticks and process not in self._furniture
        }

    def note_ready(self) -> None:
        """What runs now belongs to the agent itself, and to none of its turns."""
        self.record_tree()
        self._furniture = self._tree.members

    async def last_words(self) -> str:
        """How it ended and what it last complained of, to follow "The agent"."""
        with trio.move_on_after(1):
            await self._exit.came.wait()
            await self._stderr_ended.wait()
        ending = str(self._exit) if self._exit.came.is_set() else "closed its output"
        return f"{self.connection.cause or ending}.{self.complaint()}"

    def complaint(self) -> str:
        text = self.presentable(_COLOURS.sub("", self._stderr.decode(errors="replace")), -600)
        return f" It said:\n{text}" if text else ""

    def presentable(self, text: str, keep_chars: int = 1000) -> str:
        """The start (or, if negative, the end) of an agent's own words, without its keys."""
        keys = (v for k, v in self.outfit.variables if _SECRET_NAME.search(k) and len(v) >= 8)
        text = redact(mend(text), keys).strip()
        return text[:keep_chars] if keep_chars > 0 else text[keep_chars:]

    async def _keep_stderr(self, stream: trio.abc.ReceiveStream) -> None:
        async with stream:
            async for chunk in stream:
                self._stderr += chunk
                del self._stderr[:-STDERR_BYTES]
        self._stderr_ended.set()

    async def _notice_exit(self) -> None:
        await self._exit.came.wait()
        await trio.sleep(DRAIN_S)  # a tool may keep the pipe open, so its end may never come
        self.connection.close()

    async def _end(self) -> None:
        self.connection.close()
        with trio.move_on_after(self.patience_s):
            while processes.descendants(Census()) and not self._exit.came.is_set():
                with trio.move_on_after(0.1):
                    await self._exit.came.wait()
        await processes.sweep(processes.descendants)
        self._reaper.collect()


def _stream(pipe: IO[bytes] | None) -> trio.lowlevel.FdStream:
    assert pipe
    with pipe:
        return trio.lowlevel.FdStream(os.dup(pipe.fileno()))

"""Owning processes: reaping children, and finding and ending all that an agent has started.

Agents start tools in process groups of their own, so a group is no handle on them. A process
counts as part of an agent's tree only on proof: it descends from a member, it was recorded with
its start time, or it carries the tree's random marker in its environment.
"""

import os
import secrets
import signal
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import msgspec
import trio

from holdfast.protocol import kernel

MARKER_VARIABLE = "HOLDFAST_TREE"
TERM_S = 2.0
KILL_S = 3.0


class Process(NamedTuple):
    """A pid with its start time, which no later process shares."""

    pid: int
    started_ticks: int


def ticks_now() -> int:
    """The time on the clock of `started_ticks`."""
    return int(time.clock_gettime(time.CLOCK_BOOTTIME) * os.sysconf("SC_CLK_TCK"))


def _stat(pid: int) -> tuple[Process, int] | None:
    """A live process and its parent's pid."""
    try:
        fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
    except OSError:
        return None
    # A process whose first thread has ended shows as a zombie while its others run.
    dead = not fields or (fields[0] in b"ZX" and int(fields[17]) <= 1)
    return None if dead else (Process(pid, int(fields[19])), int(fields[1]))


def identify(pid: int) -> Process | None:
    return found[0] if (found := _stat(pid)) else None


def send_signal(process: Process, number: signal.Signals) -> None:
    with suppress(ProcessLookupError, PermissionError):
        handle = kernel.pidfd_open(process.pid)
        try:
            if identify(process.pid) == process:  # checked with the handle open, so no reuse
                kernel.pidfd_send_signal(handle, number)
        finally:
            os.close(handle)


class Census:
    """The host's live processes at one moment."""

    def __init__(self) -> None:
        pids = (int(entry.name) for entry in os.scandir("/proc") if entry.name.isdigit())
        self.parents = dict(filter(None, map(_stat, pids)))
        self._children = defaultdict(set)
        for process, parent in self.parents.items():
            self._children[parent].add(process)

    def children(self, pid: int) -> set[Process]:
        return self._children[pid]

    def families(self, roots: Iterable[Process]) -> set[Process]:
        """Those of `roots` that live, and their descendants; but never this process or its own."""
        found: set[Process] = set()
        frontier = [root for root in roots if root in self.parents]
        while frontier:
            process = frontier.pop()
            if process not in found and process.pid != os.getpid():
                found.add(process)
                frontier += self._children[process.pid]
        return found


Finder = Callable[[Census], Iterable[Process]]


def descendants(census: Census) -> set[Process]:
    return census.families(census.children(os.getpid()))


async def sweep(find: Finder, term_s: float = TERM_S) -> set[Process]:
    """TERM, then KILL, what `find` names and its descendants. Returns those that outlive both."""
    alive: set[Process] = set()
    asked: set[Process] = set()
    kill_at = trio.current_time() + term_s
    while True:
        census = Census()
        # What was once found stays found, even when it has lost the parent that proved it.
        alive = census.families(alive.union(find(census)))
        if not alive or trio.current_time() > kill_at + KILL_S:
            return alive
        for process in alive:
            if trio.current_time() >= kill_at:
                send_signal(process, signal.SIGKILL)
            elif process not in asked:
                send_signal(process, signal.SIGTERM)
                send_signal(process, signal.SIGCONT)
        asked |= alive
        await trio.sleep(0.02)


class Tree(msgspec.Struct):
    """The record by which an agent's processes are found when their session is gone."""

    marker: str = msgspec.field(default_factory=lambda: secrets.token_hex(16))
    boot: str = msgspec.field(default_factory=lambda: _boot_id())
    members: frozenset[Process] = frozenset()

    @classmethod
    def load(cls, path: Path) -> "Tree | None":
        """None if no process of it can be alive. It is not synced: a power cut ends them too."""
        try:
            tree = msgspec.json.decode(path.read_bytes(), type=cls)
        except (FileNotFoundError, msgspec.DecodeError):
            return None
        return tree if tree.boot == _boot_id() else None

    def save(self, path: Path) -> None:
        draft = path.with_suffix(".new")
        draft.write_bytes(msgspec.json.encode(self))
        draft.rename(path)

    def find(self, census: Census) -> set[Process]:
        # A holdfast that an agent started carries the marker too, and must not end itself.
        own = descendants(census) if os.environ.get(MARKER_VARIABLE) == self.marker else set()
        return {p for p in census.parents if p in self.members or self._marks(p)} - own

    def _marks(self, process: Process) -> bool:
        try:
            environment = Path(f"/proc/{process.pid}/environ").read_bytes()
        except OSError:
            return False
        return f"{MARKER_VARIABLE}={self.marker}".encode() in environment.split(b"\0")


def _boot_id() -> str:
    return Path("/proc/sys/kernel/random/boot_id").read_text().strip()


class Exit:
    """The end of a child, once it has come."""

    def __init__(self) -> None:
        self.came = trio.Event()
        self.status = 0  # negative for a signal

    def __str__(self) -> str:
        if self.status < 0:
            return f"was ended by signal {-self.status} ({signal.strsignal(-self.status)})"
        return f"exited with status {self.status}"


class Reaper:
    """Collects every child that ends, adopted ones included."""

    def __init__(self) -> None:
        self.paused = trio.Lock()  # hold it until a new child's pid is known
        self._expected: dict[int, Exit] = {}

    def expect(self, pid: int) -> Exit:
        return self._expected.setdefault(pid, Exit())

    def knows(self, pid: int) -> bool:
        return pid in self._expected

    async def run(self, task_status: trio.TaskStatus[None] = trio.TASK_STATUS_IGNORED) -> None:
        with trio.open_signal_receiver(signal.SIGCHLD) as signals:
            task_status.started()
            async for _ in signals:
                async with self.paused:
                    self.collect()

    def collect(self) -> None:
        with suppress(ChildProcessError):
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                if expected := self._expected.pop(ended[0], None):
                    expected.status = os.waitstatus_to_exitcode(ended[1])
                    expected.came.set()

"""A run's figures set against the targets, as a table or as JSON."""

import json
from dataclasses import asdict, dataclass

from tests.bench.idling import Idling
from tests.bench.machine import Machine
from tests.bench.memory import Memory
from tests.bench.timing import Times

MAX_RATIO = 5
MAX_START_S = 1.5
MAX_MEMORY_MB = 120
MAX_STOP_MS = 100
MAX_IDLE_PERCENT = 0.05  # of a core, more than with no job
LETTERS = 1000
JOBS = 10_000


@dataclass(frozen=True)
class Target:
    name: str
    measured: float
    limit: float
    unit: str

    @property
    def met(self):
        return self.measured <= self.limit


@dataclass(frozen=True)
class Report:
    machine: Machine
    round_trip: Times
    baseline: Times
    start: Times
    memory: Memory
    stop: Times
    stop_behind_letters: Times
    stop_in_flood: Times
    idling: Idling

    @property
    def targets(self):
        ratio = self.round_trip.median_ms / self.baseline.median_ms
        return [
            Target("round trip / baseline", ratio, MAX_RATIO, "x"),
            Target("exec to first poll", self.start.median_ms / 1000, MAX_START_S, "s"),
            Target("PSS, as if alone", self.memory.alone_mb, MAX_MEMORY_MB, "MB"),
            Target("signed stop", self.stop.median_ms, MAX_STOP_MS, "ms"),
            Target(
                f"stop, {LETTERS:,} letters", self.stop_behind_letters.median_ms, MAX_STOP_MS, "ms"
            ),
            Target(f"idle, {JOBS:,} jobs", self.idling.added_percent, MAX_IDLE_PERCENT, "%"),
        ]

    def as_json(self):
        targets = [asdict(target) | {"met": target.met} for target in self.targets]
        return json.dumps(asdict(self) | {"targets": targets}, indent=2)

    def as_table(self):
        sections = [
            self._machine(),
            self._times(),
            self._memory(),
            self._idling(),
            self._verdicts(),
        ]
        return "\n\n".join("\n".join(lines) for lines in sections)

    def _machine(self):
        machine = self.machine
        yield f"{machine.processor}, {machine.cores} cores, load {machine.load:.2f}"
        yield f"Linux {machine.kernel}, {machine.filesystem}, Python {machine.python}"

    def _times(self):
        yield _row("Time, ms", "median", "p90", "samples")
        for name, times in [
            ("round trip, holdfast", self.round_trip),
            ("round trip, baseline", self.baseline),
            ("exec to first poll", self.start),
            ("signed stop", self.stop),
            (f"stop, {LETTERS:,} letters", self.stop_behind_letters),
            ("stop in their flood", self.stop_in_flood),
        ]:
            yield _row(name, f"{times.median_ms:.2f}", f"{times.p90_ms:.2f}", times.count)

    def _memory(self):
        yield _row("Memory, MB", "PSS", "anonymous")
        for share in self.memory.processes:
            yield _row(share.name, f"{share.pss_mb:.1f}", f"{share.anonymous_mb:.1f}")
        yield _row("total", f"{self.memory.pss_mb:.1f}")
        yield _row("total, as if alone", f"{self.memory.alone_mb:.1f}")

    def _idling(self):
        yield _row("Idle, % of a core", "no job", f"{JOBS:,}")
        shares = (self.idling.without_percent, self.idling.with_jobs_percent)
        yield _row("scheduler and ledger", *(f"{share:.4f}" for share in shares))

    def _verdicts(self):
        yield _row("Target", "measured", "at most")
        for target in self.targets:
            yield _row(
                target.name,
                f"{target.measured:.2f} {target.unit}",
                f"{target.limit:g} {target.unit}",
                "met" if target.met else "MISSED",
            )


def _row(name, *cells):
    return f"{name:<22}" + "".join(f"{cell:>11}" for cell in cells)

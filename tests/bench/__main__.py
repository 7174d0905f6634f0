"""The benchmark's command line."""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from tests.bench import gateways
from tests.bench.idling import watch_idling
from tests.bench.machine import Machine
from tests.bench.memory import weigh
from tests.bench.report import JOBS, LETTERS, Report
from tests.bench.stops import time_stops, time_stops_in_floods
from tests.bench.timing import time_round_trips, time_starts

# Not /tmp, which is often in memory, where a sync costs nothing.
SCRATCH = Path(__file__).resolve().parents[2] / "build"
SAMPLES = click.IntRange(min=2)


def measure(folder, rounds, starts, stops, idle_s):
    machine = Machine.holding(folder)
    start = time_starts(folder, starts)
    with gateways.product(folder / "product") as product:
        with gateways.baseline(folder / "baseline") as baseline:
            ours, theirs = time_round_trips([product, baseline], rounds)
        memory = weigh(product.processes())
    stop, behind_letters = (time_stops(folder / f"stop-{n}", stops, n) for n in (0, LETTERS))
    in_flood = time_stops_in_floods(folder / "floods", LETTERS)
    idling = watch_idling(folder / "idling", JOBS, idle_s)
    return Report(machine, ours, theirs, start, memory, stop, behind_letters, in_flood, idling)


@click.command(context_settings={"show_default": True})
@click.option("--rounds", type=SAMPLES, default=300, help="Round trips to time on each side.")
@click.option("--starts", type=SAMPLES, default=7, help="Starts to time.")
@click.option("--stops", type=SAMPLES, default=50, help="Signed stops to time in each setting.")
@click.option("--idle", "idle_s", type=SAMPLES, default=60, help="Seconds to watch idle hosts.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON instead of a table.")
def main(rounds, starts, stops, idle_s, as_json):
    """Measure speed, memory and idle CPU. Exits with 1 if a target is missed."""
    SCRATCH.mkdir(exist_ok=True)
    with TemporaryDirectory(prefix="bench-", dir=SCRATCH) as folder:
        report = measure(Path(folder), rounds, starts, stops, idle_s)
    click.echo(report.as_json() if as_json else report.as_table())
    sys.exit(0 if all(target.met for target in report.targets) else 1)


if __name__ == "__main__":
    main()

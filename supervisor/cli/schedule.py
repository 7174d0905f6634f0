"""`holdfast schedule`: what `/schedule` does, for any chat."""

import re

import click

from holdfast.actors.words import jobs as words
from holdfast.protocol.client import Client
from holdfast.protocol.messages.control import DEFAULT_CONVERSATION
from holdfast.protocol.messages.jobs import (
    AddJob,
    ChangeJob,
    Job,
    JobAction,
    ListJobs,
    SwitchJobs,
)
from holdfast.protocol.records import Asker, Route
from holdfast.supervisor.cli.options import (
    Target,
    agent_option,
    chat_option,
    json_option,
    target_options,
    utf8,
)
from holdfast.supervisor.cli.output import show, show_json, show_table

FORMS = """\b
  holdfast schedule "0 9 * * 1-5" TEXT --conversation telegram:-100123
  holdfast schedule in 20m TEXT
  holdfast schedule at 2027-01-05 09:00 tz=Asia/Tokyo late=30m label=WORD TEXT
  holdfast schedule list
  holdfast schedule cancel|disable|enable|run NUMBER
  holdfast schedule off|on"""


@click.command(epilog=FORMS)
@click.argument("line", nargs=-1, type=utf8)
@target_options
@chat_option
@agent_option
@json_option
def schedule(
    target: Target, line: tuple[str, ...], chat: Route | None, agent: str | None, as_json: bool
) -> None:
    """Make, list and change schedules. A new one is for this terminal unless you name a chat."""
    result: Job | list[Job] | None
    with Client(target.state_dir) as client:
        match line:
            case () | ("list",):
                result = jobs = _all(client, chat, agent)
                if not as_json:
                    _show(jobs)
                    return
            case ("on" | "off" as position,):
                result = client.call(SwitchJobs(position == "on", Asker(), agent))
                said = words.switched(position == "on")
            case ("cancel" | "disable" | "enable" | "run" as verb, *rest):
                if not re.fullmatch("[0-9]{1,18}", number := " ".join(rest)):
                    raise click.UsageError(f"{verb} takes a number from `holdfast schedule list`.")
                result = client.call(ChangeJob(int(number), JobAction(verb), Asker(), agent))
                said = words.changed(result, JobAction(verb))
            case _:
                asker = Asker(chat or Route(DEFAULT_CONVERSATION))
                result = client.call(AddJob(" ".join(line).removeprefix("add "), asker, agent))
                said = words.added(result)
    if as_json:
        show_json(result)
    else:
        show(said.text.replace("/schedule ", "holdfast schedule "))


def _all(client: Client, chat: Route | None, agent: str | None) -> list[Job]:
    jobs: list[Job] = []
    while page := client.call(ListJobs(Asker(chat), jobs[-1].id if jobs else 0, 200, agent)):
        jobs += page
    return jobs


def _show(jobs: list[Job]) -> None:
    if not jobs:
        show("There is no schedule. `holdfast schedule --help` shows how to make one.")
        return
    rows = [
        [
            *(job.id, job.route, job.label, job.cron or "once", job.timezone),
            words.moment(job.next_ms[0], job.timezone) if job.next_ms else "disabled",
            job.obstacle or words.last_run(job),
        ]
        for job in jobs
    ]
    show_table(["ID", "CHAT", "LABEL", "WHEN", "ZONE", "NEXT", "LAST"], rows)

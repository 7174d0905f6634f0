"""Words about schedules."""

from collections.abc import Sequence

from holdfast.actors.words.phrases import duration, excerpt, paragraphs, quote
from holdfast.protocol import timetable
from holdfast.protocol.messages.jobs import Job, JobAction
from holdfast.protocol.records import Button, Message

LISTED = 30
SILENCE = "NOTHING_TO_REPORT"  # the answer of a firing that is not delivered

SWITCHED_OFF = "schedules are switched off"
ROUTE_NOT_LISTED = "this chat is not among schedules.routes"
NOT_SERVED = "this chat is no longer served"
CANNOT_REACH = "this platform cannot write to a chat unasked"
QUIET_HOURS = "it fell in the quiet hours"
NO_BUDGET = "today's budget is used up"
STILL_WAITING = "its last firing is still waiting"
TOO_LATE = "it was past its lateness limit"
MOVED = "the working directory has changed since it was made"
WITHDRAWN = "it was withdrawn before it ran"

NO_SUCH_JOB = "There is no such schedule here. /schedule list shows those there are."
USAGE = Message(
    """/schedule "0 9 * * 1-5" TEXT: on weekdays at 9
/schedule in 20m TEXT
/schedule at 2027-01-05 09:00 TEXT
Before TEXT you can put tz=Asia/Tokyo, late=30m (leave out a later run) and label=WORD.

/schedule list; cancel, disable, enable or run NUMBER
/schedule off, /schedule on: for all chats (owner)"""
)

_DONE = {
    JobAction.CANCEL: "Cancelled",
    JobAction.DISABLE: "Disabled",
    JobAction.ENABLE: "Enabled",
    JobAction.RUN: "Running now",
}


def moment(at_ms: int, zone: str) -> str:
    time = timetable.local(at_ms, zone)
    return f"{time:%a} {time.day} {time:%b %Y, %H:%M}"


def rhythm(job: Job) -> str:
    return f"{timetable.explain(job.cron) if job.cron else 'Once'} ({job.timezone})"


def added(job: Job) -> Message:
    late = job.late_ms and f"A run that is over {duration(job.late_ms / 1000)} late is left out."
    lines = [
        f"Schedule {job.id}: {quote(job.label)}",
        rhythm(job),
        f"Next: {'; '.join(moment(at_ms, job.timezone) for at_ms in job.next_ms)}",
        late,
        job.obstacle and f"It cannot fire at present: {job.obstacle}.",
        f"/schedule cancel {job.id} removes it.",
    ]
    button = Button("Cancel it", f"/schedule cancel {job.id}")
    return Message("\n".join(line for line in lines if isinstance(line, str)), (button,))


def changed(job: Job, action: JobAction) -> Message:
    coming = job.next_ms[:1] if action is JobAction.ENABLE else ()
    then = "".join(f" Next: {moment(at_ms, job.timezone)}." for at_ms in coming)
    return Message(f"{_DONE[action]}: schedule {job.id}, {quote(job.label)}.{then}", quiet=True)


def switched(on: bool) -> Message:
    return Message("Schedules fire again." if on else "No schedule fires until /schedule on.")


def last_run(job: Job) -> str | None:
    return job.last_status and job.last_status + (
        f": {excerpt(job.last_error, 200)}" if job.last_error else ""
    )


def listing(jobs: Sequence[Job]) -> Message:
    if not jobs:
        return Message("There is no schedule here. /schedule shows how to make one.")
    more = "There are more, which `holdfast schedule list` shows." if jobs[LISTED:] else None
    return Message(paragraphs(*map(_entry, jobs[:LISTED]), more))


def _entry(job: Job) -> str:
    maker = "the agent" if job.by_agent else job.creator
    lines = [
        f"{job.id}. {quote(job.label)}, by {maker}",
        rhythm(job),
        f"Next: {moment(job.next_ms[0], job.timezone)}" if job.next_ms else "Disabled",
        job.last_status and f"Last: {last_run(job)}",
        job.obstacle and f"It cannot fire: {job.obstacle}.",
    ]
    return "\n".join(filter(None, lines))


def not_run(cause: str) -> str:
    return f"It is not run: {cause}."


def did_not_fire(job: int, label: str, cause: str) -> Message:
    text = f"Schedule {job}, {quote(label)}, did not fire: {cause}. It is now disabled."
    return Message(f"{text} /schedule enable {job} or /schedule cancel {job}.")


def gave_up(job: int, label: str, route: str, failures: int, error: str | None) -> Message:
    return Message(
        f"Schedule {job}, {quote(label)} in {route}, is disabled after {failures} failures in a "
        f"row. The last: {excerpt(error or '', 300)}\n/schedule enable {job} starts it again."
    )


def cancelled_with_session(labels: Sequence[str]) -> str | None:
    lines = [f"{number}. {quote(label)}" for number, label in enumerate(labels, 1)]
    return (
        "\n".join(["Schedules that the agent had made, now cancelled:", *lines]) if lines else None
    )

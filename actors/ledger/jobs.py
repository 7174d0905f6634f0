"""Transactions of schedules: making, listing and changing them."""

import itertools

from holdfast.actors.ledger import firings, mailbox, rooms, timekeeping, turns
from holdfast.actors.ledger.books import Books, Value, conflict, transaction
from holdfast.actors.ledger.outbox import post
from holdfast.actors.words import jobs as words
from holdfast.actors.words.phrases import excerpt
from holdfast.protocol import timetable, topics
from holdfast.protocol.frames import Code, Refusal
from holdfast.protocol.limits import INPUT_BYTES
from holdfast.protocol.messages.jobs import (
    AddJob,
    AgentsJob,
    ChangeJob,
    Job,
    JobAction,
    ListJobs,
    SwitchJobs,
)
from holdfast.protocol.records import Asker, InputKind, Route, room_of
from holdfast.protocol.rooms import place_of

JOBS = 20_000
AGENTS_JOBS = 50  # of one session
LISTED = 1000
NEXT_TIMES = 3
TEXT_CHARS = 2000  # in a list

_IN_CHAT = "(?1 IS NULL OR route = ?1 OR (route > ?1 || '/' AND route < ?1 || '0'))"


@transaction
def add_job(request: AddJob, books: Books) -> Job:
    return _add(books, request.line, request.asker, None)


def _add(books: Books, line: str, asker: Asker, generation: int | None) -> Job:
    if known := books.value("SELECT id FROM jobs WHERE key = ?", asker.key):
        return read(books, known)
    if asker.chat is None or len(line.encode()) > INPUT_BYTES:
        raise Refusal(Code.INVALID, f"A schedule needs a chat, and at most {INPUT_BYTES:,} bytes.")
    try:
        plan = timetable.read_plan(line, books.launch.agent.timezone, books.now_ms)
    except timetable.Unclear as error:
        raise Refusal(Code.INVALID, str(error)) from None
    if books.value("SELECT count(*) FROM jobs WHERE removed_by IS NULL") >= JOBS:
        raise conflict(f"There are {JOBS:,} schedules already. Cancel some first.")
    group = rooms.group_of(books, asker.chat)
    target = room_of(asker.chat) if group and group.session_scope == "single" else asker.chat
    route = mailbox.attendant(books, asker.chat)
    job = books.insert(
        "jobs",
        key=asker.key,
        route=route,
        target=target,
        creator=asker.person,
        name=asker.name,
        generation=generation,
        cwd=timekeeping.cwd_of(books, target),
        cron=plan.cron,
        zone=plan.zone,
        late_ms=plan.late_ms,
        due_ms=plan.due_ms,
        planned_ms=books.now_ms,
        label=plan.label or excerpt(plan.text, 40),
        text=plan.text,
    )
    books.attest("job.added", route, asker.person, line, job=job, by_agent=bool(generation))
    books.wake(topics.SCHEDULER)
    return read(books, job)


@transaction
def list_jobs(request: ListJobs, books: Books) -> list[Job]:
    jobs = books.column(
        f"SELECT id FROM jobs WHERE removed_by IS NULL AND {_IN_CHAT} AND id > ?2 "
        "ORDER BY id LIMIT ?3",
        *(_chat(books, request.asker), request.after, min(max(request.limit, 0), LISTED)),
    )
    return [read(books, job) for job in jobs]


@transaction
def change_job(request: ChangeJob, books: Books) -> Job:
    asker, job, action = request.asker, request.job, request.action
    found = books.row(
        f"SELECT route, target, cron, zone, due_ms, removed_by FROM jobs WHERE {_IN_CHAT} "
        "AND id = ?2 AND coalesce(removed_by, ?3) = ?3",
        *(None if asker.is_owner else _chat(books, asker), job, asker.key),
    )
    if found is None:
        raise Refusal(Code.NOT_FOUND, words.NO_SUCH_JOB)
    route, target, cron, zone, due_ms, is_repeat = found
    before = read(books, job)
    if is_repeat:
        return before
    match action:
        case JobAction.CANCEL:
            timekeeping.remove(books, job, asker.key)
        case JobAction.DISABLE:
            books.update("jobs", job, enabled=False)
            timekeeping.withdraw(books, "job = ?", job)
        case JobAction.ENABLE:
            due_ms = next(timetable.times_after(cron, zone, books.now_ms), None) if cron else due_ms
            last = books.value("SELECT max(id) FROM firings WHERE job = ?", job) or 0
            fresh: dict[str, Value] = {"cwd": timekeeping.cwd_of(books, target), "forgiven": last}
            books.update("jobs", job, enabled=True, due_ms=due_ms, planned_ms=books.now_ms, **fresh)
            books.wake(topics.SCHEDULER)
        case JobAction.RUN:
            timekeeping.run_now(books, job, asker.key)
    books.attest(f"job.{action}", route, asker.person, job=job)
    return before if action is JobAction.CANCEL else read(books, job)


@transaction
def switch_jobs(request: SwitchJobs, books: Books) -> None:
    books.run("UPDATE ledger SET jobs_off = ?", not request.on)
    books.audit("jobs.on" if request.on else "jobs.off", author=request.asker.person)
    if not request.on:
        timekeeping.withdraw(books, "1")


@transaction
def agents_job(request: AgentsJob, books: Books) -> str:
    turn = turns.at_work(books, request.turn)
    generation, author, target, name, kind = books.one(
        "SELECT generation, author, target, name, kind FROM turns JOIN receipts ON turn = turns.id "
        "WHERE turns.id = ? LIMIT 1",
        turn.id,
    )
    asker = Asker(place_of(target), author, request.call_id, name)
    if request.action == "list":
        return words.listing(list_jobs(ListJobs(asker), books)).text
    if kind != InputKind.LETTER and not all(
        timekeeping.is_trusted(books, p) for p in author.split()
    ):
        raise conflict("Only a turn of an allowed user can change the schedules.")
    if request.action == "cancel" and request.argument.isdecimal():
        change = ChangeJob(int(request.argument[:18]), JobAction.CANCEL, asker)
        reply = words.changed(change_job(change, books), change.action)
    elif request.action != "add":
        raise conflict("The action is add, list, or cancel with a schedule's number.")
    elif kind == InputKind.FIRING:
        raise conflict("A scheduled turn cannot make schedules.")
    elif len(timekeeping.made_in(books, generation)) >= AGENTS_JOBS:
        raise conflict(f"You have {AGENTS_JOBS} schedules here already. Cancel some first.")
    else:
        reply = words.added(_add(books, request.argument, asker, generation))
    chat = mailbox.attendant(books, turn.route)
    post(books, chat, reply, key=f"job:{request.call_id}", turn=turn.id)
    return f"{reply.text}\nThe chat has been told."


def read(books: Books, job: int) -> Job:
    *facts, by_agent, cron, zone, late_ms, enabled, due_ms = books.one(
        f"SELECT route, label, substr(text, 1, {TEXT_CHARS}), creator, generation, cron, zone, "
        "late_ms, enabled, due_ms FROM jobs WHERE id = ?",
        job,
    )
    route, label, text, creator = facts
    later = timetable.times_after(cron, zone, due_ms) if cron and enabled else ()
    next_ms = (due_ms, *itertools.islice(later, NEXT_TIMES - 1)) if enabled else ()
    return Job(
        *(job, books.launch.agent_name, route, label, text, creator, bool(by_agent)),
        *(cron, zone, late_ms, bool(enabled), next_ms),
        *firings.last(books, job),
        obstacle=timekeeping.standing_obstacle(books, route),
    )


def _chat(books: Books, asker: Asker) -> Route | None:
    return asker.chat and room_of(mailbox.attendant(books, asker.chat))

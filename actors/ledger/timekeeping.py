"""Firing what is due, or recording why not."""

from urllib.parse import unquote

from holdfast.actors.ledger import budgets, firings, pairing, queues, rooms
from holdfast.actors.ledger.books import Books, Value, conflict
from holdfast.actors.ledger.outbox import post
from holdfast.actors.words import jobs as words
from holdfast.protocol import timetable, topics
from holdfast.protocol.records import CLI, InputKind, Route, address_of, channel_of, room_of
from holdfast.protocol.states import ReceiptState

BATCH = 50
JUMP_MS = 60 * 1000


def fire_due(books: Books) -> int | None:
    """Returns when the next one is due."""
    now_ms = books.now_ms
    for job, cron, zone in books.rows(
        "SELECT id, cron, zone FROM jobs WHERE enabled AND cron IS NOT NULL AND planned_ms > ?",
        now_ms + JUMP_MS,
    ):  # the clock has been set back; what has fired already is known by its key
        _plan(books, job, cron, zone)
    for job in books.column(
        "SELECT id FROM jobs WHERE enabled AND due_ms <= ? ORDER BY due_ms LIMIT ?", now_ms, BATCH
    ):
        _fire(books, job)
    due_ms: int | None = books.value("SELECT min(due_ms) FROM jobs WHERE enabled")
    return due_ms


def run_now(books: Books, job: int, key: str) -> None:
    """A person asks for it, so neither quiet hours nor lateness apply."""
    if _has_fired(books, f"{job}:{key}"):
        return
    route = books.value("SELECT route FROM jobs WHERE id = ?", job)
    if cause := _defect(books, job) or _obstacle(books, job, route):
        raise conflict(words.not_run(cause))
    _enter(books, job, f"{job}:{key}", books.now_ms)


def remove(books: Books, job: int, by: str) -> None:
    withdraw(books, "job = ?", job)
    books.update("jobs", job, enabled=False, removed_by=by, text="")


def withdraw(books: Books, condition: str, *values: Value) -> None:
    """Take back the firings that no agent has read."""
    for receipt, state, route in books.rows(
        "SELECT receipts.id, state, route FROM firings JOIN receipts ON receipts.id = receipt "
        f"WHERE status = 'waiting' AND state IN ('received', 'queued') AND {condition}",
        *values,
    ):
        if state == ReceiptState.RECEIVED:
            books.move(receipt, ReceiptState.QUEUED)
        queues.cancel(books, queues.select(books, "id = ?", receipt), "schedule_ended", route)


def made_in(books: Books, generation: int) -> list[int]:
    """The schedules that the agent made in a session."""
    return books.column(
        "SELECT id FROM jobs WHERE removed_by IS NULL AND generation = ? ORDER BY id", generation
    )


def cwd_of(books: Books, target: Route) -> str:
    project = books.value(
        "SELECT project FROM routes JOIN conversations ON conversations.id = routes.conversation "
        "JOIN generations ON generations.id = generation WHERE route = ?",
        target,
    )
    agent = books.launch.agent
    known = project if project in agent.projects else None
    return agent.placed(rooms.as_listed(books, target), known).cwd


def is_trusted(books: Books, person: str) -> bool:
    channel, _, sender = person.partition(":")
    access = books.launch.access.get(channel)
    return (
        channel == CLI
        or bool(access and sender in access.allowed)
        or pairing.is_paired(books, person)
    )


def standing_obstacle(books: Books, route: Route) -> str | None:
    """What keeps every job of a route from firing, until a person changes it."""
    table, listed = books.launch.agent.schedules, rooms.as_listed(books, route)
    if not table.enabled or books.value("SELECT jobs_off FROM ledger"):
        return words.SWITCHED_OFF
    if table.routes is not None and not {listed, room_of(listed)} & set(table.routes):
        return words.ROUTE_NOT_LISTED
    if channel_of(route) == CLI:
        return None
    access = books.launch.access.get(channel_of(route))
    if access and not access.reaches_unasked:
        return words.CANNOT_REACH
    person = f"{channel_of(route)}:{unquote(address_of(room_of(route)))}"
    return None if rooms.group_of(books, route) or is_trusted(books, person) else words.NOT_SERVED


def _fire(books: Books, job: int) -> None:
    """Once, however many of its times have passed."""
    route, label, cron, zone, late_ms, due_ms = books.one(
        "SELECT route, label, cron, zone, late_ms, due_ms FROM jobs WHERE id = ?", job
    )
    if cron:
        _plan(books, job, cron, zone)
    if _has_fired(books, key := f"{job}:{due_ms}"):
        return
    if cause := _defect(books, job):
        firings.record(books, job, "failed", cause)
    elif late_ms and _is_late(books, due_ms, late_ms, cron, zone):
        firings.record(books, job, "missed", cause := words.TOO_LATE)
    elif cause := _quiet_hours(books) or _obstacle(books, job, route):
        firings.record(books, job, "skipped", cause)
    else:
        _enter(books, job, key, due_ms)
        if not cron:
            books.update("jobs", job, enabled=False, removed_by="fired", text="")
        return
    if not cron or cause == words.MOVED:  # it would not fire again, so its chat must know
        books.update("jobs", job, enabled=False)
        post(books, route, words.did_not_fire(job, label, cause))


def _plan(books: Books, job: int, cron: str, zone: str) -> None:
    due_ms = next(timetable.times_after(cron, zone, books.now_ms), None)
    books.update("jobs", job, due_ms=due_ms, planned_ms=books.now_ms, enabled=due_ms is not None)


def _has_fired(books: Books, key: str) -> bool:
    return bool(
        books.row("SELECT 1 FROM receipts WHERE source = 'schedule' AND source_id = ?", key)
    )


def _is_late(books: Books, due_ms: int, late_ms: int, cron: str | None, zone: str) -> bool:
    """It is the latest of its times that counts."""
    earliest_ms = books.now_ms - late_ms
    if cron and due_ms < earliest_ms:
        return (
            next(timetable.times_after(cron, zone, earliest_ms - 1), books.now_ms + 1)
            > books.now_ms
        )
    return due_ms < earliest_ms


def _defect(books: Books, job: int) -> str | None:
    target, cwd = books.one("SELECT target, cwd FROM jobs WHERE id = ?", job)
    return words.MOVED if cwd != cwd_of(books, target) else None


def _quiet_hours(books: Books) -> str | None:
    agent = books.launch.agent
    hours, zone = agent.schedules.quiet_hours, agent.schedules.timezone or agent.timezone
    return words.QUIET_HOURS if hours and timetable.is_within(hours, zone, books.now_ms) else None


def _obstacle(books: Books, job: int, route: Route) -> str | None:
    if cause := standing_obstacle(books, route):
        return cause
    if budgets.exhausted(books, route):
        return words.NO_BUDGET
    is_waiting = books.value(
        "SELECT state IN ('received', 'queued', 'prepared') FROM firings "
        "JOIN receipts ON receipts.id = receipt WHERE job = ? ORDER BY firings.id DESC LIMIT 1",
        job,
    )
    return words.STILL_WAITING if is_waiting else None


def _enter(books: Books, job: int, key: str, due_ms: int) -> None:
    route, target, creator, name, text = books.one(
        "SELECT route, target, creator, name, text FROM jobs WHERE id = ?", job
    )
    receipt = books.create(
        ReceiptState.RECEIVED,
        source="schedule",
        source_id=key,
        digest=b"",
        route=route,
        target=target,
        received_ms=books.now_ms,
        sent_ms=due_ms,
        sender=creator,
        name=name,
        kind=InputKind.FIRING,
        shared=rooms.group_of(books, route) is not None,
        text=text,
    )
    firings.record(books, job, "waiting", receipt=receipt)
    books.wake(topics.DISPATCHER)

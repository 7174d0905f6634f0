"""Transactions of `holdfast purge`: counting or erasing all of one chat, a stretch at a time."""

from holdfast.actors.ledger import erasing, leases, rooms, timekeeping, turns
from holdfast.actors.ledger.books import Books, conflict, transaction
from holdfast.actors.ledger.erasing import DELIVERED, FINISHED
from holdfast.protocol import topics
from holdfast.protocol.messages.retention import Purge, Tally
from holdfast.protocol.paths import HostPaths
from holdfast.protocol.records import CLI, MAILBOX, Route, channel_of
from holdfast.protocol.routing import is_guest
from holdfast.protocol.states import DeliveryState, ReceiptState

SCANNED = 500  # rows of one step

_TABLES = ("receipts", "outbox", "audit_texts")  # a stage each; then come the rest, and the files
_FILES = len(_TABLES) + 1
_ENDS = {ReceiptState.RECEIVED: ReceiptState.REFUSED, ReceiptState.HELD: ReceiptState.DISCARDED}

Names = tuple[Route, Route]  # the chat, and the id that it had before a move
Stretch = tuple[Route, Route, int, int]


@transaction
def purge(request: Purge, books: Books) -> Tally:
    chat, (stage, after) = request.asker.chat, request.resume_at
    if chat is None or not 0 <= stage <= _FILES:
        raise conflict("name the chat to purge")
    names = (chat, chat if "/" in chat else rooms.chat_of(books, chat))
    if stage == _FILES:
        is_busy = books.row("SELECT 1 FROM chores WHERE kind = 'erase'")
        return Tally(resume_at=(_FILES, 0) if is_busy else None)
    if request.erase and not after:
        _stop_agents(books, names)
    if stage == len(_TABLES):
        return _rest(books, request, names)
    end = books.value(
        f"SELECT rowid FROM {_TABLES[stage]} WHERE rowid > ? ORDER BY 1 LIMIT 1 OFFSET ?",
        *(after, SCANNED),
    )
    step = (_inputs, _messages, _texts)[stage]
    counts = step(books, (*names, after, end or 2**63 - 1), request.erase)
    return Tally(**counts, resume_at=(stage, end) if end else (stage + 1, 0))


def _within(column: str) -> str:
    """The chat, its topics and its guests."""
    plain = f"iif({column} GLOB 'guest:*', substr({column}, 7), {column}) || '/'"
    return f"(instr({plain}, ?1 || '/') = 1 OR instr({plain}, ?2 || '/') = 1)"


def _homes(books: Books, names: Names) -> dict[int, Route]:
    return dict(
        books.rows(f"SELECT conversation, route FROM routes WHERE {_within('route')}", *names)
    )


def _stop_agents(books: Books, names: Names) -> None:
    for conversation in _homes(books, names):
        if turns.open_turn(books, conversation):
            raise conflict("a turn is running in that chat: /stop it first")
        if lease := leases.of_conversation(books, conversation):
            leases.wind_up(books, lease)


def _inputs(books: Books, stretch: Stretch, erase: bool) -> dict[str, int]:
    rows = books.rows(
        "SELECT id, state, (SELECT count(path) FROM attachments WHERE receipt = receipts.id) "
        f"FROM receipts WHERE id > ?3 AND id <= ?4 AND ({_within('route')} OR {_within('target')})",
        *stretch,
    )
    for receipt, state, _ in rows if erase else ():
        if state == ReceiptState.PREPARED:
            raise conflict("a turn has started in that chat: /stop it first")
        if state not in FINISHED:
            books.move(receipt, _ENDS.get(state, ReceiptState.CANCELLED), reason="purged")
        for delivery in erasing.traces(books, receipt, "delivery"):
            _call_off(books, delivery)
        erasing.erase_input(books, receipt)
    unfinished = sum(state not in FINISHED for _, state, _ in rows)
    return {"inputs": len(rows), "files": sum(row[2] for row in rows), "unfinished": unfinished}


def _messages(books: Books, stretch: Stretch, erase: bool) -> dict[str, int]:
    """A reminder or a listing that went to the owner quotes the chat, and names it."""
    rows = books.rows(
        f"SELECT id, state FROM outbox WHERE id > ?3 AND id <= ?4 AND ({_within('route')} "
        "OR (NOT is_answer AND message GLOB '* ' || ?1 || '[^0-9A-Za-z]*') "
        f"OR (?1 = '{MAILBOX}' AND (channel = 'mail' OR key GLOB 'copy:outgoing:*')))",
        *stretch,
    )
    for delivery, _ in rows if erase else ():
        _call_off(books, delivery)
        erasing.erase_message(books, delivery)
    return {"messages": len(rows), "unfinished": sum(state not in DELIVERED for _, state in rows)}


def _call_off(books: Books, delivery: int) -> None:
    state = books.value("SELECT state FROM outbox WHERE id = ?", delivery)
    if state == DeliveryState.SENDING:
        raise conflict("a message of that chat is being sent: try again in a moment")
    if state and state not in DELIVERED:
        books.move(delivery, DeliveryState.DROPPED)
        books.run(
            "UPDATE holds SET closed_ms = ? WHERE closed_ms IS NULL AND delivery = ?",
            *(books.now_ms, delivery),
        )


def _texts(books: Books, stretch: Stretch, erase: bool) -> dict[str, int]:
    if erase:
        books.run(
            "DELETE FROM audit_texts WHERE entry > ?3 AND entry <= ?4 "
            f"AND EXISTS (SELECT 1 FROM audit WHERE id = entry AND {_within('route')})",
            *stretch,
        )
    return {}


def _rest(books: Books, request: Purge, names: Names) -> Tally:
    """Its schedules, its memory, and its sessions, which are not brought back again."""
    jobs = books.rows(f"SELECT id, removed_by FROM jobs WHERE {_within('route')}", *names)
    schedules = sum(removed_by is None for _, removed_by in jobs)
    if not request.erase:
        return Tally(schedules=schedules)
    for job, _ in jobs:
        timekeeping.remove(books, job, "purge")
        books.update("jobs", job, label="", name=None)
    paths = erasing.paths_of(books)
    for conversation, home in _homes(books, names).items():
        books.update("conversations", conversation, goal=None, park_cause=None, park_retry_ms=None)
        books.run(
            "UPDATE generations SET session_id = NULL, prompted = 0 WHERE conversation = ?",
            conversation,
        )
        erasing.erase_file(books, str(paths.attachments / str(conversation)))
        if is_guest(home):
            erasing.erase_guest_directory(books, home)
    books.run(f"UPDATE pairings SET name = NULL WHERE {_within('route')}", *names)
    erasing.erase_file(books, str(paths.memory(names[1])))
    if channel_of(names[0]) == CLI:
        erasing.erase_file(books, str(HostPaths(books.launch.state_dir).history))
    books.run("UPDATE ledger SET unscrubbed = 1")
    books.attest("chat.purged", names[0], request.asker.person)
    books.queue_changed()
    books.wake(topics.DISPATCHER)
    return Tally(schedules=schedules, resume_at=(_FILES, 0))

"""The dispatcher's view of the ledger."""

import re
from contextlib import suppress

import msgspec
from msgspec.structs import replace

from holdfast.actors.ledger import (
    approvals,
    conversations,
    files,
    goals,
    guests,
    holds,
    leases,
    pairing,
    queues,
    rooms,
    turns,
)
from holdfast.actors.ledger.books import Books, perform, transaction
from holdfast.protocol import topics
from holdfast.protocol.frames import Refusal
from holdfast.protocol.limits import INPUTS_PER_TURN
from holdfast.protocol.messages.dispatch import (
    Activity,
    Agenda,
    Arrival,
    Background,
    Conversation,
    Generation,
    Original,
    Park,
    Survey,
)
from holdfast.protocol.messages.errands import Features
from holdfast.protocol.messages.pairing import ListPairings
from holdfast.protocol.records import Input, InputKind, Quote, person_of
from holdfast.protocol.routing import is_guest
from holdfast.protocol.states import ReceiptState

ARRIVALS = 32
HOLDS = 100
GENERATIONS = 50

# The fields of an input that have a column of the same name.
_STORED = (
    *("source", "source_id", "route", "sender", "text", "kind", "sent_ms", "language", "shared"),
    *("edits", "name", "addressed", "album", "platform_id"),
)


@transaction
def survey(request: Survey, books: Books) -> Agenda:
    for change in request.changes:
        with suppress(Refusal), books.all_or_nothing():
            perform(change, books)
    books.wakes.discard(topics.DISPATCHER)  # the answer tells it more than a wake-up would
    active = books.column(
        """
        SELECT conversation FROM receipts INDEXED BY receipts_queued WHERE state = 'queued'
        UNION SELECT conversation FROM leases
        UNION SELECT conversation FROM errands WHERE state = 'prepared'
        UNION SELECT conversation FROM holds INDEXED BY holds_open
            WHERE closed_ms IS NULL AND evidence = 'unchecked'
        """
    )
    views = tuple(_view(books, conversation) for conversation in active)
    arrivals = tuple(_arrival(books, receipt) for receipt in _undecided(books))
    return Agenda(books.now_ms, books.draining, arrivals, views, rooms.moves(books))


def _undecided(books: Books) -> list[int]:
    firsts = books.rows(
        "SELECT min(id), strikes FROM receipts INDEXED BY receipts_received "
        "WHERE state = 'received' GROUP BY target ORDER BY 1 LIMIT ?",
        ARRIVALS,
    )
    suspects = [receipt for receipt, strikes in firsts if strikes]
    return suspects[:1] or [receipt for receipt, _ in firsts]


def _arrival(books: Books, receipt: int) -> Arrival:
    row = books.one(
        f"SELECT {', '.join(_STORED)}, target, quote, received_ms FROM receipts WHERE id = ?",
        receipt,
    )
    *stored, target, quote, received_ms = row
    item = msgspec.convert(dict(zip(_STORED, stored, strict=True)), Input, strict=False)
    item = replace(
        item,
        joins=None if target == item.route else target,
        quote=quote and msgspec.json.decode(quote, type=Quote),
        files=files.remote(books, receipt),
    )
    conversation = conversations.of_route(books, target)
    view = _view(books, conversation, always_queue=True) if conversation else None
    return Arrival(
        receipt,
        item,
        received_ms,
        view,
        _activity(books, view) if view else Activity(),
        _background(books, item, view) if item.text.startswith("/") else Background(),
        _original(books, item) if item.edits else None,
        pairing.is_paired(books, person_of(item.route, item.sender)),
        is_guest(target) and guests.is_over_rate(books, target),
        is_guest(target) and books.site_is_closed,
    )


def _view(books: Books, conversation: int, *, always_queue: bool = False) -> Conversation:
    generation, cause, retry_ms, held, fenced, unchecked, paused, project, errand = books.one(
        """
        SELECT generation, park_cause, park_retry_ms,
            max(kind = 'turn'), max(kind = 'fence'), max(evidence = 'unchecked'),
            (SELECT paused_ms FROM generations WHERE id = generation),
            (SELECT project FROM generations WHERE id = generation),
            (SELECT id FROM errands WHERE state = 'prepared' AND conversation = ?1)
        FROM conversations LEFT JOIN holds
            ON conversation = conversations.id AND closed_ms IS NULL
        WHERE conversations.id = ?1
        """,
        conversation,
    )
    turn = turns.open_turn(books, conversation)
    permit = queues.permit(books, conversation) if paused else None
    needs_queue = always_queue or not (turn or (paused and not permit))
    return Conversation(
        id=conversation,
        generation=generation,
        queue=queues.waiting(books, conversation, INPUTS_PER_TURN + 1) if needs_queue else (),
        turn=turn,
        lease=leases.of_conversation(books, conversation),
        park=Park(cause, retry_ms) if cause else None,
        held=bool(held),
        unchecked=bool(unchecked),
        paused=bool(paused),
        errand=bool(errand),
        project=project,
        stopping=bool(paused) and queues.is_stopping(books, conversation),
        permit=permit,
        fenced=bool(fenced),
        guest=bool(books.launch.agent.guests) and is_guest(conversations.home(books, conversation)),
    )


def _activity(books: Books, view: Conversation) -> Activity:
    counting = "SELECT kind, count(*) FROM receipts WHERE state = 'queued' AND conversation = ?"
    waiting = {InputKind(kind): n for kind, n in books.rows(f"{counting} GROUP BY kind", view.id)}
    if view.turn is None:
        return Activity(waiting)
    running = queues.select(books, "turn = ? ORDER BY id", view.turn.id)
    return Activity(waiting, running, approvals.open_in(books, view.turn.id))


def _background(books: Books, item: Input, view: Conversation | None) -> Background:
    named = re.search(r"\s([0-9]{1,18})\s*\Z", item.text[-32:])
    numbers = books.column(
        "SELECT id FROM holds INDEXED BY holds_open WHERE closed_ms IS NULL "
        "ORDER BY id IS ? DESC, kind = 'fence' DESC, route IN (?, ?) DESC, id DESC LIMIT ?",
        *(int(named[1]) if named else None, item.route, item.joins, HOLDS),
    )
    everywhere = Background(
        holds=tuple(holds.read(books, number) for number in sorted(numbers)),
        approvals=approvals.open_in(books, None),
        pairings=tuple(pairing.list_pairings(ListPairings(), books)),
        codes=pairing.live_codes(books),
    )
    if view is None:
        return everywhere
    generations = books.rows(
        """
        SELECT numbered.id, number, created_ms, session_id, substr(text, 1, 100), project FROM (
            SELECT *, row_number() OVER (ORDER BY id) AS number FROM generations
            WHERE conversation = ?
        ) AS numbered LEFT JOIN receipts ON receipts.id = first_input
        ORDER BY numbered.id = ? DESC, numbered.id DESC LIMIT ?
        """,
        *(view.id, view.generation, GENERATIONS),
    )
    features = books.value("SELECT features FROM generations WHERE id = ?", view.generation)
    progress = books.value(
        "SELECT progress FROM turns WHERE ended_ms IS NULL AND conversation = ?", view.id
    )
    return replace(
        everywhere,
        generations=tuple(Generation(*row) for row in sorted(generations)),
        features=msgspec.json.decode(features or "{}", type=Features),
        progress=holds.as_progress(progress),
        goal=goals.goal_of(books, view.id),
    )


def _original(books: Books, edit: Input) -> Original | None:
    row = books.row(
        "SELECT id, state, sender, text = ?, turn IS NOT NULL FROM receipts "
        "WHERE source = ? AND source_id = ? ORDER BY id LIMIT 1",
        *(edit.text, edit.source, edit.edits),
    )
    return (
        Original(row[0], ReceiptState(row[1]), row[2], bool(row[3]), bool(row[4])) if row else None
    )

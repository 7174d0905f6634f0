"""The dispatcher's view of the ledger."""

from contextlib import suppress

from holdfast.actors.ledger import conversations, holds, leases, turns
from holdfast.actors.ledger.books import Books, perform, transaction
from holdfast.protocol import topics
from holdfast.protocol.frames import Refusal
from holdfast.protocol.limits import INPUTS_PER_TURN
from holdfast.protocol.messages.dispatch import (
    Agenda,
    Arrival,
    Conversation,
    Park,
    Survey,
    Waiting,
)
from holdfast.protocol.records import Input, InputKind

ARRIVALS = 32
HOLDS = 100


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
        UNION SELECT conversation FROM holds INDEXED BY holds_open
            WHERE closed_ms IS NULL AND evidence = 'unchecked'
        """
    )
    views = {conversation: _view(books, conversation) for conversation in active}
    arrivals = tuple(_arrival(books, receipt, views) for receipt in _undecided(books))
    return Agenda(books.now_ms, books.draining, arrivals, tuple(views.values()))


def _undecided(books: Books) -> list[int]:
    firsts = books.rows(
        "SELECT min(id), strikes FROM receipts INDEXED BY receipts_received "
        "WHERE state = 'received' GROUP BY target ORDER BY 1 LIMIT ?",
        ARRIVALS,
    )
    suspects = [receipt for receipt, strikes in firsts if strikes]
    return suspects[:1] or [receipt for receipt, _ in firsts]


def _arrival(books: Books, receipt: int, views: dict[int, Conversation]) -> Arrival:
    source, source_id, route, sender, text, kind, sent_ms, language, shared, target = books.one(
        "SELECT source, source_id, route, sender, text, kind, sent_ms, language, shared, target "
        "FROM receipts WHERE id = ?",
        receipt,
    )
    joins = None if target == route else target
    item = Input(
        source,
        source_id,
        route,
        sender,
        text,
        InputKind(kind),
        sent_ms,
        language,
        bool(shared),
        joins,
    )
    conversation = conversations.of_route(books, target)
    view = (views.get(conversation) or _view(books, conversation)) if conversation else None
    if not text.startswith("/"):  # only a command has a use for holds
        return Arrival(receipt, item, view)
    open_holds = books.column(
        "SELECT id FROM holds INDEXED BY holds_open WHERE closed_ms IS NULL "
        "ORDER BY route IN (?, ?) DESC, id DESC LIMIT ?",
        *(route, target, HOLDS),
    )
    return Arrival(receipt, item, view, tuple(holds.read(books, n) for n in sorted(open_holds)))


def _view(books: Books, conversation: int) -> Conversation:
    generation, park_cause, park_retry_ms, held, unchecked = books.one(
        """
        SELECT generation, park_cause, park_retry_ms, count(holds.id), max(evidence = 'unchecked')
        FROM conversations LEFT JOIN holds
            ON conversation = conversations.id AND closed_ms IS NULL AND kind = 'turn'
        WHERE conversations.id = ?
        """,
        conversation,
    )
    queue = books.rows(
        "SELECT id, route, sender, substr(text, 1, 100), decision FROM receipts "
        "WHERE state = 'queued' AND conversation = ? ORDER BY id LIMIT ?",
        conversation,
        INPUTS_PER_TURN,
    )
    return Conversation(
        id=conversation,
        generation=generation,
        queue=tuple(Waiting(*row) for row in queue),
        turn=turns.open_turn(books, conversation),
        lease=leases.of_conversation(books, conversation),
        park=Park(park_cause, park_retry_ms) if park_cause else None,
        held=bool(held),
        unchecked=bool(unchecked),
    )

"""Transactions of guests: their visits and copies, and the website's switch."""

from holdfast.actors.ledger import queues, visitors
from holdfast.actors.ledger.books import Books, conflict, to_json, transaction
from holdfast.actors.ledger.outbox import tell_owners
from holdfast.actors.words import guests as words
from holdfast.protocol.messages.guests import ReportSetAside, SwitchSite, Visit
from holdfast.protocol.records import InputKind, Route
from holdfast.protocol.routing import guest_of

HOUR_MS = 3600 * 1000


def visits(books: Books, target: Route) -> tuple[int, int]:
    own, everybody = books.one(
        "SELECT count(*) FILTER (WHERE guest = ?), count(*) FROM visits WHERE at_ms > ?",
        *(guest_of(target), books.now_ms - HOUR_MS),
    )
    return own, everybody


@transaction
def visit(request: Visit, books: Books) -> None:
    route, target, kind, name, text = books.one(
        "SELECT route, target, kind, name, text FROM receipts WHERE id = ?", request.receipt
    )
    if kind != InputKind.COPY:
        books.run("DELETE FROM visits WHERE at_ms <= ?", books.now_ms - HOUR_MS)
        books.insert("visits", at_ms=books.now_ms, guest=guest_of(target))
    table = books.launch.agent.guests
    if table and table.copies_to and request.is_copied:
        books.update("receipts", request.receipt, copies_to=to_json(table.copies_to))
        copy = words.copy_of_input(route, name, text, is_question=kind != InputKind.COPY)
        visitors.copy(books, request.receipt, copy, "question")


@transaction
def switch_site(request: SwitchSite, books: Books) -> bool:
    if books.launch.agent.site is None:
        raise conflict(words.NO_SITE)
    if request.is_open is not None:
        books.run("UPDATE ledger SET site_closed = ?", not request.is_open)
        books.audit(
            f"site.{'opened' if request.is_open else 'closed'}", author=request.asker.person
        )
    if request.is_open is False:
        for item in queues.select(books, "state = 'queued' AND route GLOB 'site:*'"):
            queues.cancel(books, [item], "site_closed", item.route)
    return not books.value("SELECT site_closed FROM ledger")


@transaction
def report_set_aside(request: ReportSetAside, books: Books) -> None:
    books.audit("site.set_aside", name=request.name, cause=request.cause)
    once = f"set-aside:{books.now_ms // HOUR_MS}"
    tell_owners(books, words.set_aside(request.name, request.cause), key=once)

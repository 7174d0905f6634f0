"""Erasing one input's or one message's text, wherever it was copied to. Ids and digests stay."""

from holdfast.actors.ledger import conversations, leases
from holdfast.actors.ledger.books import Books, to_json
from holdfast.protocol import topics
from holdfast.protocol.messages.memory import ChoreKind
from holdfast.protocol.paths import AgentPaths, HostPaths
from holdfast.protocol.records import Message, Route

FINISHED = ("completed", "refused", "cancelled", "discarded")
DELIVERED = ("sent", "rejected", "dropped")

_ERASED = to_json(Message(""))
_SUBJECTS = "(SELECT -?1 UNION SELECT turn FROM audit WHERE coalesce(-receipt, turn) = -?1)"
TRACES = f"FROM audit WHERE coalesce(-receipt, turn) IN {_SUBJECTS}"
"""The audit's rows of a receipt and its turns, which lead to all else that concerns it."""


def paths_of(books: Books) -> AgentPaths:
    return HostPaths(books.launch.state_dir).agent(books.launch.agent_name)


def traces(books: Books, receipt: int, column: str) -> list[int]:
    return books.column(f"SELECT DISTINCT {column} {TRACES} AND {column} NOT NULL", receipt)


def erase_input(books: Books, receipt: int) -> None:
    for path in _own_files(books, receipt):
        erase_file(books, path)
    books.update("receipts", receipt, text="", name=None, quote=None)
    for statement in (
        "UPDATE attachments SET ref = '', name = NULL, path = NULL, transcript = NULL, cause = ''",
        "UPDATE letters SET kept_as = NULL",
        "UPDATE firings SET error = NULL",
        "DELETE FROM overheard",
    ):
        books.run(f"{statement} WHERE receipt = ?", receipt)
    books.run(f"DELETE FROM audit_texts WHERE entry IN (SELECT id {TRACES})", receipt)
    for turn in traces(books, receipt, "turn"):
        books.update("turns", turn, progress=None)
        books.run("UPDATE approvals SET title = '', detail = '' WHERE turn = ?", turn)
    for hold in traces(books, receipt, "hold"):  # an offer to retry has nothing left to offer
        books.run(
            "UPDATE holds SET closed_ms = ? WHERE id = ? AND closed_ms IS NULL AND kind != 'fence'",
            *(books.now_ms, hold),
        )
    for delivery in traces(books, receipt, "delivery"):
        erase_message(books, delivery)
    books.run("UPDATE ledger SET unscrubbed = 1")


def erase_message(books: Books, delivery: int) -> None:
    if stored := books.value(
        "SELECT message ->> '$.document.stored_as' FROM outbox WHERE id = ?", delivery
    ):
        erase_file(books, str(paths_of(books).outgoing / stored))
    books.update("outbox", delivery, message=_ERASED, cause=None)
    books.run("UPDATE ledger SET unscrubbed = 1")


def erase_file(books: Books, path: str) -> None:
    """The intent commits with the erasure, and the scheduler carries it out."""
    books.insert("chores", kind=ChoreKind.ERASE, chat="", text=path)
    books.wake(topics.CHORES)


def erase_guest_directory(books: Books, target: Route) -> None:
    if books.launch.agent.guests:
        erase_file(books, books.launch.agent.for_guest(target).cwd)


def delete_input(books: Books, receipt: int) -> None:
    """Remove an erased input's rows altogether, and with the last of them its conversation."""
    target = books.value("SELECT target FROM receipts WHERE id = ?", receipt)
    conversation = conversations.of_route(books, target)
    books.run("PRAGMA defer_foreign_keys = 1")
    for table, column in (("outbox", "delivery"), ("holds", "hold")):
        for row in traces(books, receipt, column):
            books.run(f"DELETE FROM {table} WHERE id = ?", row)
    books.run("DELETE FROM receipts WHERE id = ?", receipt)
    books.run(
        "UPDATE generations SET first_input = NULL WHERE conversation = ? AND first_input = ?",
        *(conversation, receipt),
    )
    for turn in traces(books, receipt, "turn"):
        if not books.row("SELECT 1 FROM receipts WHERE turn = ?", turn):
            _delete_turn(books, turn, conversation)
    if conversation and not _is_in_use(books, conversation, target):
        books.run("DELETE FROM routes WHERE conversation = ?", conversation)
        books.run("DELETE FROM generations WHERE conversation = ?", conversation)
        books.run("DELETE FROM conversations WHERE id = ?", conversation)
        erase_guest_directory(books, target)


def _own_files(books: Books, receipt: int) -> list[str]:
    """A retry shares its original's attachments, which go with the last of them."""
    attached = books.column(
        "SELECT path FROM attachments AS own WHERE receipt = ?1 AND path NOT NULL AND NOT EXISTS "
        "(SELECT 1 FROM attachments WHERE path = own.path AND receipt != ?1)",
        receipt,
    )
    released = books.column("SELECT kept_as FROM letters WHERE receipt = ?", receipt)
    return [
        *(str(paths_of(books).attachments / path) for path in attached),
        *filter(None, released),
    ]


def _delete_turn(books: Books, turn: int, conversation: int | None) -> None:
    generations = "SELECT id FROM generations WHERE conversation = ?2"
    for statement in (
        "UPDATE generations SET last_turn = NULL WHERE conversation = ?2 AND last_turn = ?1",
        f"DELETE FROM briefings WHERE generation IN ({generations}) AND turn = ?1",
    ):
        books.run(statement, turn, conversation)
    books.run("DELETE FROM approvals WHERE turn = ?", turn)
    books.run("DELETE FROM turns WHERE id = ?", turn)


def _is_in_use(books: Books, conversation: int, target: Route) -> bool:
    has_inputs = books.row(
        "SELECT 1 FROM receipts WHERE target = ? AND route GLOB 'site:*'", target
    )
    return bool(has_inputs or leases.of_conversation(books, conversation))

"""Transactions of approvals. Each is settled: by a rule, a person, or the end of its chance."""

from collections.abc import Sequence

import msgspec

from holdfast.actors.ledger import leases, mailbox, votes
from holdfast.actors.ledger.books import Books, Value, to_json, transaction
from holdfast.actors.ledger.outbox import post
from holdfast.actors.words import approvals as words
from holdfast.protocol import topics
from holdfast.protocol.messages.approvals import (
    AnswerApproval,
    Ask,
    AskPermission,
    OpenApproval,
    Ruling,
    Scope,
    WithdrawPermission,
)
from holdfast.protocol.states import ApprovalState, DeliveryState

OPEN_PER_TURN = 20


@transaction
def ask_permission(request: AskPermission, books: Books) -> None:
    turn = books.row(
        "SELECT generation, route, cancel, author FROM turns "
        "WHERE ended_ms IS NULL AND conversation = ? AND id = ?",
        leases.own(books).conversation,
        request.turn,
    )
    if turn is None or _find(books, request.turn, request.number):
        return
    generation, origin, cancel, author = turn
    route = mailbox.attendant(books, origin)
    timeout_s = books.launch.agent.approval_timeout_s
    panel = votes.panel_for(books, route, author.split())
    approval = books.create(
        ApprovalState.OPEN,
        turn=request.turn,
        number=request.number,
        generation=generation,
        route=route,
        approvers=to_json(panel.approvers),
        barred=to_json(panel.barred),
        quorum=panel.quorum,
        ruling=request.ruling,
        opened_ms=books.now_ms,
        due_ms=books.now_ms + int(timeout_s * 1000) if timeout_s else None,
        **msgspec.structs.asdict(request.ask),
    )
    if cancel:
        _settle(books, approval, ApprovalState.CANCELLED, "turn_ended")
    elif request.ruling is Ruling.ALLOW:
        _settle(books, approval, ApprovalState.ALLOWED, "rule")
    elif request.ruling is Ruling.DENY:
        _settle(books, approval, ApprovalState.DENIED, "rule")
    elif _is_covered(books, approval):
        _settle(books, approval, ApprovalState.ALLOWED, "standing")
    elif len(open_in(books, request.turn)) > OPEN_PER_TURN:
        _settle(books, approval, ApprovalState.DENIED, "too_many")
    else:
        message = words.request(
            approval, request.ask, timeout_s, panel.quorum, for_letter=route != origin
        )
        if not panel.can_allow:
            message = words.beyond_the_chat(message, approval)
        post(books, route, message, turn=request.turn, approval=approval)
        books.wake(topics.SCHEDULER)


@transaction
def answer_approval(request: AnswerApproval, books: Books) -> None:
    tally = votes.cast(books, request)
    turn, *ask = books.one("SELECT turn, kind, title FROM approvals WHERE id = ?", request.approval)
    if route := books.value("SELECT route FROM receipts WHERE id = ?", request.receipt):
        counted = words.counted(tally.in_favour, tally.quorum)
        reply = words.answered(Ask(*ask), tally.allow) if tally.is_decided else counted
        post(books, route, reply, receipt=request.receipt)
    if not tally.is_decided:
        return
    state = ApprovalState.ALLOWED if tally.allow else ApprovalState.DENIED
    _settle(books, request.approval, state, "person", scope=tally.allow, decided_by=request.by)
    if tally.allow in (Scope.TURN, Scope.SESSION):
        for other in open_in(books, turn):
            if _is_covered(books, other.id):
                _settle(books, other.id, ApprovalState.ALLOWED, "standing")


@transaction
def withdraw_permission(request: WithdrawPermission, books: Books) -> None:
    leases.own(books)
    found = _find(books, request.turn, request.number)
    if found and found[1] == ApprovalState.OPEN:
        _settle(books, found[0], ApprovalState.CANCELLED, "withdrawn")


def cancel_open(books: Books, turn: int) -> None:
    for approval in books.column(
        "SELECT id FROM approvals WHERE state = 'open' AND turn = ?", turn
    ):
        _settle(books, approval, ApprovalState.CANCELLED, "turn_ended")


def after_send(books: Books, approval: int, *, failed: bool) -> None:
    """A request that may never be seen must not leave its agent waiting."""
    if books.value("SELECT state FROM approvals WHERE id = ?", approval) != ApprovalState.OPEN:
        _unask(books, approval)
    elif failed:
        _settle(books, approval, ApprovalState.DENIED, "undeliverable")


def expire(books: Books) -> int | None:
    """Deny those whose time is up, and return when the next one's is."""
    for approval, route, turn, title in books.rows(
        "SELECT id, route, turn, title FROM approvals WHERE state = 'open' AND due_ms <= ?",
        books.now_ms,
    ):
        _settle(books, approval, ApprovalState.DENIED, "expired")
        post(books, route, words.expired(title), turn=turn)
    due_ms: int | None = books.value("SELECT min(due_ms) FROM approvals WHERE state = 'open'")
    return due_ms


def open_in(books: Books, turn: int | None) -> tuple[OpenApproval, ...]:
    """Those that can still be answered, in one turn or in all."""
    rows = books.rows(
        "SELECT id, route, approvers, barred, opened_ms, kind, title, detail FROM approvals "
        "INDEXED BY approvals_open WHERE state = 'open' AND turn = coalesce(?, turn) "
        "AND (due_ms IS NULL OR due_ms > ?) ORDER BY id",
        turn,
        books.now_ms,
    )
    return tuple(
        OpenApproval(
            *(approval, route, _people(approvers), at_ms, Ask(*ask), _people(barred)),
            voters=votes.voters(books, approval),
        )
        for approval, route, approvers, barred, at_ms, *ask in rows
    )


def settled(books: Books, turn: int, numbers: Sequence[int]) -> dict[int, ApprovalState]:
    found = {number: _find(books, turn, number) for number in numbers}
    return {n: ApprovalState(row[1]) for n, row in found.items() if row and row[1] != "open"}


def _find(books: Books, turn: int, number: int) -> tuple[int, str] | None:
    return books.row("SELECT id, state FROM approvals WHERE turn = ? AND number = ?", turn, number)


def _people(stored: str) -> frozenset[str]:
    return msgspec.json.decode(stored, type=frozenset[str])


def _is_covered(books: Books, approval: int) -> bool:
    """Whether a person has allowed this kind of call, on this route, for its turn or session.

    What is allowed for people's messages is not allowed for letters, nor the other way round.
    """
    return bool(
        books.row(
            """
            SELECT 1 FROM approvals AS new JOIN approvals AS old INDEXED BY approvals_standing
                ON old.scope != 'once' AND old.generation = new.generation AND old.kind = new.kind
            WHERE new.id = ? AND new.ruling = 'ask' AND old.route = new.route
                AND old.barred = new.barred
                AND 1 = (
                    SELECT count(DISTINCT kind) FROM receipts WHERE turn IN (old.turn, new.turn)
                )
                AND (old.scope = 'session' OR old.turn = new.turn)
            """,
            approval,
        )
    )


def _settle(books: Books, approval: int, state: ApprovalState, reason: str, **how: Value) -> None:
    turn, conversation, route, author, title = books.one(
        "SELECT turn, conversation, turns.route, author, title FROM approvals "
        "JOIN turns ON turns.id = turn WHERE approvals.id = ?",
        approval,
    )
    books.move(approval, state, turn=turn, reason=reason, **how)
    books.attest("approval.settled", route, author, title, turn=turn, status=state, reason=reason)
    _unask(books, approval)
    books.wake_readers(route)
    if lease := leases.of_conversation(books, conversation):
        books.wake(topics.session(lease.id))


def _unask(books: Books, approval: int) -> None:
    """A question that is settled before it could be sent is not sent."""
    for delivery, channel in books.rows(
        "SELECT id, channel FROM outbox WHERE approval = ? AND state = 'pending'", approval
    ):
        books.move(delivery, DeliveryState.DROPPED)
        books.wake(topics.channel(channel))

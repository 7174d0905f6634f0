"""Transactions of incoming letters: knowing one again, holding it, and doing what it asks."""

from holdfast.actors.ledger import conversations, goals, holds, mailbox, queues
from holdfast.actors.ledger.books import Books, to_json, transaction
from holdfast.actors.ledger.outbox import post, tell_owners
from holdfast.actors.words import mail as words
from holdfast.protocol import topics
from holdfast.protocol.messages.mail import (
    SIGNED,
    Incoming,
    Postmark,
    Purpose,
    ReceiveLetters,
    ReportSkipped,
)
from holdfast.protocol.records import MAILBOX, HoldReason, InputKind, Message, Route
from holdfast.protocol.states import ReceiptState

WAITING = 10_000


@transaction
def receive_letters(request: ReceiveLetters, books: Books) -> int:
    waiting = books.value(
        "SELECT (SELECT count(*) FROM receipts WHERE state = 'queued') "
        "+ (SELECT count(*) FROM receipts WHERE state = 'received')"
    )
    taken = request.letters[: max(WAITING - waiting, 0)]
    for letter in taken:
        _store(books, letter)
    books.wake(topics.DISPATCHER)
    return len(taken)


@transaction
def report_skipped(request: ReportSkipped, books: Books) -> None:
    books.audit("letter.skipped", path=request.path, cause=request.cause)
    if request.tell:
        tell_owners(
            books, words.skipped(request.path, request.cause), key=f"skipped:{request.path}"
        )


def target(books: Books) -> Route:
    mail = books.launch.agent.mail
    return mail.target if mail else MAILBOX


def create(
    books: Books, key: tuple[str, str, bytes], text: str, postmark: Postmark, to: Route
) -> int:
    source, source_id, digest = key
    receipt = books.create(
        ReceiptState.RECEIVED,
        source=source,
        source_id=source_id,
        digest=digest,
        route=MAILBOX,
        target=to,
        received_ms=books.now_ms,
        sender=postmark.key_id or "unsigned",
        name=postmark.sender,
        kind=InputKind.LETTER,
        shared=False,
        text=text,
    )
    books.insert("letters", receipt=receipt, postmark=to_json(postmark))
    return receipt


def _store(books: Books, letter: Incoming) -> None:
    postmark, rejected = letter.postmark, letter.rejected
    twins = books.rows(
        "SELECT id, source, source_id FROM letters JOIN receipts ON id = receipt "
        "WHERE letters.digest = ?",
        letter.digest,
    )
    namesake = books.row(
        "SELECT 1 FROM receipts WHERE source = ? AND source_id = ?", letter.source, letter.source_id
    )
    key = (letter.source, letter.source_id)
    if letter.source == SIGNED and namesake:
        rejected = "replay"
    if rejected:  # it must not use up an id
        key = ("rejected", rejected)
    for twin, *known_as in twins:
        if tuple(known_as) == key or known_as[0] == SIGNED:  # even if it has expired since
            books.audit("letter.repeated", receipt=twin)
            return

    receipt = create(books, (*key, letter.digest), letter.text, postmark, _target_of(books, letter))
    books.update("receipts", receipt, sent_ms=letter.sent_ms)
    books.run(
        "UPDATE letters SET digest = ?, kept_as = ? WHERE receipt = ?",
        *(letter.digest, letter.kept_as, receipt),
    )
    if rejected:
        books.move(receipt, ReceiptState.REFUSED, reason=rejected, text="")
        post(books, MAILBOX, words.rejected(rejected), receipt=receipt, outcome="envelope_rejected")
        return
    if letter.text:
        copy = words.copy_of_letter(postmark, letter.text)
        mailbox.copy_to_owners(books, copy, f"letter:{receipt}", is_answer=True)
    if namesake:
        holds.hold_input(books, receipt, HoldReason.IDENTITY_CONFLICT)
    elif letter.held:
        holds.hold_input(books, receipt, letter.held)
    elif twins and postmark.letter_id is None and letter.text:
        holds.hold_input(books, receipt, HoldReason.LEGACY_AMBIGUOUS)
    else:
        _carry_out(books, receipt, letter)


def _target_of(books: Books, letter: Incoming) -> Route:
    conversation = letter.session and conversations.of_session(books, letter.session)
    return conversations.home(books, conversation) if conversation else target(books)


def _carry_out(books: Books, receipt: int, letter: Incoming) -> None:
    """What stays `received` goes on to the agent."""
    postmark = letter.postmark
    match letter.purpose:
        case Purpose.GOAL:
            reply = goals.obey(books, receipt, letter.text)
            _finish(books, receipt, "channel_completed", reply)
        case Purpose.PROBE:
            ledger, decision = books.value("SELECT uuid FROM ledger"), _decision(books, postmark)
            state = decision and decision[1]
            books.audit("letter.probed", receipt=receipt, ledger_uuid=ledger, target_state=state)
            reply = words.capabilities(books.launch.agent_name, ledger, postmark.cancels, state)
            _finish(books, receipt, "capability_response", reply)
        case Purpose.CANCEL if _cancel(books, postmark):
            _finish(books, receipt, "channel_completed", words.cancelled(postmark.cancels))
        case Purpose.MESSAGE if not letter.text:
            _finish(books, receipt, "empty", words.EMPTY)
        case Purpose.MESSAGE:
            _cancel(books, postmark)
            if _is_overtaken(books, receipt, postmark):
                _finish(books, receipt, "canceled_before_run", words.SUPERSEDED)


def _finish(books: Books, receipt: int, outcome: str, reply: Message) -> None:
    books.move(receipt, ReceiptState.COMPLETED, reason=outcome)
    post(books, MAILBOX, reply, is_answer=True, receipt=receipt, outcome=outcome)


def _decision(books: Books, postmark: Postmark) -> tuple[int, str] | None:
    """The receipt that a letter names, and its state."""
    return books.row(
        "SELECT id, state FROM letters JOIN receipts ON id = receipt "
        "WHERE postmark ->> 'decision_id' = ? AND state != 'refused' ORDER BY id DESC",
        postmark.cancels,
    )


def _cancel(books: Books, postmark: Postmark) -> bool:
    """True if the decision that it names was still waiting."""
    match _decision(books, postmark):
        case (receipt, ReceiptState.RECEIVED):
            _finish(books, receipt, "canceled_before_run", words.SUPERSEDED)
        case (receipt, ReceiptState.QUEUED):
            queues.cancel(books, queues.select(books, "id = ?", receipt), "superseded", MAILBOX)
        case _:
            return False
    return True


def _is_overtaken(books: Books, receipt: int, postmark: Postmark) -> bool:
    """Whether the letter that cancels this decision came first."""
    return bool(
        books.row(
            "SELECT 1 FROM letters JOIN receipts ON id = receipt WHERE postmark ->> 'cancels' = ? "
            "AND source = ? AND reason IS NOT 'capability_response' AND id != ?",
            *(postmark.decision_id, SIGNED, receipt),
        )
    )

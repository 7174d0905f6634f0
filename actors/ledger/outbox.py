"""Putting messages into the outbox, in the same transaction as what they tell of."""

from msgspec.structs import replace

from holdfast.actors.ledger.books import Books, to_json
from holdfast.protocol import topics
from holdfast.protocol.records import Message, Route, channel_of
from holdfast.protocol.states import DeliveryState


def post(
    books: Books,
    route: Route,
    message: Message,
    *,
    is_answer: bool = False,
    key: str | None = None,
    receipt: int | None = None,
    turn: int | None = None,
    approval: int | None = None,
    part: tuple[int, str] | None = None,  # the whole that it is of, and its place in that
) -> None:
    """Queue a message. Only an answer's fate is followed up, so a notice never causes a notice."""
    if key and books.row("SELECT 1 FROM outbox WHERE key = ?", key):
        return
    whole, place = part or (None, "")
    if whole is None and (receipt or turn):  # in a group, show whose message it concerns
        asked_in = books.value(
            "SELECT iif(shared, platform_id, NULL) FROM receipts "
            "WHERE id = coalesce(?, (SELECT max(id) FROM receipts WHERE turn = ?))",
            receipt,
            turn,
        )
        message = replace(message, reply_to=asked_in)
    books.create(
        DeliveryState.PENDING,
        key=key,
        whole=whole,
        place=place,
        channel=channel_of(route),
        route=route,
        is_answer=is_answer,
        receipt=receipt,
        turn=turn,
        approval=approval,
        since_ms=books.now_ms,
        due_ms=books.now_ms,
        message=to_json(message),
    )
    books.wake(topics.channel(channel_of(route)))


def tell_owners(books: Books, message: Message, *but: Route) -> None:
    """Tell each channel's owner, but for those on routes that have been told already."""
    for access in books.launch.access.values():
        if access.owner_route and access.owner_route not in but:
            post(books, access.owner_route, message)

"""The commands that change the session, its mode or its model. They need an idle conversation."""

from holdfast.actors.dispatcher.occasion import Occasion, Role
from holdfast.actors.words import errands as words
from holdfast.protocol.messages.dispatch import Decide
from holdfast.protocol.messages.errands import BeginErrand, ErrandKind


def new(occasion: Occasion, argument: str) -> Decide:
    return _begin(occasion, ErrandKind.NEW)


def sessions(occasion: Occasion, argument: str) -> Decide:
    generations = occasion.arrival.background.generations
    if (conversation := occasion.conversation) is None:
        return occasion.reply(words.NO_SESSIONS)
    if not argument:
        now_ms = occasion.arrival.received_ms
        return occasion.reply(words.sessions(generations, conversation.generation, now_ms))
    match [g for g in generations if str(g.number) == argument and g.session_id]:
        case [chosen] if chosen.id == conversation.generation:
            return occasion.reply(words.ALREADY_THERE)
        case [chosen]:
            return _begin(occasion, ErrandKind.RETURN, chosen.session_id, chosen.id)
        case _:
            return occasion.refuse("no_such_session", words.NO_SUCH_SESSION)


def select(kind: ErrandKind, occasion: Occasion, argument: str) -> Decide:
    features = occasion.arrival.background.features
    if not argument and features.selectors:
        return occasion.reply(words.choices(kind, features))
    # A mode can switch the agent's asking off, and with it the operator's rules.
    if argument and kind is ErrandKind.MODE and occasion.role is not Role.OWNER:
        return occasion.refuse("owner_only", words.OWNER_ONLY)
    return _begin(occasion, kind, argument[:200] or None)


def _begin(
    occasion: Occasion, kind: ErrandKind, value: str | None = None, returns_to: int | None = None
) -> Decide:
    conversation = occasion.conversation
    if conversation and conversation.turn:
        return occasion.refuse("turn_in_progress", words.TURN_IN_PROGRESS)
    if conversation and conversation.errand:
        return occasion.refuse("turn_in_progress", words.ERRAND_IN_PROGRESS)
    generation = conversation.generation if conversation else None
    return occasion.reply(
        doing=(BeginErrand(occasion.receipt, generation, kind, value, returns_to),)
    )

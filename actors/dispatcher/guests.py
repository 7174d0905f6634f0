"""What becomes of a guest's input. Whatever is not named here, a guest cannot do."""

from msgspec.structs import replace

from holdfast.actors.dispatcher import commands, errands, queues
from holdfast.actors.dispatcher.occasion import Occasion
from holdfast.actors.words import attachments, inputs
from holdfast.actors.words import guests as words
from holdfast.protocol.config_values import Access
from holdfast.protocol.messages.dispatch import CancelTurn, Decide, Halt
from holdfast.protocol.messages.guests import Visit
from holdfast.protocol.messages.pairing import OfferPairing
from holdfast.protocol.records import SITE, FileKind, InputKind, channel_of


def take(occasion: Occasion, channel: Access) -> Decide:
    item, table = occasion.input, occasion.agent.guests
    if table is None or item.kind is InputKind.EDIT:
        return replace(occasion.refuse("not_allowed"), forget_text=True)
    if item.kind is InputKind.COPY:
        return occasion.reply(doing=(Visit(occasion.receipt),))
    own, everybody = occasion.arrival.visits
    is_site = channel_of(item.route) == SITE
    command = None if is_site or item.files else commands.find(item.text)
    name = command and command[1].lower()
    is_over = own >= table.messages_per_hour or everybody >= table.all_messages_per_hour
    if is_over and name != "stop":
        return replace(occasion.refuse_burst("rate_limit", words.TOO_MANY), forget_text=True)
    decision = _obey(occasion, name, channel) if name else _ask(occasion, is_site)
    visit = Visit(occasion.receipt, is_copied=not name and item.kind is InputKind.TEXT)
    return replace(decision, effects=(visit, *decision.effects))


def _ask(occasion: Occasion, is_site: bool) -> Decide:
    item = occasion.input
    if is_site and occasion.arrival.site_is_closed:
        return occasion.refuse("site_closed")
    if item.kind is not InputKind.TEXT or not (item.text.strip() or item.files or item.quote):
        return occasion.refuse_burst("unsupported", inputs.unsupported(item.text or "empty"))
    if occasion.agent.voice is None and any(file.kind is FileKind.VOICE for file in item.files):
        return occasion.refuse("no_transcriber", attachments.NO_TRANSCRIBER)
    if sum(occasion.activity.waiting.values()) >= occasion.agent.queue_limit:
        return occasion.refuse_burst("queue_full", words.TOO_MANY)
    return occasion.queue()


def _obey(occasion: Occasion, name: str, channel: Access) -> Decide:
    conversation = occasion.conversation
    match name:
        case "help" | "start":
            return occasion.reply(words.HELP)
        case "stop" if (
            conversation and conversation.turn and _is_meant(occasion, conversation.turn.id)
        ):
            return occasion.reply(
                doing=(CancelTurn(conversation.id, conversation.turn.id, Halt.STOP),)
            )
        case "stop":
            return occasion.refuse_burst("not_running", words.NOTHING_TO_STOP)
        case "cancel":
            return queues.cancel(occasion, occasion.input.text.partition(" ")[2])
        case "new" | "clear":
            return errands.new(occasion, "confirm")
        case "pair" if channel.pairing and not occasion.input.shared:
            return occasion.reply(doing=(OfferPairing(occasion.receipt),))
    return occasion.refuse_burst("not_allowed", inputs.ALLOWED_ONLY)


def _is_meant(occasion: Occasion, turn: int) -> bool:
    """A button names its turn."""
    return occasion.input.kind is not InputKind.TAP or occasion.input.text == f"/stop #{turn}"

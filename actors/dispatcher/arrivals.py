"""What becomes of an input: the gates first, then a command or the queue."""

from collections.abc import Mapping

from holdfast.actors.dispatcher import commands, queues
from holdfast.actors.dispatcher.occasion import Occasion, Role
from holdfast.actors.words import inputs as words
from holdfast.protocol.config import Access, Agent
from holdfast.protocol.messages.dispatch import Arrival, Decide
from holdfast.protocol.records import CLI, Input, InputKind, channel_of
from holdfast.protocol.states import ReceiptState


def role_of(item: Input, access: Mapping[str, Access]) -> Role | None:
    """Authority comes from the control socket or a platform's sender id, and from nothing else."""
    channel = channel_of(item.route)
    if channel == CLI:
        return Role.OWNER
    if item.shared or channel not in access or item.sender not in access[channel].allowed:
        return None
    return Role.OWNER if item.sender == access[channel].owner else Role.USER


def decide(arrival: Arrival, agent: Agent, access: Mapping[str, Access]) -> Decide:
    item = arrival.input
    if item.kind.is_unattended:  # its actor has checked it, and its text commands nothing
        return Decide(arrival.receipt, ReceiptState.QUEUED)
    if (role := role_of(item, access)) is None:
        # No reply, which two bots could keep up for ever; and a stranger cannot fill the disk.
        return Decide(arrival.receipt, ReceiptState.REFUSED, "not_allowlisted", forget_text=True)
    occasion = Occasion(arrival, agent, role)
    if item.kind is InputKind.UNSUPPORTED:
        return occasion.refuse("unsupported", words.unsupported(item.text))
    if item.kind is InputKind.EDIT:
        return queues.edit(occasion)
    if decision := commands.run(occasion):
        return decision
    if item.kind is InputKind.TAP:
        return occasion.refuse("unknown_button", words.UNKNOWN_BUTTON)
    if not item.text.strip():
        return occasion.refuse("empty", words.EMPTY)
    return queues.admit(occasion)

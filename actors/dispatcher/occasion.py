"""An input that has passed the gates, and the ways in which it can be settled."""

from dataclasses import dataclass
from enum import IntEnum

from holdfast.protocol.config import Agent
from holdfast.protocol.config_values import Group
from holdfast.protocol.messages.dispatch import (
    Activity,
    Arrival,
    Conversation,
    Decide,
    Effect,
    Waiting,
)
from holdfast.protocol.records import CLI, Input, Message, channel_of, person_of
from holdfast.protocol.states import ReceiptState


class Role(IntEnum):
    MEMBER = 1  # of an open group: may talk, but decides nothing
    USER = 2  # listed or paired
    OWNER = 3


@dataclass(frozen=True)
class Occasion:
    arrival: Arrival
    agent: Agent
    role: Role
    group: Group | None = None

    @property
    def input(self) -> Input:
        return self.arrival.input

    @property
    def conversation(self) -> Conversation | None:
        return self.arrival.conversation

    @property
    def person(self) -> str:
        return person_of(self.input.route, self.input.sender)

    @property
    def receipt(self) -> int:
        return self.arrival.receipt

    @property
    def activity(self) -> Activity:
        return self.arrival.activity

    @property
    def queued(self) -> tuple[Waiting, ...]:
        return self.conversation.queue if self.conversation else ()

    def queue(self, *replies: Message, doing: tuple[Effect, ...] = ()) -> Decide:
        return Decide(self.receipt, ReceiptState.QUEUED, None, replies, doing)

    def reply(self, *replies: Message, doing: tuple[Effect, ...] = ()) -> Decide:
        return Decide(self.receipt, ReceiptState.COMPLETED, None, replies, doing)

    def refuse(self, reason: str, *replies: Message) -> Decide:
        return Decide(self.receipt, ReceiptState.REFUSED, reason, replies)

    def refuse_burst(self, reason: str, reply: Message, doing: tuple[Effect, ...] = ()) -> Decide:
        """A chat hears it once for a run of inputs. A script needs its own answer each time."""
        once = channel_of(self.input.route) != CLI
        return Decide(
            self.receipt, ReceiptState.REFUSED, reason, (reply,), doing, once_per_burst=once
        )

"""An input that has passed the gates, and the ways in which it can be settled."""

from dataclasses import dataclass
from enum import Enum

from holdfast.protocol.config import Agent
from holdfast.protocol.messages.dispatch import Arrival, Conversation, Decide, Effect
from holdfast.protocol.records import Input, Message, channel_of
from holdfast.protocol.states import ReceiptState


class Role(Enum):
    USER = "user"
    OWNER = "owner"


@dataclass(frozen=True)
class Occasion:
    arrival: Arrival
    agent: Agent
    role: Role

    @property
    def input(self) -> Input:
        return self.arrival.input

    @property
    def conversation(self) -> Conversation | None:
        return self.arrival.conversation

    @property
    def person(self) -> str:
        return f"{channel_of(self.input.route)}:{self.input.sender}"

    def reply(self, *replies: Message, doing: tuple[Effect, ...] = ()) -> Decide:
        return Decide(self.arrival.receipt, ReceiptState.COMPLETED, None, replies, doing)

    def refuse(self, reason: str, *replies: Message) -> Decide:
        return Decide(self.arrival.receipt, ReceiptState.REFUSED, reason, replies)

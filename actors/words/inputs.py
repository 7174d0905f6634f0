"""Words in reply to inputs that do not go to the agent."""

from holdfast.actors.words.phrases import excerpt
from holdfast.protocol.records import Message

EMPTY = Message("That message is empty, so the agent was not asked.")
UNKNOWN_BUTTON = Message("That button no longer does anything.")


def unsupported(kind: str) -> Message:
    return Message(f"I can only read text, so the agent did not get that ({excerpt(kind, 40)}).")

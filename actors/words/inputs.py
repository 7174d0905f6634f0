"""Words in reply to inputs that do not go to the agent."""

from holdfast.actors.words.phrases import excerpt
from holdfast.protocol.records import Message

HELP = Message(
    """Write to me, and the agent answers.

/holds: what waits for your decision
/continue, /retry, /discard: decide an interrupted turn
/resend, /drop: decide an answer that may not have arrived
/resume: try again after the agent failed"""
)

EMPTY = Message("That message is empty, so the agent was not asked.")
UNKNOWN_BUTTON = Message("That button no longer does anything.")
NOT_PAUSED = Message("Nothing is paused.")
RESUMED = Message("Resumed.", quiet=True)


def unsupported(kind: str) -> Message:
    return Message(f"I can only read text, so the agent did not get that ({excerpt(kind, 40)}).")

"""Words about a restore."""

from holdfast.actors.words.phrases import count, duration, paragraphs, quote
from holdfast.protocol.records import Message

MISSED = "its time had passed when holdfast was restored from a backup"
CALLED_OFF = Message("Your command is called off: holdfast was restored from a backup.")


def restored(age_s: float, held: int) -> Message:
    return Message(
        paragraphs(
            f"holdfast was restored from a backup that was {duration(age_s)} old, and has no "
            "record of what happened since. Each conversation is paused, with its schedules, "
            "until somebody writes to it or sends /resume.",
            f"See /holds: {count(held, 'hold')}, perhaps dealt with since." if held else None,
        )
    )


def maybe_fired(job: int, label: str) -> Message:
    return Message(
        f"Schedule {job}, {quote(label)}, is disabled: {MISSED}. It may have fired before that. "
        f"/schedule enable {job} or /schedule cancel {job}."
    )

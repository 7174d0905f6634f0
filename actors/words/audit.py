"""Words for the audit's rows."""

from collections.abc import Sequence

from holdfast.actors.words.phrases import excerpt
from holdfast.protocol import timetable
from holdfast.protocol.messages.audit import Entry
from holdfast.protocol.records import Message

_SHOWN = ("status", "vote", "reason", "action", "percent")


def recent(entries: Sequence[Entry], zone: str) -> Message:
    lines = []
    for entry in entries:
        facts = "".join(f", {entry.detail[name]}" for name in _SHOWN if name in entry.detail)
        text = f": {excerpt(entry.text)}" if entry.text else ""
        time = f"{timetable.local(entry.at_ms, zone):%d %b %H:%M}"
        event = "asked" if entry.event == "receipt.delivered" else entry.event
        lines.append(f"{time} {event} ({entry.author}{facts}){text}")
    return Message("\n".join(lines) or "Nothing has happened in this chat yet.")

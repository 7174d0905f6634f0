"""Cutting a long plain text into parts that a platform takes."""

from msgspec.structs import replace

from holdfast.protocol.records import Message

_BOUNDARIES = ("\n\n", "\n", " ")


def split_message(message: Message, limit_units: int) -> list[Message]:
    """The parts of a message, with its buttons on the last. A blank one is left as it is."""
    *first, last = split_text(message.text, limit_units) or [message.text]
    return [replace(message, text=text, buttons=()) for text in first] + [
        replace(message, text=last)
    ]


def split_text(text: str, limit_units: int) -> list[str]:
    """Parts of at most `limit_units` (2 or more) UTF-16 units each. Only whitespace is lost.

    No part is blank, and a text that fits is its own only part.
    """
    parts = []
    start = 0
    while start < len(text):
        part = _longest_prefix(text[start : start + limit_units], limit_units)
        if start + len(part) < len(text):
            part, gap = _cut(part)
            start += len(gap)
        start += len(part)
        if part.strip():
            parts.append(part)
    return parts


def _longest_prefix(text: str, limit_units: int) -> str:
    # "ignore" drops the first half of a surrogate pair whose second half was cut off.
    return text.encode("utf-16-le")[: 2 * limit_units].decode("utf-16-le", "ignore")


def _cut(window: str) -> tuple[str, str]:
    """What stands before the window's best boundary, and that boundary."""
    for boundary in _BOUNDARIES:
        # Looking at the second half alone keeps the parts few and the whole split linear.
        if (found := window.rfind(boundary, len(window) // 2)) >= 0:
            return window[:found], boundary
    return window, ""

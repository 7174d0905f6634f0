"""From an update to an input. Every update gives one, so that none passes without a trace."""

from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct, field
from msgspec.structs import replace

from holdfast.protocol.limits import INPUT_BYTES
from holdfast.protocol.records import Input, InputKind, route_to

CHANNEL = "telegram"
UPDATE_KINDS = ("message", "edited_message", "callback_query")

# The first that a message has names it: an animation is also a document, and a venue a location.
_CONTENTS = (
    *("animation", "audio", "photo", "sticker", "story", "video", "video_note", "voice"),
    *("document", "checklist", "contact", "dice", "game", "poll", "venue", "location"),
)
_TAP = "tap:"

Update = dict[str, Any]
"""An update as it came. Each is decoded by itself, so that a bad one spoils no other."""

_Text = Annotated[str, Meta(max_length=INPUT_BYTES // 4)]
_Word = Annotated[str, Meta(max_length=256)]
_UnixTime = Annotated[int, Meta(ge=0, lt=2**40)]


class _User(Struct, frozen=True):
    id: int
    is_bot: bool = False
    language_code: _Word | None = None


class _Chat(Struct, frozen=True):
    id: int
    type: str = ""


class _Origin(Struct, frozen=True, kw_only=True):
    """Who said something, and where."""

    chat: _Chat | None = None
    user: _User | None = field(name="from", default=None)
    sender_chat: Any = None

    def input(
        self, source: str, source_id: str, kind: InputKind, text: str, sent_ms: int | None = None
    ) -> Input:
        # Beside `sender_chat`, the user is a placeholder that all anonymous admins share.
        person = self.user if self.user and not (self.user.is_bot or self.sender_chat) else None
        return Input(
            source,
            source_id,
            route=route_to(CHANNEL, self.chat.id if self.chat else ""),
            sender=str(person.id) if person else "",
            text=text,
            kind=kind,
            sent_ms=sent_ms,
            language=person.language_code if person else None,
            shared=not self.chat or self.chat.type != "private",
        )


class _Message(_Origin, frozen=True, kw_only=True):
    message_id: int
    chat: _Chat
    date: _UnixTime
    text: _Text | None = None


class _Tap(Struct, frozen=True):
    id: _Word
    user: _User = field(name="from")
    message: _Message
    data: _Word


def to_input(update: Update, bot_id: str) -> Input:
    # Two bots number their messages alike, so the bot is part of the key.
    source = f"{CHANNEL}:{bot_id}"
    try:
        match update:
            case {"message": fields}:
                return _from_message(fields, source)
            case {"edited_message": fields}:
                original = _from_message(fields, source)
                key = f"{original.source_id}:edit:{update.get('update_id')}"
                return replace(
                    original, source_id=key, kind=InputKind.EDIT, edits=original.source_id
                )
            case {"callback_query": fields}:
                return _from_tap(fields, source)
    except msgspec.ValidationError:
        pass
    return _from_anything(update, source)


def query_id_of(tap: Input) -> str:
    return tap.source_id.removeprefix(_TAP)


def _from_message(fields: Any, source: str) -> Input:
    message = msgspec.convert(fields, _Message)
    key = f"{message.chat.id}:{message.message_id}"
    if message.text is not None:
        return message.input(source, key, InputKind.TEXT, message.text, message.date * 1000)
    content = next((name for name in _CONTENTS if name in fields), "message")
    return message.input(source, key, InputKind.UNSUPPORTED, _spoken(content), message.date * 1000)


def _from_tap(fields: Any, source: str) -> Input:
    tap = msgspec.convert(fields, _Tap)
    origin = _Origin(chat=tap.message.chat, user=tap.user)
    return origin.input(source, _TAP + tap.id, InputKind.TAP, tap.data)


def _from_anything(update: Update, source: str) -> Input:
    """What is known of a malformed update, or of a kind that was queued before the first poll."""
    kind = next((name for name in update if name != "update_id"), "update")
    try:
        origin = msgspec.convert(update.get(kind), _Origin)
    except msgspec.ValidationError:
        origin = _Origin()
    text = _spoken(f"unreadable {kind}" if kind in UPDATE_KINDS else kind)
    # Not the message's key: an edit would then conflict with its original.
    return origin.input(source, f"update:{update.get('update_id')}", InputKind.UNSUPPORTED, text)


def _spoken(name: str) -> str:
    return name[:64].replace("_", " ")

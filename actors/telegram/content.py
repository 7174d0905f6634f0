"""What a message holds: its text as it was typed, its file, or a description of anything else."""

from collections.abc import Mapping
from typing import Any

import msgspec

from holdfast.actors.telegram.shapes import Entity, File, Forwarded, Message
from holdfast.protocol.records import FileKind, RemoteFile

DESCRIPTION_CHARS = 2000

# The first that a message has counts: an animation is also a document.
_FILES = {
    "animation": FileKind.VIDEO,
    "video": FileKind.VIDEO,
    "video_note": FileKind.VIDEO,
    "voice": FileKind.VOICE,
    "audio": FileKind.AUDIO,
    "photo": FileKind.IMAGE,
    "document": FileKind.DOCUMENT,
}
_USUAL_TYPES = {"photo": "image/jpeg", "voice": "audio/ogg", "video_note": "video/mp4"}
_UNREADABLE = ("story", "game", "checklist", "paid_media", "invoice", "giveaway", "rich_message")
_SERVICE = (
    *("new_chat_", "left_chat_", "delete_chat_", "migrate_", "forum_topic_", "general_forum_"),
    *("video_chat_", "pinned_message", "message_auto_delete", "write_access_allowed"),
    *("group_chat_created", "supergroup_chat_created", "chat_background_set", "boost_added"),
)
SERVICE = "service message"

Fields = Mapping[str, Any]


def files_of(fields: Fields) -> tuple[RemoteFile, ...]:
    for name, kind in _FILES.items():
        if given := fields.get(name):
            sizes = msgspec.convert(given if name == "photo" else [given], list[File])
            file = max(sizes, key=lambda size: size.width)
            mime = file.mime_type or _USUAL_TYPES.get(name)
            is_image = (mime or "").startswith("image/")  # sent as a file, to keep it sharp
            kind = FileKind.IMAGE if is_image else kind
            return (RemoteFile(file.file_id, kind, file.file_name, mime, file.file_size),)
    return ()


def text_of(message: Message, fields: Fields) -> str:
    """A forward starts with where it is from, so that its text is never taken for a command."""
    typed = _as_typed(message.text or message.caption or "", entities_of(message))
    lines = (_source(message.forward_origin), _description(fields), typed)
    return "\n".join(filter(None, lines))


def entities_of(message: Message) -> tuple[Entity, ...]:
    return (message.entities or message.caption_entities)[:200]


def covered_by(entity: Entity, text: str) -> str:
    start, end = 2 * entity.offset, 2 * (entity.offset + entity.length)
    return text.encode("utf-16-le")[start:end].decode("utf-16-le", "ignore")


def name_of_rest(fields: Fields) -> str:
    """For a message with neither text nor file."""
    if any(name.startswith(_SERVICE) for name in fields):
        return SERVICE
    return next((name.replace("_", " ") for name in _UNREADABLE if name in fields), "message")


def _as_typed(text: str, entities: tuple[Entity, ...]) -> str:
    """Telegram takes the backticks out of code, and hides a link's address in an entity."""
    marks: list[tuple[int, str]] = []
    for entity in entities:
        start, end = 2 * entity.offset, 2 * (entity.offset + entity.length)
        if entity.type == "text_link":
            marks.append((end, f" ({(entity.url or '')[:500]})"))
        elif entity.type == "pre":
            marks += [(start, f"```{(entity.language or '')[:32]}\n"), (end, "\n```")]
        elif entity.type == "code" and not text.startswith("/"):  # a command may be pasted so
            marks += [(start, "`"), (end, "`")]
    data, pieces, done = text.encode("utf-16-le"), [], 0
    for at, mark in sorted(marks, key=lambda placed: placed[0]):
        pieces += [data[done:at], mark.encode("utf-16-le")]
        done = at
    return b"".join([*pieces, data[done:]]).decode("utf-16-le", "replace")


def _source(origin: Forwarded | None) -> str:
    if origin is None:
        return ""
    chat = origin.chat or origin.sender_chat
    name = origin.sender_user.name if origin.sender_user else chat.title if chat else ""
    return _bracketed(f"forwarded from {name or origin.sender_user_name or 'someone'}")


def _description(fields: Fields) -> str:
    match fields:
        case {"sticker": {**sticker}}:
            said = f"sticker {sticker.get('emoji', '')}"
        case {"venue": {"title": title, "address": address}, "location": {**place}}:
            said = f"place: {title}, {address}; {_coordinates(place)}"
        case {"location": {**place}}:
            said = f"location: {_coordinates(place)}"
        case {"contact": {"first_name": first, "phone_number": phone, **contact}}:
            said = f"contact: {first} {contact.get('last_name', '')}".strip() + f", {phone}"
        case {"poll": {"question": question, "options": [*options]}}:
            choices = (str(option.get("text")) for option in options if isinstance(option, dict))
            said = f"poll: {question} ({' / '.join(choices)})"
        case {"dice": {"emoji": emoji, "value": value}}:
            said = f"dice {emoji}: {value}"
        case _:
            return ""
    return _bracketed(said)


def _coordinates(place: Mapping[Any, Any]) -> str:
    return f"latitude {place.get('latitude')}, longitude {place.get('longitude')}"


def _bracketed(said: str) -> str:
    return f"[{' '.join(said[:DESCRIPTION_CHARS].split())}]"

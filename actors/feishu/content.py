"""What a message holds: its text with names for its mentions, and its files."""

import html
import re
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from holdfast.actors.channel.calls import read_json
from holdfast.actors.channel.quoting import Said
from holdfast.actors.feishu.api import ref_to
from holdfast.actors.feishu.shapes import Mention, Shape
from holdfast.protocol.records import FileKind, RemoteFile

CARD = "interactive"

_FILES = {
    "file": (FileKind.DOCUMENT, None),
    "audio": (FileKind.VOICE, "audio/ogg"),
    "media": (FileKind.VIDEO, "video/mp4"),
}


class _Node(Shape, frozen=True):
    """A piece of a post. A simpler message's whole content has the same fields."""

    tag: str = ""
    text: str = ""
    href: str = ""
    language: str = ""
    user_id: str = ""
    user_name: str = ""
    emoji_type: str = ""
    image_key: str = ""
    file_key: str = ""
    file_name: str | None = None
    name: str = ""
    latitude: str | float = ""
    longitude: str | float = ""


class _Post(Shape, frozen=True):
    title: str | None = None
    content: list[list[_Node]] | None = None


def said_in(
    message_id: str, kind: str, content: str, mentions: Sequence[Mention], bot: str
) -> Said | None:
    """Without the bot's own mention. None for a kind that cannot be read. Raises `ValueError`."""
    if kind == CARD:  # whose pictures Feishu does not give out
        text = "\n".join(filter(None, map(str.strip, _texts_in(read_json(content, object)))))
        return Said(_with_names(text, mentions, bot)) if text else None
    if kind == "post":
        post = read_json(content, _Post)
        if not (post.content or post.title):  # it is given by language
            post = next(iter(read_json(content, dict[str, _Post]).values()), post)
        rows = [[_Node(text=post.title)]] if post.title else []
        rows += post.content or []
    elif kind in ("text", "image", "sticker", "location", *_FILES):
        rows = [[replace(read_json(content, _Node), tag=kind)]]
    else:
        return None
    text = "\n".join("".join(_text_of(node, bot) for node in row) for row in rows)
    files = (_file_in(node, message_id) for row in rows for node in row)
    return Said(_with_names(text, mentions, bot).strip(), tuple(filter(None, files)))


def _texts_in(card: object) -> Iterator[str]:
    """In the order of reading. Cards have many versions and elements, but few keys for text."""
    ahead: list[tuple[str, object]] = [("", card)]
    while ahead:
        match ahead.pop():
            case ("config", _) | (_, {"tag": "button"}):
                pass
            case ("title" | "text" | "content" | "href", str(text)):
                yield re.sub(r"&#\d{2,3};", lambda found: html.unescape(found[0]), text)
            case (_, dict(fields)):  # a header is shown first, wherever it is written
                ahead += sorted(fields.items(), key=lambda field: field[0] != "header")[::-1]
            case (_, list(items)):
                ahead += (("", item) for item in reversed(items))


def _text_of(node: _Node, bot: str) -> str:
    match node.tag:
        case "a" if node.href != node.text:
            return f"{node.text} ({node.href})"
        case "at" if node.user_id.startswith("@_"):
            return node.user_id
        case "at":
            return "" if node.user_id == bot else f"@{node.user_name}"
        case "code_block":
            return f"```{node.language.lower()}\n{node.text.rstrip()}\n```"
        case "emotion":
            return f"[{node.emoji_type}]"
        case "sticker":
            return "[sticker]"
        case "location":
            return f"[place: {node.name}; latitude {node.latitude}, longitude {node.longitude}]"
        case "hr":
            return "---"
        case _:
            return node.text


def _file_in(node: _Node, message_id: str) -> RemoteFile | None:
    if node.tag in ("image", "img") and node.image_key:
        return RemoteFile(ref_to(message_id, node.image_key, is_image=True), FileKind.IMAGE)
    if node.tag in _FILES and node.file_key:
        kind, mime = _FILES[node.tag]
        ref = ref_to(message_id, node.file_key, is_image=False)
        return RemoteFile(ref, kind, node.file_name, mime)
    return None


def _with_names(text: str, mentions: Sequence[Mention], bot: str) -> str:
    """In one pass, so that a name is never taken for a placeholder."""
    by_key = {mention.key: mention for mention in mentions}

    def name(found: re.Match[str]) -> str:
        if (mention := by_key.get(found[1])) is None:
            return f"@all{found[2]}" if found[1] == "@_all" else found[0]
        return "" if mention.open_id == bot else f"@{mention.name or 'someone'}{found[2]}"

    keys = sorted({*by_key, "@_all"}, key=len, reverse=True)
    return re.sub(f"({'|'.join(map(re.escape, keys))})( ?)", name, text)

"""What a reply takes over from the message that it answers."""

from typing import NamedTuple

from msgspec.structs import replace

from holdfast.protocol.records import FileKind, Input, InputKind, Quote, RemoteFile

QUOTE_CHARS = 4096


class Said(NamedTuple):
    text: str
    files: tuple[RemoteFile, ...] = ()


UNREAD = Said("[a message that could not be read]")


def replying(item: Input, quoted: Said, author: str | None) -> Input:
    """`author` is None for the bot itself, to which a reply is then addressed."""
    text = quoted.text or "".join(f"[{file.kind}]" for file in quoted.files)
    files = item.files
    # "What is this?" in reply to a picture needs the picture.
    if author and item.kind is InputKind.TEXT and not (files or item.text.startswith("/")):
        files = tuple(file for file in quoted.files if file.kind is not FileKind.VOICE)
    quote = Quote(text[:QUOTE_CHARS], author) if text else None
    return replace(item, quote=quote, files=files, addressed=item.addressed or author is None)

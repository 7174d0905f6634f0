"""A prompt as ACP's content blocks: its text, and the images that the agent can look at."""

import base64
from collections.abc import Container
from contextlib import suppress
from pathlib import Path

from holdfast.actors.session.prompt import compose
from holdfast.protocol.messages.session import Assignment
from holdfast.protocol.records import FileKind

IMAGE_BYTES = 3_750_000  # 5 MB in base64, which is the most that some models take
IMAGES = 10

# By content, since a type that is wrongly named can make every later turn of a session fail.
_SIGNATURES = {
    (0, b"\xff\xd8\xff"): "image/jpeg",
    (0, b"\x89PNG"): "image/png",
    (0, b"GIF8"): "image/gif",
    (8, b"WEBP"): "image/webp",
}


def content_of(
    job: Assignment, attachments: Path, commands: Container[str], *, takes_images: bool
) -> list[dict[str, str]]:
    if _is_command(job, commands):
        return [{"type": "text", "text": job.inputs[0].text}]  # a note would be its argument
    blocks = [{"type": "text", "text": text} for text in compose(job, attachments)]
    images = [f for said in job.inputs for f in said.files if f.kind is FileKind.IMAGE and f.path]
    for image in images[:IMAGES] if takes_images else ():
        with suppress(OSError), (attachments / str(image.path)).open("rb") as file:
            blocks += _image(file.read(IMAGE_BYTES + 1))
    return blocks


def _is_command(job: Assignment, commands: Container[str]) -> bool:
    said, *others = job.inputs
    if others or said.files or job.continues is not None or not said.is_command:
        return False
    # In a group it loses its speaker, so there it must be one that the agent has named.
    return said.sender is None or said.text.split()[0][1:] in commands


def _image(data: bytes) -> list[dict[str, str]]:
    """Nothing if it is too large or of another type: the agent then has only its path."""
    return [
        {"type": "image", "mimeType": mime, "data": base64.b64encode(data).decode()}
        for (offset, signature), mime in _SIGNATURES.items()
        if data.startswith(signature, offset) and len(data) <= IMAGE_BYTES
    ][:1]

"""Telegram as the `Source` of the files that people send."""

from collections.abc import Callable

from holdfast.actors.telegram.api import Api, Failure
from holdfast.actors.telegram.methods import GetFile
from holdfast.actors.telegram.shapes import Shape
from holdfast.protocol.messages.channel import NotSent, Rejected, Unknown
from holdfast.protocol.records import RemoteFile


class _Located(Shape, frozen=True):
    file_path: str


class Downloads:
    def __init__(self, api: Api) -> None:
        self._api = api

    async def download(
        self, file: RemoteFile, take: Callable[[bytes], bool]
    ) -> NotSent | Rejected | Unknown | None:
        try:
            located = await self._api.call(GetFile(file.ref), _Located)
            await self._api.download(located.file_path, take)
        except Failure as failure:
            return failure.outcome
        return None

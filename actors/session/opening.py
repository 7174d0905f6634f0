"""Starting an agent, and bringing the conversation's session back or making a new one."""

from importlib.metadata import version
from pathlib import Path
from typing import Any

import msgspec
import trio

from holdfast.actors.session import acp
from holdfast.actors.session.process import AgentProcess, preset_of
from holdfast.actors.session.rpc import Connection, Disconnected, RemoteError, RequestId
from holdfast.actors.words import starting as words
from holdfast.protocol.config import Agent
from holdfast.protocol.log import log
from holdfast.protocol.messages.session import Opened, Orders, StartFailed
from holdfast.protocol.records import Evidence

_HELLO = {
    "protocolVersion": acp.VERSION,
    "clientCapabilities": {
        "fs": {"readTextFile": False, "writeTextFile": False},
        "terminal": False,
    },
    "clientInfo": {"name": "holdfast", "version": version("holdfast")},
}


async def open_session(process: AgentProcess, agent: Agent, orders: Orders) -> Opened | StartFailed:
    preset = preset_of(agent)
    try:
        process.start()
        with trio.move_on_after(agent.start_timeout_s):
            return await _shake_hands(process.connection, agent, orders)
        cause = words.too_slow(agent.start_timeout_s) + process.complaint()
    except FileNotFoundError:
        if Path(agent.cwd).is_dir():  # noqa: ASYNC240
            cause = words.missing(process.command[0], preset.install)
        else:
            cause = words.no_directory(agent.cwd)
    except OSError as error:
        cause = words.failed(str(error))
    except Disconnected:
        cause = words.died(await process.last_words())
    except RemoteError as error:
        said = process.presentable(str(error))
        cause = (
            words.logged_out(said, preset.login) if acp.is_locked_out(error) else words.failed(said)
        )
    except ValueError as error:
        cause = words.not_acp(str(error))
    log.warning("agent.cannot_start", cause=cause)
    return StartFailed(cause)


async def _shake_hands(connection: Connection, agent: Agent, orders: Orders) -> Opened:
    hello = msgspec.convert(
        await connection.request("initialize", _HELLO).result(), acp.Initialized
    )
    if hello.protocol_version != acp.VERSION:
        raise ValueError(f"it speaks version {hello.protocol_version}")
    can = hello.agent_capabilities
    ways = ["session/resume"] if can.session_capabilities.resume is not None else []
    if can.load_session:  # a load replays the history, which is worth its time only as evidence
        ways.insert(0 if orders.markers else len(ways), "session/load")

    place = {"cwd": agent.cwd, "mcpServers": []}
    for way in ways if orders.session_id else ():
        assert orders.session_id
        replay = _Replay(orders.markers)
        connection.handler = replay.take
        try:
            await connection.request(way, {"sessionId": orders.session_id, **place}).result()
        except RemoteError as error:
            if acp.is_locked_out(error):
                raise  # the context may be whole, and is not to be given up for this
            log.warning("session.not_restored", way=way, code=error.code)
        else:
            evidence = replay.evidence() if way == "session/load" else {}
            return Opened(orders.session_id, restored=True, resumable=True, evidence=evidence)
    new = msgspec.convert(await connection.request("session/new", place).result(), acp.NewSession)
    return Opened(new.session_id, restored=False, resumable=bool(ways), evidence={})


class _Replay:
    """Searches a replayed history for turns' markers, and keeps nothing else of it."""

    def __init__(self, markers: tuple[str, ...]) -> None:
        self._markers = markers
        self._found: set[str] = set()
        self._tail = ""

    def take(self, method: str, params: Any, request_id: RequestId | None) -> bool:
        if method != "session/update":
            return False
        notification = msgspec.convert(params, acp.Notification)
        if self._markers and notification.kind == "user_message_chunk":
            text = self._tail + msgspec.convert(notification.update, acp.Chunk).content.text
            self._found.update(marker for marker in self._markers if marker in text)
            self._tail = text[-64:]
        return True

    def evidence(self) -> dict[str, Evidence]:
        return {
            m: Evidence.FOUND if m in self._found else Evidence.NOT_FOUND for m in self._markers
        }

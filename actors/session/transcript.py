"""What an agent has shown in one turn, gathered from its updates."""

import io
import itertools
from collections.abc import Mapping

import msgspec

from holdfast.actors.session import acp, calls
from holdfast.protocol.limits import ANSWER_CHARS
from holdfast.protocol.messages.session import Deed
from holdfast.protocol.records import Progress, Step, ToolCall

PROGRESS_CHARS = 8000
PROGRESS_TOOLS = 5
PLAN_STEPS = 30
TOOLS = 1000
TITLE_CHARS = 300
ERROR_CHARS = 8000
DETAIL_CHARS = 4000

_WORK = ("agent_message_chunk", "agent_thought_chunk", "tool_call", "tool_call_update", "plan")
_RUNNING = ("pending", "in_progress")
_CUT = f"\n\n[The answer is cut here, at the limit of {ANSWER_CHARS:,} characters.]"


class Transcript:
    def __init__(self, kinds: Mapping[str, str] | None = None) -> None:
        self.claimed = False
        self.denied: list[str] = []
        self.error: str | None = None  # of an agent that reports a failure as its answer
        self._kinds = kinds or {}
        self._text = io.StringIO(newline="")
        self._cut = False
        self._plan: tuple[Step, ...] = ()
        self._message_id: str | None = None
        self._new_paragraph = False
        self._tools: dict[str, acp.ToolUpdate] = {}
        self._begun: dict[str, bool] = {}  # the calls whose start is not yet among the deeds
        self._deeds: list[Deed] = []  # that the ledger is not known to have
        self._numbers = itertools.count(1)

    def take(self, notification: acp.Notification) -> None:
        self.claimed |= notification.kind in _WORK
        match notification.kind:
            case "session_info_update":
                self._note_status(notification.update.get("_meta"))
            case "agent_message_chunk" if self.error is not None:
                said = msgspec.convert(notification.update, acp.Chunk).content.text
                self.error = (self.error + said)[:ERROR_CHARS]
            case "agent_message_chunk":
                self._say(msgspec.convert(notification.update, acp.Chunk))
            case "plan":
                entries = msgspec.convert(notification.update, acp.Plan).entries[:PLAN_STEPS]
                self._plan = tuple(
                    Step(acp.mend(entry.content[:TITLE_CHARS]), acp.mend(entry.status[:32]))
                    for entry in entries
                )
            case "tool_call" | "tool_call_update":
                self.use(msgspec.convert(notification.update, acp.ToolUpdate))
                self._new_paragraph |= notification.kind == "tool_call"

    def use(self, update: acp.ToolUpdate) -> acp.ToolUpdate:
        """Merge what is new of a tool call with what was known of it."""
        self.claimed = True
        old = self._tools.get(update.tool_call_id) or acp.ToolUpdate("", status="pending")
        tool = calls.clarify(old.then(update), self._kinds)
        if old.status == "denied":
            tool.status = old.status
        self._note_deed(old, tool)
        if tool.status not in _RUNNING:  # its output and its files can be large
            tool.content = tool.raw_input = tool.meta = None
        self._tools[update.tool_call_id] = tool
        if len(self._tools) > TOOLS:
            del self._tools[next(iter(self._tools))]
        return tool

    def deeds(self) -> tuple[Deed, ...]:
        """A start is noted late, since agents fill a call's title in by later updates."""
        for call_id in self._begun:
            if tool := self._tools.get(call_id):
                self._add_deed(tool)
        self._begun.clear()
        return tuple(self._deeds)

    def confirm(self, deeds: tuple[Deed, ...]) -> None:
        del self._deeds[: len(deeds)]

    def _note_deed(self, old: acp.ToolUpdate, tool: acp.ToolUpdate) -> None:
        if old.status not in _RUNNING:
            return
        if tool.status not in _RUNNING:
            if self._begun.pop(tool.tool_call_id, not old.tool_call_id):
                self._add_deed(msgspec.structs.replace(tool, status="pending"))
            self._add_deed(tool)
        elif not old.tool_call_id:
            self._begun[tool.tool_call_id] = True

    def _add_deed(self, tool: acp.ToolUpdate) -> None:
        call = calls.read_call(tool)
        detail = acp.mend((call.command or "\n".join(call.paths))[:DETAIL_CHARS])
        self._deeds.append(Deed(next(self._numbers), _summary(tool), detail))

    def deny(self, update: acp.ToolUpdate) -> None:
        tool = self.use(msgspec.structs.replace(update, status="denied"))
        if len(self.denied) < TOOLS:
            self.denied.append(_summary(tool).title)

    @property
    def tool_is_running(self) -> bool:
        return any(tool.status in _RUNNING for tool in self._tools.values())

    @property
    def text(self) -> str:
        return acp.mend(self._text.getvalue()) + (_CUT if self._cut else "")

    @property
    def progress(self) -> Progress:
        tail = acp.mend(self._text.getvalue()[-PROGRESS_CHARS:])
        return Progress(
            tail, tuple(map(_summary, list(self._tools.values())[-PROGRESS_TOOLS:])), self._plan
        )

    def _note_status(self, meta: object) -> None:
        """When its model fails, codex sets this status, says the error, and ends with end_turn."""
        match meta:
            case {"codex": {"threadStatus": {"type": "systemError"}}}:
                self.error = self.error or ""
            case {"codex": {"threadStatus": {"type": "active"}}}:
                self.error = None

    def _say(self, chunk: acp.Chunk) -> None:
        content = chunk.content
        text = content.text if content.type == "text" else f"[{content.uri or content.type}]"
        if not text:
            return
        is_new_message = self._message_id and chunk.message_id not in (None, self._message_id)
        if (self._new_paragraph or is_new_message) and self._text.tell():
            text = "\n\n" + text
        self._new_paragraph, self._message_id = False, chunk.message_id or self._message_id
        room = ANSWER_CHARS - self._text.tell()
        self._cut |= len(text) > room
        self._text.write(text[:room])


def _summary(tool: acp.ToolUpdate) -> ToolCall:
    title = (tool.title or "a tool")[:TITLE_CHARS]
    return ToolCall(*map(acp.mend, (title, (tool.kind or "other")[:32], (tool.status or "")[:32])))

"""A tool call: what it would do, and how that is shown to a person."""

import difflib
import json
import re
import shlex
import unicodedata
from collections.abc import Mapping
from typing import Any

from msgspec.structs import replace

from holdfast.actors.session import acp
from holdfast.actors.tools import TOOLS
from holdfast.protocol.messages.approvals import Ask
from holdfast.protocol.records import Record

COMMAND_CHARS = 16_000
DETAIL_CHARS = 2500
DIFFED_LINES = 5000

# Any other program of these names may be the agent's own, and so stays a part of the command.
_SHELL = re.compile(r"((/usr(/local)?)?/bin/)?(sh|bash|zsh)")
_OWN_TITLES = {prefix + name for prefix in ("mcp__holdfast__", "holdfast: ") for name in TOOLS}
_PATH_KEYS = ("path", "file_path", "filepath", "filePath", "absolute_path", "dir_path", "directory")


class Call(Record, frozen=True):
    kind: str
    command: str | None = None
    paths: tuple[str, ...] = ()
    arguments: Any = None
    is_own: bool = False  # one of holdfast's tools, which check their own bounds


def clarify(tool: acp.ToolUpdate, kinds: Mapping[str, str]) -> acp.ToolUpdate:
    """Correct a kind or a title that would mislead a person or a rule.

    `kinds` gives the kind by title, for an agent that gives nothing but its tool's name.
    """
    match tool.meta:
        case {"is_mcp_tool_call": True}:  # codex says "execute", which stands for every command
            return replace(tool, kind="other")
        case {"toolName": str(name)} if name.startswith("mcp__"):  # qwen's title is the arguments
            return replace(tool, title=name)
    if tool.title and (kind := kinds.get(tool.title)) and tool.kind in (None, "other", kind):
        call = read_call(replace(tool, kind=kind))
        title = call.command or " ".join([tool.title, *call.paths])
        return replace(tool, kind=call.kind, title=title)
    return tool


def read_call(tool: acp.ToolUpdate) -> Call:
    kind = tool.kind or "other"
    arguments = tool.raw_input if isinstance(tool.raw_input, dict) else {}
    command = _as_line(arguments.get("command") or arguments.get("cmd"))
    if command and kind in ("read", "search"):  # it takes the command for harmless; we do not
        kind = "execute"
    paths = [location.get("path") for location in tool.locations or ()]
    paths += [arguments.get(key) for key in _PATH_KEYS]
    return Call(
        kind,
        command if kind == "execute" else None,
        tuple(dict.fromkeys(path for path in paths if path and isinstance(path, str))),
        tool.raw_input,
        kind == "other" and tool.title in _OWN_TITLES,
    )


def _as_line(command: object) -> str | None:
    match command:
        case str():
            return command
        case [str(shell), "-c" | "-lc", str(line)] if _SHELL.fullmatch(shell):
            return line
        case [_, *_]:
            return shlex.join(map(str, command))
    return None


def show(tool: acp.ToolUpdate, call: Call) -> Ask:
    diffs = [_diff(block) for block in tool.content or () if block.get("type") == "diff"]
    if call.command:
        detail = _cut(call.command, COMMAND_CHARS)
    elif diffs:
        detail = _cut("\n".join(diffs), DETAIL_CHARS)
    elif call.arguments:
        detail = _cut(json.dumps(call.arguments, ensure_ascii=False, indent=1), DETAIL_CHARS)
    else:
        detail = _cut("\n".join(call.paths), DETAIL_CHARS)
    title = call.command or tool.title or "a tool"
    return Ask(acp.mend(call.kind[:32]), _visible(title[:300]), _visible(detail))


def _diff(block: dict[str, Any]) -> str:
    old, new = (str(block.get(side) or "").splitlines() for side in ("oldText", "newText"))
    path = str(block.get("path"))
    if max(len(old), len(new)) > DIFFED_LINES:  # comparing can take quadratic time
        return f"{path}: {len(old):,} lines become {len(new):,}, too many to compare here"
    changes = list(difflib.unified_diff(old, new, lineterm="", n=2))[2:]
    return "\n".join([path, *changes])


def _cut(text: str, limit_chars: int) -> str:
    hidden = len(text) - limit_chars
    return text if hidden <= 0 else f"{text[:limit_chars]}\n[{hidden:,} more characters not shown]"


def _visible(text: str) -> str:
    """Spell out the characters that could hide or reorder a part of what is being approved."""
    return "".join(
        ascii(char)[1:-1]
        if unicodedata.category(char) in ("Cc", "Cf") and char not in "\n\t"
        else char
        for char in acp.mend(text)
    )

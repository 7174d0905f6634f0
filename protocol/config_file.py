"""Reads a configuration file, and says what is wrong with it in terms of its own keys."""

import difflib
import json
import os
import re
import tomllib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import NoneType
from typing import Any, TypeVar, get_args, get_origin
from urllib.parse import urlsplit

import msgspec
from msgspec.structs import fields, replace

from holdfast.protocol.config import AGENT_NAME, Agent, Config, Table, Telegram
from holdfast.protocol.presets import PRESETS
from holdfast.protocol.records import CLI

FILE_BYTES = 1024 * 1024

_TOKEN = re.compile(r"[0-9]+:[A-Za-z0-9_-]{3,}")

Key = tuple[str, ...]
T = TypeVar("T", bound=Table)


class ConfigError(Exception):
    """One mistake and its fix. It quotes no value, since any value may be a misplaced secret."""

    def __init__(self, key: Key, problem: str) -> None:
        super().__init__(key, problem)
        self.key = key
        self.problem = problem
        self.file: Path | None = None

    def __str__(self) -> str:
        # Keys and paths are quoted, and a token is sometimes pasted in the place of one.
        detail = _TOKEN.sub("[secret]", f"{dotted(self.key)} {self.problem}".lstrip())
        return f"{self.file}: {detail}" if self.file else detail


@contextmanager
def naming(file: Path | None) -> Iterator[None]:
    """Put the file's name on a `ConfigError` that is raised inside."""
    try:
        yield
    except ConfigError as error:
        error.file = file
        raise


def dotted(key: Key) -> str:
    """A key as TOML spells it."""
    return ".".join(
        part if re.fullmatch(r"[A-Za-z0-9_-]{1,80}", part) else json.dumps(part[:80])
        for part in key
    )


def load_config(path: str | Path) -> Config:
    """The checked configuration, with absolute paths. Secrets stay as they were written."""
    file = Path(path)
    with naming(file):
        return build_config(_parse(read_text(file, ())), file.absolute().parent)


def build_config(document: dict[str, Any], folder: Path) -> Config:
    """The same from tables that are already parsed. Relative paths start at `folder`."""
    config = _table(Config, document, ())
    if not config.agents:
        raise ConfigError((), 'There is no agent. Add [agents.main], with preset = "demo" below.')
    agents = {name: _agent(name, agent, folder) for name, agent in config.agents.items()}
    check_tokens_differ(agents)
    return replace(
        config, state_dir=_absolute(config.state_dir, folder, ("state_dir",)), agents=agents
    )


def read_text(file: Path, key: Key) -> str:
    """A small file's text: the configuration itself, or a file that `key` names."""
    subject = f"names {file}, which" if key else "The file"
    try:
        with file.open("rb") as stream:
            data = stream.read(FILE_BYTES + 1)
        if len(data) > FILE_BYTES:
            raise ConfigError(key, f"{subject} is larger than 1 MiB. Check the path.")
        return data.decode("utf-8-sig")
    except OSError as error:
        fix = "Check its owner and mode" if isinstance(error, PermissionError) else "Check the path"
        raise ConfigError(key, f"{subject} cannot be read: {error.strerror}. {fix}.") from None
    except UnicodeDecodeError:
        raise ConfigError(key, f"{subject} is not UTF-8 text. Save it as UTF-8.") from None


def check_tokens_differ(agents: dict[str, Agent]) -> None:
    """Two pollers of one bot would take each other's messages."""
    users: dict[str | None, str] = {}
    for name, agent in agents.items():
        if table := agent.telegram:
            first = users.setdefault(table.token or table.token_file, name)
            if first != name:
                raise ConfigError(
                    ("agents", name, "telegram"),
                    f"has the same token as agents.{first}.telegram. Give each agent its own bot.",
                )


def check_proxy(proxy: str, key: Key) -> None:
    if not _is_url(proxy, ("http", "https", "socks5", "socks5h")):
        raise ConfigError(
            key, 'must be an http, https or socks5 URL, such as "socks5://127.0.0.1:1080".'
        )


def variable_in(value: str) -> str | None:
    """The NAME of a value that is "$NAME" or "${NAME}"."""
    found = re.fullmatch(r"\$([A-Za-z_]\w*)|\$\{([A-Za-z_]\w*)\}", value, re.ASCII)
    return (found[1] or found[2]) if found else None


def suggestion(word: str, choices: Iterable[str]) -> str | None:
    return next(iter(difflib.get_close_matches(word.lower()[:80], list(choices), 1, 0.7)), None)


def _parse(text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        fix = 'Write each setting once, as key = value, with text in straight quotes: "text".'
        raise ConfigError((), f"This is not valid TOML: {error}. {fix}") from None
    except (ValueError, RecursionError):
        raise ConfigError((), "A value is far too long or too deeply nested. Remove it.") from None


def _agent(name: str, agent: Agent, folder: Path) -> Agent:
    key = ("agents", name)
    if not AGENT_NAME.fullmatch(name):
        raise ConfigError(
            key, "needs another name: a lowercase letter, then up to 63 of a-z, 0-9, _ and -."
        )
    if agent.preset is None and not agent.command:
        raise ConfigError(key, 'needs preset = "qwen", or command = ["program", "argument"].')
    if agent.preset and agent.preset not in PRESETS:
        near = suggestion(agent.preset, PRESETS)
        fix = f'Did you mean "{near}"?' if near else "For any other agent, set command."
        raise ConfigError((*key, "preset"), f"must be one of {', '.join(PRESETS)}. {fix}")
    for variable in agent.env:
        if not re.fullmatch(r"[^=\0]+", variable):
            raise ConfigError((*key, "env", variable), 'is no variable. Write NAME = "value".')
    for route in agent.routes:
        channel, _, address = route.partition(":")
        if not address or channel not in (CLI, *agent.channels):
            raise ConfigError(
                (*key, "routes", route),
                "is no route of this agent. Write its channel and its chat, in quotes: "
                '"telegram:1001" or "cli:terminal".',
            )
    return replace(
        agent,
        pause_root=agent.pause_root and _absolute(agent.pause_root, folder, (*key, "pause_root")),
        command=agent.command and _command(agent.command, folder, (*key, "command")),
        cwd=_absolute(agent.cwd, folder, (*key, "cwd")),
        telegram=agent.telegram and _telegram(agent.telegram, folder, (*key, "telegram")),
    )


def _command(words: tuple[str, ...], folder: Path, key: Key) -> tuple[str, ...]:
    program, *arguments = words
    if not program.strip() or " -" in Path(program).name:
        raise ConfigError(key, 'must start with the program alone, as in ["qwen", "--acp"].')
    return (_absolute(program, folder, key) if "/" in program else program, *arguments)


def _telegram(table: Telegram, folder: Path, key: Key) -> Telegram:
    if table.token and table.token_file:
        raise ConfigError(key, "has both token and token_file. Remove one.")
    if not table.token and not table.token_file:
        raise ConfigError(key, 'needs token = "$TELEGRAM_BOT_TOKEN", or token_file = "PATH".')
    if not _is_url(table.api_url, ("http", "https")) or set("?#@") & set(table.api_url):
        raise ConfigError((*key, "api_url"), 'must be a plain URL, such as "https://example.org".')
    if table.proxy and not variable_in(table.proxy):
        check_proxy(table.proxy, (*key, "proxy"))
    token_file = table.token_file and _absolute(table.token_file, folder, (*key, "token_file"))
    return replace(table, token_file=token_file)


def _is_url(text: str, schemes: tuple[str, ...]) -> bool:
    try:
        url = urlsplit(text)
        is_whole = url.scheme in schemes and bool(url.hostname) and url.port != 0
    except ValueError:
        return False
    return is_whole and text.isprintable() and " " not in text


def _absolute(path: str, folder: Path, key: Key) -> str:
    if path.startswith("$"):
        raise ConfigError(key, "cannot use a variable. Write the path out, or start it with ~/.")
    try:
        # Links stay as they are: a virtual environment's python works only under its own name.
        return os.path.normpath(folder / Path(path).expanduser())
    except RuntimeError:
        raise ConfigError(key, "starts with the ~ of an unknown user. Write it out.") from None


# msgspec would convert the whole document in one call, but its errors omit the agent's name.


def _table(kind: type[T], document: object, key: Key) -> T:
    hints = {field.name: _required(field.type) for field in fields(kind)}
    values = {}
    for name, value in _entries(document, key):
        if name not in hints:
            raise ConfigError((*key, name), f"is unknown here. {_advice(name, list(hints), key)}")
        values[name] = _value(hints[name], value, (*key, name))
    return kind(**values)


def _entries(document: object, key: Key) -> Iterable[tuple[str, object]]:
    if not isinstance(document, dict):
        is_unnamed = key == ("agents",) or (len(key) == 2 and not isinstance(document, list))
        heading = "agents.NAME" if is_unnamed else dotted(key)
        raise ConfigError(key, f"must be a table. Put settings below the line [{heading}].")
    return document.items()


def _value(hint: Any, value: object, key: Key) -> object:
    if _is_table(hint):
        return _table(hint, value, key)
    if get_origin(hint) is dict:
        return {
            name: _table(get_args(hint)[1], table, (*key, name))
            for name, table in _entries(value, key)
        }
    try:
        converted = msgspec.convert(value, hint)
        msgspec.msgpack.encode(converted)  # TOML's integers may be larger than a frame's
    except (msgspec.ValidationError, OverflowError):
        is_quoted = isinstance(value, str) and get_args(hint)[0] in (int, float, bool)
        form = get_args(hint)[1].description + (", without quotes" if is_quoted else "")
        raise ConfigError(key, f"must be {form}.") from None
    if _has_nul(converted):
        raise ConfigError(key, "contains a NUL character. Remove it.")
    return converted


def _has_nul(value: object) -> bool:
    match value:
        case str():
            return "\0" in value
        case tuple():
            return any(map(_has_nul, value))
        case dict():
            return any(map(_has_nul, value.values()))
    return False


def _required(hint: Any) -> Any:
    """`X` for `X | None`: TOML has no null."""
    return get_args(hint)[0] if NoneType in get_args(hint) else hint


def _is_table(hint: Any) -> bool:
    return isinstance(hint, type) and issubclass(hint, Table)


def _advice(name: str, siblings: list[str], key: Key) -> str:
    homes: dict[str, str] = {}
    for setting, home in _homes(Config, (), key[1] if key else "NAME"):
        homes.setdefault(setting, home)
    if name not in homes and (near := suggestion(name, siblings)):
        return f"Did you mean {near}?"
    if near := suggestion(name, homes):
        return homes[near] if near == name else f"Did you mean {near}? {homes[near]}"
    return f"Remove it, or use one of: {', '.join(siblings)}."


def _homes(kind: type[Table], key: Key, agent: str) -> Iterator[tuple[str, str]]:
    """Every setting's name, with where it is written."""
    for field in fields(kind):
        hint, inner = _required(field.type), (*key, field.name)
        if get_origin(hint) is dict:
            hint, inner = get_args(hint)[1], (*inner, "ROUTE" if key else agent)
        if _is_table(hint):
            yield field.name, f"Its heading is [{dotted(inner)}]."
            yield from _homes(hint, inner, agent)
        else:
            place = f"below [{dotted(key)}]" if key else "at the top, above every [table]"
            yield field.name, f"It belongs {place}."

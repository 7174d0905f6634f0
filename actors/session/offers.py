"""The commands, modes and models that an agent offers in a session, in each of ACP's spellings."""

from typing import Any

import msgspec

from holdfast.actors.session import acp
from holdfast.protocol.messages.errands import Choice, ErrandKind, Features, Selector

COMMANDS = 200
CHOICES = 1000


class _Option(acp.Shape):
    """A choice, or a group of them."""

    name: str = ""
    value: str | None = None
    id: str | None = None
    model_id: str | None = None
    options: "list[_Option]" = []


class _Setting(acp.Shape):
    id: str
    category: str | None = None
    current_value: Any = None
    options: list[_Option] = []


class _Modes(acp.Shape):
    current_mode_id: str
    available_modes: list[_Option]


class _Models(acp.Shape):
    current_model_id: str
    available_models: list[_Option]


class _Command(acp.Shape):
    name: str
    description: str = ""


class _News(acp.Shape):
    """Any result or update that may say something of them."""

    config_options: list[_Setting] | None = None
    modes: _Modes | None = None
    models: _Models | None = None
    current_mode_id: str | None = None
    available_commands: list[_Command] | None = None


class Offers:
    def __init__(self) -> None:
        self._commands: dict[str, str] = {}
        self._selectors: dict[ErrandKind, Selector] = {}
        self._setting_ids: dict[ErrandKind, str] = {}

    @property
    def features(self) -> Features:
        return Features(dict(self._commands), dict(self._selectors))

    def learn(self, fields: object) -> None:
        try:
            news = msgspec.convert(fields, _News)
        except ValueError:  # a session is still of use without them
            return
        if news.available_commands is not None:
            self._commands = {
                acp.mend(command.name[:64]): acp.mend(command.description[:100])
                for command in news.available_commands[:COMMANDS]
            }
        if news.modes:
            self._offer(ErrandKind.MODE, news.modes.current_mode_id, news.modes.available_modes)
        if news.models:
            self._offer(
                ErrandKind.MODEL, news.models.current_model_id, news.models.available_models
            )
        for kind in (ErrandKind.MODE, ErrandKind.MODEL):
            settings = (s for s in news.config_options or () if s.category == kind and s.options)
            if setting := next(settings, None):
                self._setting_ids[kind] = setting.id
                self._offer(kind, str(setting.current_value), setting.options)
        if news.current_mode_id:
            self.note_choice(ErrandKind.MODE, news.current_mode_id)

    def find(self, kind: ErrandKind, name: str) -> str | None:
        """The value that a person means, by its own spelling or its name."""
        choices = self._selectors[kind].choices if kind in self._selectors else ()
        alike = [c.value for c in choices if name.lower() in (c.value.lower(), c.name.lower())]
        return name if name in alike else next(iter(alike), None)

    def is_current(self, kind: ErrandKind, value: str) -> bool:
        return self._selectors[kind].current == value

    def request_for(self, kind: ErrandKind, value: str) -> tuple[str, dict[str, str]]:
        if kind in self._setting_ids:
            return "session/set_config_option", {
                "configId": self._setting_ids[kind],
                "value": value,
            }
        return f"session/set_{kind}", {f"{kind}Id": value}

    def note_choice(self, kind: ErrandKind, value: str) -> None:
        if kind in self._selectors:
            self._selectors[kind] = Selector(value, self._selectors[kind].choices)

    def _offer(self, kind: ErrandKind, current: str, options: list[_Option]) -> None:
        flat = [member for option in options for member in option.options or [option]]
        named = [(o.value or o.id or o.model_id, acp.mend(o.name[:100])) for o in flat[:CHOICES]]
        self._selectors[kind] = Selector(current, tuple(Choice(v, n or v) for v, n in named if v))

"""The configuration, as typed tables. Each description completes the sentence "It must be ..."."""

import re
from typing import Annotated, Literal, get_args
from urllib.parse import urlsplit

import platformdirs
from msgspec import Meta, Struct, field

from holdfast.protocol.records import Record, Route, route_to

AGENT_NAME = re.compile(r"[a-z][a-z0-9_-]{0,63}")

Text = Annotated[str, Meta(min_length=1, description="text in quotes")]
Location = Annotated[str, Meta(min_length=1, description='a path in quotes, such as "/srv/repo"')]
Secret = Annotated[str, Meta(min_length=1, description='text in quotes, or "$NAME"')]
Url = Annotated[
    str,
    Meta(pattern=r"^https?://[^\s/]+\S*\Z", description='a URL, such as "https://example.org"'),
]
Count = Annotated[int, Meta(ge=1, description="a whole number from 1 up")]
Switch = Annotated[bool, Meta(description="true or false")]
Seconds = Annotated[float, Meta(gt=0, le=1e8, description="a number of seconds above 0")]
Limit = Annotated[float, Meta(ge=0, le=1e8, description="a number of seconds, or 0 for no limit")]
UserId = Annotated[int, Meta(gt=0, description="a user's numeric id, such as 1001")]


class Table(Struct, frozen=True, kw_only=True):
    pass


class Access(Record, frozen=True):
    """Who may use a channel, in terms that name no platform."""

    allowed: frozenset[str]
    owner: str | None = None
    owner_route: Route | None = None


class Telegram(Table, frozen=True):
    token: Secret | None = None
    token_file: Location | None = None
    api_url: Url = "https://api.telegram.org"
    proxy: Secret | None = None
    allowed_users: Annotated[
        tuple[UserId, ...], Meta(description="a list of numeric user ids, such as [1001]")
    ] = ()
    owner: UserId | None = None
    pacing: Switch = True

    @property
    def secrets(self) -> list[str]:
        """What must never be shown, once the table's secrets have been resolved."""
        password = urlsplit(self.proxy).password if self.proxy else None
        return [secret for secret in (self.token, password and self.proxy) if secret]

    @property
    def access(self) -> Access:
        """The owner is always allowed, and a sole allowed user is the owner."""
        owner = self.owner or (self.allowed_users[0] if len(self.allowed_users) == 1 else None)
        allowed = frozenset(str(user) for user in (*self.allowed_users, owner) if user)
        return (
            Access(allowed, str(owner), route_to("telegram", owner)) if owner else Access(allowed)
        )


Verdict = Literal["allow", "ask", "deny"]
ToolKind = Literal[
    "read", "search", "edit", "delete", "move", "execute", "fetch", "think", "switch_mode", "other"
]
DispatchMode = Annotated[
    Literal["collect", "followup", "steer"], Meta(description='"collect", "followup" or "steer"')
]


class Rules(Table, frozen=True):
    """What is done with an agent's requests for permission."""

    kinds: Annotated[
        dict[ToolKind, Verdict],
        Meta(description=f'a table of "allow", "ask" or "deny" by {", ".join(get_args(ToolKind))}'),
    ] = {}
    commands: Annotated[
        dict[
            Annotated[str, Meta(pattern=r"^[^;&|<>`$()*\\\n\"']*\w[^;&|<>`$()*\\\n\"']*\Z")],
            Verdict,
        ],
        Meta(
            description='a table of "allow", "ask" or "deny" by the plain words that a command '
            'starts with, such as { "git status" = "allow" }'
        ),
    ] = {}


class RouteSettings(Table, frozen=True):
    """What differs for one chat."""

    dispatch_mode: DispatchMode | None = None
    rules: Rules = Rules()


class Agent(Table, frozen=True):
    command: Annotated[
        tuple[str, ...], Meta(description='a list of words, such as ["qwen", "--acp"]')
    ] = ()
    preset: Text | None = None
    cwd: Location = "."
    env: Annotated[dict[str, str], Meta(description='a table of NAME = "value"')] = {}
    mode: Text | None = None
    max_processes: Count = 4
    start_timeout_s: Seconds = 60
    idle_timeout_s: Limit = 1800
    inactivity_timeout_s: Limit = 600
    turn_timeout_s: Limit = 6 * 3600
    after_hold: Annotated[Literal["run", "wait"], Meta(description='"run" or "wait"')] = "run"
    dispatch_mode: DispatchMode | None = None
    queue_limit: Annotated[int, Meta(ge=1, le=100, description="a whole number from 1 to 100")] = 10
    approval_timeout_s: Limit = 1800
    pause_root: Location | None = None
    rules: Rules = Rules()
    routes: dict[str, RouteSettings] = {}
    telegram: Telegram | None = None

    def route(self, route: Route | None) -> RouteSettings:
        return self.routes.get(route or "", RouteSettings())

    @property
    def channels(self) -> dict[str, Telegram]:
        """The configured channels' tables, by the name that table and actor share."""
        tables = {"telegram": self.telegram}
        return {name: table for name, table in tables.items() if table}


def default_state_dir() -> str:
    return platformdirs.user_state_dir("holdfast")


class Config(Table, frozen=True):
    state_dir: Location = field(default_factory=default_state_dir)
    max_processes: Count | None = None
    shutdown_grace_s: Seconds = 30
    heartbeat_timeout_s: Seconds = 30
    agents: dict[str, Agent] = {}

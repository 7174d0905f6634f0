"""The configuration, as typed tables. Each description completes the sentence "It must be ..."."""

import re
from typing import Annotated, Literal, TypeVar, get_args
from urllib.parse import urlsplit

import platformdirs
from msgspec import Meta, Struct, field
from msgspec.structs import replace

from holdfast.protocol.records import Record, Route, room_of, route_to

AGENT_NAME = re.compile(r"[a-z][a-z0-9_-]{0,63}")
SSH_HOST = re.compile(r"\w[\w.@:/-]{0,254}", re.ASCII)
DEFAULT_PROJECT = "default"  # what `/project` calls the agent's own command and directory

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
Command = Annotated[tuple[str, ...], Meta(description='a list of words, such as ["qwen", "--acp"]')]
Environment = Annotated[dict[str, str], Meta(description='a table of NAME = "value"')]
UserId = Annotated[int, Meta(gt=0, description="a user's numeric id, such as 1001")]


class Table(Struct, frozen=True, kw_only=True):
    pass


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
    """What differs for one chat. What a topic's leaves out is taken from its group's."""

    dispatch_mode: DispatchMode | None = None
    rules: Rules | None = None
    instructions: Text | None = None
    cwd: Location | None = None


class Group(RouteSettings, frozen=True):
    """A listed group. What it leaves out is taken from the group `*`."""

    senders: (
        Annotated[Literal["allowed", "open"], Meta(description='"allowed" or "open"')] | None
    ) = None
    session_scope: (
        Annotated[
            Literal["thread", "user", "single"], Meta(description='"thread", "user" or "single"')
        ]
        | None
    ) = None
    require_mention: Switch | None = None
    context_lines: (
        Annotated[int, Meta(ge=0, le=50, description="a whole number from 0 to 50")] | None
    ) = None


_GROUP_DEFAULTS = Group(
    senders="allowed", session_scope="thread", require_mention=True, context_lines=0
)

T = TypeVar("T", bound=Table)


def over(table: T, *defaults: Table | None) -> T:
    """`table`, with what it leaves out taken from the first of `defaults` that has it."""
    for default in filter(None, defaults):
        gaps = (name for name in table.__struct_fields__ if getattr(table, name) is None)
        table = replace(table, **{name: getattr(default, name, None) for name in gaps})
    return table


class Access(Record, frozen=True):
    """Who may use a channel and where, in terms that name no platform."""

    allowed: frozenset[str]
    owner: str | None = None
    owner_route: Route | None = None
    groups: dict[Route, Group] = {}  # with nothing left out
    names: tuple[str, ...] = ()
    pairing: bool = False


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
    previews: Switch = True
    pairing: Switch = True
    names: Annotated[tuple[Text, ...], Meta(description='a list of names, such as ["robot"]')] = ()
    groups: dict[str, Group] = {}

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
        groups = {
            route_to("telegram", chat): over(group, self.groups.get("*"), _GROUP_DEFAULTS)
            for chat, group in self.groups.items()
            if chat != "*"
        }
        owner_id, owner_route = (str(owner), route_to("telegram", owner)) if owner else (None, None)
        return Access(allowed, owner_id, owner_route, groups, self.names, self.pairing)


class Project(Table, frozen=True):
    """Another place, and perhaps another agent, that `/project` moves a chat to."""

    command: Command = ()
    preset: Text | None = None
    cwd: Location | None = None
    env: Environment = {}
    mode: Text | None = None


class Voice(Table, frozen=True):
    """A transcriber: a command that prints the text, or an OpenAI-compatible endpoint."""

    command: Annotated[
        tuple[str, ...], Meta(description='a list of words, such as ["transcribe", "{file}"]')
    ] = ()
    url: Url | None = None
    api_key: Secret | None = None
    model: Text = "whisper-1"
    timeout_s: Seconds = 120


class Peer(Table, frozen=True):
    """Another agent's mailbox: `dir` is its `mail.dir`, on this host unless `host` is set."""

    dir: Location | None = None
    host: Text | None = None  # as ssh takes it


class Mail(Table, frozen=True):
    dir: Location | None = None
    spool_dir: Location | None = None
    trust_file: Location | None = None
    status_key_id: Text | None = None
    status_key_file: Location | None = None
    peers: dict[str, Peer] = {}
    merge_chat: Text | None = None
    delivery_mode: Annotated[
        Literal["personal", "owner-all"], Meta(description='"personal" or "owner-all"')
    ] = "personal"
    copy_stop_outcomes: Switch = True
    new_sessions: Switch = False
    max_hops: Count = 8
    max_sends_per_hour: Count = 30


class Agent(Table, frozen=True):
    command: Command = ()
    preset: Text | None = None
    cwd: Location = "."
    env: Environment = {}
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
    routes: dict[Route, RouteSettings] = {}
    projects: dict[str, Project] = {}
    max_file_mb: Count = 20
    max_attachments_mb: Count = 1024
    voice: Voice | None = None
    telegram: Telegram | None = None
    mail: Mail | None = None

    def route(self, route: Route | None) -> RouteSettings:
        tables = (self.routes.get(route), self.routes.get(room_of(route))) if route else ()
        return over(RouteSettings(), *tables)

    def placed(self, route: Route | None, project: str | None) -> "Agent":
        """The settings for a conversation of this route, in this project. Raises `KeyError`."""
        agent = replace(self, cwd=self.route(route).cwd or self.cwd)
        if project is None:
            return agent
        place = self.projects[project]
        if place.command or place.preset:
            agent = replace(agent, command=place.command, preset=place.preset, mode=None)
        return replace(
            agent,
            cwd=place.cwd or agent.cwd,
            env=agent.env | place.env,
            mode=place.mode or agent.mode,
        )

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

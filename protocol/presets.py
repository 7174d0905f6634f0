"""How to start the agents that holdfast knows by name."""

import sys

from holdfast.protocol.records import Record


class Preset(Record, frozen=True):
    command: tuple[str, ...]
    install: str | None = None
    login: str | None = None
    env: dict[str, str] = {}  # defaults, which the operator's own settings override
    passwords: tuple[str, ...] = ()  # variables that get a new random value at each start
    mode: str | None = None  # the ACP mode in which it asks before it acts


PRESETS = {
    "qwen": Preset(("qwen", "--acp")),
    "opencode": Preset(("opencode", "acp")),
    "dsh": Preset(("dsh", "--profile", "acp")),
    "claude": Preset(("claude-agent-acp",)),
    "codex": Preset(("codex-acp",)),
    "demo": Preset((sys.executable, "-P", "-m", "holdfast.actors.demo_agent")),
}

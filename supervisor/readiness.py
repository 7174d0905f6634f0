"""The checks that matter only to the host itself, made at its start and at each reload."""

import os
from collections.abc import Mapping

from holdfast.protocol.config import Config
from holdfast.protocol.config_isolation import check_users
from holdfast.protocol.config_tables import ConfigError, Key
from holdfast.protocol.frames import encode
from holdfast.protocol.messages.lifeline import PACKET_BYTES
from holdfast.protocol.secrets import resolve_secrets

# An actor's launch carries its agent's table, and its allowed users a second time as text.
AGENT_BYTES = PACKET_BYTES // 4


def ready(config: Config, environ: Mapping[str, str]) -> tuple[Config, dict[str, str]]:
    """The configuration with its secrets in place, and an environment that holds none of them."""
    config, environment = resolve_secrets(config, environ)
    for name, agent in config.agents.items():
        places: list[tuple[Key, str | None]] = [((), agent.cwd)]
        places += [(("routes", route), table.cwd) for route, table in agent.routes.items()]
        places += [(("projects", project), table.cwd) for project, table in agent.projects.items()]
        places += [(("guests",), agent.guests.cwd if agent.guests else None)]
        check_users(agent, ("agents", name))
        for key, cwd in places:
            if cwd and not os.path.isdir(cwd):  # noqa: PTH112 - Path.is_dir raises if it may not look
                raise ConfigError(
                    ("agents", name, *key, "cwd"),
                    f"names {cwd}, which is not a directory. Create it, or correct the path.",
                )
        if len(encode(agent)) > AGENT_BYTES:
            raise ConfigError(
                ("agents", name),
                f"is larger than {AGENT_BYTES // 1024} KiB. Shorten its command, env or lists.",
            )
    return config, environment

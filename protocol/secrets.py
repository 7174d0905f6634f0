"""Fetches the secrets that a configuration names, and keeps them out of agents' environments."""

import re
from collections.abc import Mapping
from pathlib import Path

from msgspec.structs import replace

from holdfast.protocol.config import Agent, Config, Telegram
from holdfast.protocol.config_file import (
    ConfigError,
    Key,
    check_proxy,
    check_tokens_differ,
    read_text,
    variable_in,
)

TOKEN_VARIABLE = "TELEGRAM_BOT_TOKEN"

_BOT_TOKEN = re.compile(r"[0-9]+:[A-Za-z0-9_-]+")


def resolve_secrets(config: Config, environ: Mapping[str, str]) -> tuple[Config, dict[str, str]]:
    """The configuration with its secrets in place, and an environment that holds none of them."""
    agents = {name: _resolve(name, agent, environ) for name, agent in config.agents.items()}
    check_tokens_differ(agents)

    tables = [table for agent in agents.values() for table in agent.channels.values()]
    secrets = [secret for table in tables for secret in table.secrets]
    secrets += _BOT_TOKEN.findall(environ.get(TOKEN_VARIABLE, ""))

    def is_secret(value: str) -> bool:
        return any(secret in value for secret in secrets)

    for name, agent in agents.items():
        given: dict[Key, str] = {("env", variable): value for variable, value in agent.env.items()}
        for key, value in (given | {("command",): " ".join(agent.command)}).items():
            if is_secret(value):
                raise ConfigError(
                    ("agents", name, *key), "would give the agent a chat secret. Remove it."
                )
    environment = {
        variable: value
        for variable, value in environ.items()
        if variable != TOKEN_VARIABLE and not is_secret(value)
    }
    return replace(config, agents=agents), environment


def _resolve(name: str, agent: Agent, environ: Mapping[str, str]) -> Agent:
    key = ("agents", name)
    return replace(
        agent,
        env={
            variable: _look_up(value, environ, (*key, "env", variable))
            for variable, value in agent.env.items()
        },
        telegram=agent.telegram and _telegram(agent.telegram, environ, (*key, "telegram")),
    )


def _telegram(table: Telegram, environ: Mapping[str, str], key: Key) -> Telegram:
    if table.token:
        token_key = (*key, "token")
        source = variable_in(table.token)
        token = _look_up(table.token, environ, token_key).strip()
    else:
        token_key = (*key, "token_file")
        source = table.token_file
        token = read_text(Path(str(source)), token_key).strip()
    if not _BOT_TOKEN.fullmatch(token):
        problem = f"uses {source}, which does not hold" if source else "is not"
        shape = "digits, a colon, then letters and digits"
        raise ConfigError(
            token_key, f"{problem} a bot token ({shape}). Copy just the token from @BotFather."
        )
    proxy = table.proxy and _look_up(table.proxy, environ, (*key, "proxy")).strip()
    if proxy is not None:
        check_proxy(proxy, (*key, "proxy"))
    return replace(table, token=token, token_file=None, proxy=proxy)


def _look_up(value: str, environ: Mapping[str, str], key: Key) -> str:
    variable = variable_in(value)
    if variable is None:
        return value
    if variable not in environ:
        raise ConfigError(key, f"uses {variable}, which is not set. Export it before the start.")
    return environ[variable]

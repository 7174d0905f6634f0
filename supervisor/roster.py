"""The children, as data: which actors an agent has, in the order in which they start."""

import msgspec

from holdfast.protocol.config import Agent

# The module whose `run` is the actor. A new channel is one line here.
ENTRIES = {
    "ledger": "holdfast.actors.ledger.actor",
    "dispatcher": "holdfast.actors.dispatcher.actor",
    "scheduler": "holdfast.actors.scheduler",
    "pause": "holdfast.actors.pause",
    "telegram": "holdfast.actors.telegram.actor",
    "session": "holdfast.actors.session.actor",
}


def permanent(agent: Agent) -> list[str]:
    """Those that are restarted. A session is temporary: its process is replaced, its turn never."""
    return [
        "ledger",
        "dispatcher",
        "scheduler",
        *(["pause"] if agent.pause_root else []),
        *agent.channels,
    ]


def settings_for(actor: str, agent: Agent) -> Agent:
    """An agent's settings without the secrets that this actor has no use for."""
    others = dict.fromkeys(agent.channels.keys() - {actor})
    return msgspec.structs.replace(agent, env=agent.env if actor == "session" else {}, **others)

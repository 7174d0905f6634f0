"""The chat commands. A new one is a function and a line of the table."""

import re
from collections.abc import Callable
from functools import partial

from holdfast.actors.dispatcher import approvals, errands, holds, queues
from holdfast.actors.dispatcher.occasion import Occasion
from holdfast.actors.words import overview
from holdfast.actors.words.approvals import request
from holdfast.protocol.messages.dispatch import Decide
from holdfast.protocol.messages.errands import ErrandKind
from holdfast.protocol.records import Action

Command = Callable[[Occasion, str], Decide]

_COMMAND = re.compile(r"/([A-Za-z_]+)(?:@\w+)?(?:\s+(.*))?", re.DOTALL)


def run(occasion: Occasion) -> Decide | None:
    """None for anything else, which is then the agent's to read: `/compact`, or `/etc/hosts`."""
    found = _COMMAND.fullmatch(occasion.input.text)
    command = found and COMMANDS.get(found[1].lower())
    return command(occasion, (found[2] or "").strip()) if found and command else None


def _help(occasion: Occasion, argument: str) -> Decide:
    offered = occasion.arrival.background.features.commands
    return occasion.reply(overview.help_with({k: offered[k] for k in offered if k not in COMMANDS}))


def _status(occasion: Occasion, argument: str) -> Decide:
    asked = [request(a.id, a.ask) for a in occasion.activity.approvals[:3]]
    return occasion.reply(overview.status(occasion.arrival, len(holds.open_to(occasion))), *asked)


def _who(occasion: Occasion, argument: str) -> Decide:
    return occasion.reply(overview.who(occasion.arrival, occasion.agent.cwd, occasion.person))


COMMANDS: dict[str, Command] = {
    "help": _help,
    "start": _help,
    "status": _status,
    "who": _who,
    "stop": queues.stop,
    "resume": queues.resume,
    "queue": queues.show,
    "cancel": queues.cancel,
    "new": errands.new,
    "clear": errands.new,
    "sessions": errands.sessions,
    "mode": partial(errands.select, ErrandKind.MODE),
    "model": partial(errands.select, ErrandKind.MODEL),
    "approve": partial(approvals.answer, "approve"),
    "deny": partial(approvals.answer, "deny"),
    "holds": holds.show,
    **{action.value: partial(holds.resolve, action) for action in Action},
}

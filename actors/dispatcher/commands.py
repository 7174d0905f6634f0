"""The chat commands. A new one is a function and a line of the table."""

import re
from collections.abc import Callable
from functools import partial

from holdfast.actors.dispatcher import holds
from holdfast.actors.dispatcher.occasion import Occasion
from holdfast.actors.words import inputs as words
from holdfast.protocol.messages.dispatch import Decide, Unpark
from holdfast.protocol.records import Action

Command = Callable[[Occasion, str], Decide]

_COMMAND = re.compile(r"/([A-Za-z_]+)(?:@\w+)?(?:\s+(.*))?", re.DOTALL)


def run(occasion: Occasion) -> Decide | None:
    """None for anything else, which is then the agent's to read: `/compact`, or `/etc/hosts`."""
    found = _COMMAND.fullmatch(occasion.input.text)
    command = found and COMMANDS.get(found[1].lower())
    return command(occasion, (found[2] or "").strip()) if found and command else None


def _help(occasion: Occasion, argument: str) -> Decide:
    return occasion.reply(words.HELP)


def _resume(occasion: Occasion, argument: str) -> Decide:
    conversation = occasion.conversation
    if conversation is None or conversation.park is None:
        return occasion.reply(words.NOT_PAUSED)
    return occasion.reply(words.RESUMED, doing=(Unpark(conversation.id, retell=True),))


COMMANDS: dict[str, Command] = {
    "help": _help,
    "start": _help,
    "resume": _resume,
    "holds": holds.show,
    **{action.value: partial(holds.resolve, action) for action in Action},
}

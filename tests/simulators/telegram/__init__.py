"""A strict Telegram Bot API on loopback. Start at `Telegram`."""

from tests.simulators.faults import Fault
from tests.simulators.telegram.chats import Sent
from tests.simulators.telegram.server import Call
from tests.simulators.telegram.simulator import Telegram

__all__ = ["Call", "Fault", "Sent", "Telegram"]

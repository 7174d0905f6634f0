"""The far side of the Telegram actor."""

import pytest

from tests.simulators.telegram import Telegram


@pytest.fixture
def telegram():
    with Telegram() as simulator:
        simulator.open_chat(1001)
        yield simulator

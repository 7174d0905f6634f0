import pytest
from trio.testing import MockClock

from tests.rig.agents import Agents
from tests.rig.host import Host
from tests.rig.mail import Mailbox
from tests.simulators.telegram import Telegram, typecheck


@pytest.fixture
def telegram():
    with Telegram() as simulator:
        yield simulator
    typecheck.check(simulator)


@pytest.fixture
def running_clock():
    """It keeps real time, for real sockets, and can jump."""
    return MockClock(rate=1)


@pytest.fixture
def agents():
    with Agents() as puppets:
        yield puppets


@pytest.fixture
def host(tmp_path, agents, telegram):
    """Not yet started."""
    with Host(tmp_path, agents.command, telegram) as product:
        yield product


@pytest.fixture
def mailbox(host):
    return Mailbox(host)

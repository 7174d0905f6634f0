import pytest

from tests.actors.channel.counter import open_counter
from tests.simulators.feishu import Feishu


@pytest.fixture
def feishu():
    with Feishu() as simulator:
        yield simulator


@pytest.fixture
async def counter(feishu, tmp_path):
    async with open_counter(feishu, tmp_path) as opened:
        yield opened

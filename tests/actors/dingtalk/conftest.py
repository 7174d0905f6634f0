import pytest

from tests.actors.channel.counter import open_counter
from tests.simulators.dingtalk import DingTalk


@pytest.fixture
def dingtalk():
    with DingTalk() as simulator:
        yield simulator


@pytest.fixture
async def counter(dingtalk, tmp_path):
    settings = {"card_template_id": dingtalk.template_id, "names": ("Robot",)}
    async with open_counter(dingtalk, tmp_path, **settings) as opened:
        yield opened

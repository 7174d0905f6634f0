"""A strict DingTalk on loopback. Start at `DingTalk`."""

from tests.simulators.dingtalk.simulator import DingTalk

__all__ = ["DingTalk"]

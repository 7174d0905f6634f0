"""A strict Feishu on loopback. Start at `Feishu`."""

from tests.simulators.feishu.simulator import Feishu

__all__ = ["Feishu"]

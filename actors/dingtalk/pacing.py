"""DingTalk's rates: 20 messages a minute in a chat, and as many through the robot API in all."""

from holdfast.actors.channel.pacing import Pacer, Rate
from holdfast.actors.dingtalk.places import Places
from holdfast.protocol.records import Route

TWENTY_A_MINUTE = Rate(per_s=15 / 60, burst=5)
APP_RATE = Rate(per_s=15, burst=5)


class DingTalkPacer(Pacer):
    def __init__(self, places: Places) -> None:
        super().__init__(lambda room: TWENTY_A_MINUTE, APP_RATE)
        self._places = places
        self._robot = Pacer(overall=TWENTY_A_MINUTE)

    def delay_s(self, route: Route) -> float:
        robot_s = 0 if self._places.webhook_of(route) else self._robot.delay_s(route)
        return max(super().delay_s(route), robot_s)

    def take(self, route: Route) -> None:
        super().take(route)
        if not self._places.webhook_of(route):
            self._robot.take(route)

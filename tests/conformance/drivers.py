"""One allowed person's private chat, in the same terms on each platform.

A new channel adds a driver to `DRIVERS`, and must then pass the whole suite.
"""

from contextlib import contextmanager

from tests.rig.host import OWNER, STRANGER, Host
from tests.simulators.telegram import Telegram, typecheck


class TelegramChat:
    actor = "telegram"

    @classmethod
    @contextmanager
    def open(cls, folder, command):
        with Telegram() as telegram, Host(folder, command, telegram) as host:
            yield cls(telegram, host)
        typecheck.check(telegram)

    def __init__(self, telegram, host):
        self._telegram, self.host, self.secret = telegram, host, telegram.token

    def say(self, text):
        return self._telegram.say(OWNER, text)

    def stranger_says(self, text):
        self._telegram.say(STRANGER, text)

    def send_file(self, name, data, caption):
        self._telegram.document(OWNER, name, data, caption)

    def redeliver(self, said):
        self._telegram.redeliver(said, new_id=True)

    def press(self, shown, label):
        self._telegram.tap(OWNER, shown, label)

    def is_all_acknowledged(self):
        return not self._telegram.unconfirmed

    def has_handed_out(self, text):
        polls = self._telegram.calls_to("getUpdates")
        return any(text in str(poll.result) for poll in polls)

    def wait_for(self, text):
        return self._telegram.wait_for(OWNER, text)

    def texts(self):
        return self._telegram.texts(OWNER)

    def spoil_sends(self, outcome, times=1):
        """Returns a fault that can be waited for and cleared."""
        telegram = self._telegram
        if outcome == "unknown":
            return telegram.drop("sendMessage", accept=True, times=times)
        if outcome == "hanging":
            return telegram.hang("sendMessage", accept=True, times=times)
        status = {"not_sent": 503, "throttled": 429, "rejected": 403}[outcome]
        return telegram.fail("sendMessage", status, times=times)

    def go_down(self):
        self._telegram.go_down()

    def come_up(self):
        self._telegram.come_up()


DRIVERS = [TelegramChat]

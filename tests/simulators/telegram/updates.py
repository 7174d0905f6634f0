"""The queue of updates, and the rules of getUpdates."""

import math
import time
from dataclasses import dataclass

from tests.simulators.telegram import rules

KINDS = frozenset(
    {
        "business_connection",
        "business_message",
        "callback_query",
        "channel_post",
        "chat_boost",
        "chat_join_request",
        "chat_member",
        "chosen_inline_result",
        "deleted_business_messages",
        "edited_business_message",
        "edited_channel_post",
        "edited_message",
        "guest_message",
        "inline_query",
        "message",
        "message_reaction",
        "message_reaction_count",
        "my_chat_member",
        "poll",
        "poll_answer",
        "pre_checkout_query",
        "purchased_paid_media",
        "removed_chat_boost",
        "shipping_query",
        "stopped_message_generation",
    }
)
DEFAULT_KINDS = KINDS - {"chat_member", "message_reaction", "message_reaction_count"}
MAX_TIMEOUT_S = 50
MAX_LIMIT = 100
MAX_PAST_TAIL = 10
REPEAT_WINDOW_S = 3
RAPID_REPEAT_WINDOW_S = 0.5
CONFLICT_DELAY_S = 3

OTHER_POLL = (
    "terminated by other getUpdates request; make sure that only one bot instance is running"
)
WEBHOOK_SET = "terminated by setWebhook request"
WEBHOOK_ACTIVE = (
    "can't use getUpdates method while webhook is active; "
    "use deleteWebhook to delete the webhook first"
)


@dataclass
class _Poll:
    ended_by: str | None = None


class Updates:
    """Every method is called with `changed` held."""

    def __init__(self, changed, first_id):
        self._changed = changed
        self.queue = []
        self.next_id = first_id
        self.allowed = DEFAULT_KINDS
        self.webhook_url = ""
        self.waiting = None
        self._repeats = []  # Ids that go out once more, whatever the offset says.
        self._previous = (None, -math.inf)
        self._last_conflict = -math.inf
        self._outages = 0
        self._closed = False

    def add(self, update):
        """Number and queue an update. None if the bot has not subscribed to its kind."""
        if update.keys() & (KINDS - self.allowed):
            return None
        update = {"update_id": self.next_id} | update
        self.next_id = update["update_id"] + 1
        self.queue.append(update)
        self._changed.notify_all()
        return update

    def repeat(self, update):
        self._repeats.append(update["update_id"])
        self.queue = sorted([*self.queue, update], key=lambda queued: queued["update_id"])
        self._changed.notify_all()

    def set_webhook(self, url):
        self.webhook_url = url
        self._end_waiting(WEBHOOK_SET)

    def abandon_polls(self, *, for_good=False):
        """The connections are gone: let their threads go."""
        self._outages += 1
        self._closed |= for_good
        self.waiting = None
        self._changed.notify_all()

    def get(self, params):
        if self.webhook_url:
            raise self._conflict(WEBHOOK_ACTIVE)
        offset = rules.integer(params, "offset")
        limit = min(max(rules.integer(params, "limit", MAX_LIMIT), 1), MAX_LIMIT)
        timeout_s = min(max(rules.integer(params, "timeout"), 0), MAX_TIMEOUT_S)
        self._subscribe(params)

        now = time.monotonic()
        previous_offset, previous_time = self._previous
        self._previous = (offset, now)
        if offset == previous_offset and now - previous_time < REPEAT_WINDOW_S:
            timeout_s = max(timeout_s, REPEAT_WINDOW_S)
            if now - previous_time < RAPID_REPEAT_WINDOW_S:
                limit = 1

        # Only the arrival of a request confirms, so an answer to a dead poller loses nothing.
        if offset < 0:
            self.queue = self.queue[offset:]
        if offset > self.next_id + MAX_PAST_TAIL:
            offset = 0
        self.queue = self._from(offset)
        self._changed.notify_all()

        if not self.queue and timeout_s:
            self._long_poll(offset, timeout_s)
        batch = self._from(offset)[:limit]
        served = {update["update_id"] for update in batch}
        self._repeats = [number for number in self._repeats if number not in served]
        return batch

    def _from(self, offset):
        return [
            update
            for update in self.queue
            if update["update_id"] >= offset or update["update_id"] in self._repeats
        ]

    def _subscribe(self, params):
        try:
            names = rules.nested(params, "allowed_updates", list)
        except rules.Refusal:
            return
        if names is not None and all(isinstance(name, str) for name in names):
            self.allowed = KINDS.intersection(names) or DEFAULT_KINDS

    def _long_poll(self, offset, timeout_s):
        self._end_waiting(OTHER_POLL)
        self.waiting = poll = _Poll()
        try:
            self._wait(lambda: poll.ended_by or self._from(offset), timeout_s)
        finally:
            if self.waiting is poll:
                self.waiting = None
        if poll.ended_by:
            raise self._conflict(poll.ended_by)

    def _end_waiting(self, reason):
        if self.waiting:
            self.waiting.ended_by = reason
            self.waiting = None
            self._changed.notify_all()

    def _conflict(self, detail):
        if time.monotonic() - self._last_conflict < CONFLICT_DELAY_S:
            self._wait(lambda: False, CONFLICT_DELAY_S)
        else:
            self._last_conflict = time.monotonic()
        return rules.conflict(detail)

    def _wait(self, ready, timeout_s):
        outages = self._outages

        def abandoned():
            return self._closed or self._outages != outages

        self._changed.wait_for(lambda: abandoned() or ready(), timeout_s)
        if abandoned():
            raise ConnectionAbortedError

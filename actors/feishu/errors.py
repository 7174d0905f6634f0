"""What Feishu's error codes mean for a send, and what the operator can do about them."""

from holdfast.actors.channel.calls import Failure, Verdict
from holdfast.actors.channel.http import Response, classify
from holdfast.protocol.messages.channel import NotSent, Rejected, Unknown

STALE_TOKEN = frozenset({99991661, 99991663, 99991664, 99991665})
# What is replied to is recalled, deleted, hidden or expiring, or takes no reply or no thread.
BAD_TARGET = frozenset({230011, 231003, 230050, 230111, 230054, 230019, 230071, 230072})

_THROTTLED = (230020, 99991400)
_CREDENTIALS = Verdict(
    NotSent(
        "Check `app_id` and `app_secret` against the developer console, and that `api_url` is "
        "that of the app's brand, Feishu or Lark. Then restart."
    )
)
NO_BOT = Verdict(
    NotSent("In the developer console, add the bot feature to the app and publish a version.")
)
_GRANT = "In the developer console, grant the app this permission and publish a version."

_VERDICTS: dict[int, Verdict] = {
    **dict.fromkeys(STALE_TOKEN, Verdict(NotSent(""))),
    **dict.fromkeys((10003, 10014, 1000040344, 1000040345, 1000040346), _CREDENTIALS),
    1000040343: Verdict(NotSent("If this lasts, check `app_id` and `app_secret`.")),
    1000040350: Verdict(NotSent("Stop the other programs that are connected as this app.")),
    99991403: Verdict(NotSent("This month's API calls are used up. Raise the quota.", 600)),
    99991672: Verdict(NotSent(_GRANT)),
    230027: Verdict(Rejected(_GRANT)),
    230006: NO_BOT,
    230002: Verdict(Rejected("Add the bot to the group.")),
    230013: Verdict(Rejected("Make the app available to this person, and publish a version.")),
    **dict.fromkeys((230001, 230025), Verdict(Rejected("", may_be_form=True))),  # such as a link
    230049: Verdict(Unknown("")),  # an earlier attempt is still being sent
}


def failure_of(response: Response, code: int, said: str) -> Failure:
    if verdict := _VERDICTS.get(code):
        return verdict.on(code, said)
    status = (
        429 if code in _THROTTLED else 400 if response.status in (200, 404) else response.status
    )
    return Failure(classify(status, f"{code} {said[:200]}".strip(), response.retry_after_s), code)

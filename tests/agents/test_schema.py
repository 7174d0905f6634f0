"""The check of a client's frames against ACP's schema, which is installed with the agents."""

import json

import pytest

from tests.agents.schema import check_log, violations
from tests.agents.tap import Frame

pytestmark = pytest.mark.agents


def frame(sender, pid=1, **message):
    return Frame(pid, sender, json.dumps({"jsonrpc": "2.0", **message}))


def prompt(*blocks):
    params = {"sessionId": "s", "prompt": blocks}
    return frame("client", id=0, method="session/prompt", params=params)


QUESTION = frame("agent", id=0, method="session/request_permission", params={})
ANSWER = {"outcome": {"outcome": "selected", "optionId": "once"}}


def test_a_proper_exchange_is_accepted():
    assert not violations(
        [
            frame("client", id=9, method="initialize", params={"protocolVersion": 1}),
            prompt({"type": "text", "text": "hello"}),
            QUESTION,
            frame("client", id=0, result=ANSWER),
            frame("agent", id=1, method="private/request"),
            frame("client", id=1, error={"code": -32601, "message": "Method not found"}),
            frame("client", method="session/cancel", params={"sessionId": "s"}),
        ]
    )


@pytest.mark.parametrize(
    ("nonsense", "complaint"),
    [
        (prompt({"type": "banana"}), "not a valid PromptRequest"),
        (frame("client", method="session/cancel", params={}), "not a valid CancelNotification"),
        (frame("client", id=1, method="session/cancel", params={}), "not a request"),
        (frame("client", id=1, method="session/dance", params={}), "not a request"),
        (frame("client", method="session/update", params={}), "not a notification"),
        (frame("client", id=0, result={"outcome": "yes"}), "not a valid RequestPermissionResponse"),
        (frame("client", id=0, error={"code": "bad"}), "not a valid Error"),
        (frame("client", id=0), "either a result or an error"),
        (frame("client", pid=2, id=0, result=ANSWER), "no open request"),
        (frame("client", jsonrpc="1.0", id=0, result=ANSWER), "jsonrpc"),
        (Frame(1, "client", "hello"), "not a JSON object"),
    ],
)
def test_a_nonsense_frame_is_refused(nonsense, complaint):
    [found] = violations([QUESTION, nonsense])
    assert complaint in found


def test_a_second_answer_to_one_request_is_refused():
    answer = frame("client", id=0, result=ANSWER)
    [found] = violations([QUESTION, answer, answer])
    assert "no open request" in found


def test_an_empty_log_does_not_pass_for_a_valid_one(tmp_path):
    with pytest.raises(AssertionError, match="no frame"):
        check_log(tmp_path / "frames.jsonl")

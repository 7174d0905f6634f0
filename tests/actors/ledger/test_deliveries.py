"""The four outcomes of a send."""

import pytest

from holdfast.protocol.messages.channel import BeginSend, NotSent, Rejected, Sent, Split, Unknown
from holdfast.protocol.records import Message
from tests.rig.stage import FRIEND, OWNER

DAY_MS = 24 * 3600 * 1000


def test_a_sent_answer_is_never_offered_again(stage):
    stage.answered("hello")
    assert stage.send(Sent("55")).message.text == "echo: hello"

    stage.restart(new_run=True)

    assert (stage.due(), stage.holds()) == ([], [])


def test_an_answer_that_was_not_sent_is_retried_ever_more_slowly_up_to_a_minute(stage):
    stage.answered("hello")
    waits_s = []
    for _ in range(9):
        stage.send(NotSent("502"))
        due_ms = stage.due()[0].due_ms
        waits_s.append((due_ms - stage.now_ms) / 1000)
        stage.now_ms = due_ms

    assert waits_s == [0.5, 1, 2, 4, 8, 16, 32, 60, 60]
    assert stage.told() == ["echo: hello"]
    assert stage.column("SELECT count(*) FROM turns") == [1]


@pytest.mark.parametrize(("asked_s", "wait_ms"), [(90, 90_000), (1e12, DAY_MS)])
def test_a_platforms_wish_to_wait_is_obeyed_for_up_to_a_day(stage, asked_s, wait_ms):
    stage.answered("hello")
    stage.send(NotSent("429", retry_after_s=asked_s))

    assert stage.due()[0].due_ms == stage.now_ms + wait_ms


def test_an_answer_that_cannot_be_sent_for_a_day_is_held_and_told(stage):
    stage.answered("hello")
    stage.now_ms += DAY_MS - 1
    stage.send(NotSent("502"))
    assert stage.holds() == []

    stage.now_ms += 1
    stage.send(NotSent("502"))

    assert [(h.reason, h.text) for h in stage.holds()] == [("delivery_exhausted", "echo: hello")]
    (notice,) = stage.told()
    assert "could not be sent for 24 hours" in notice


def test_an_answer_that_is_sent_again_gets_a_new_day(stage):
    stage.answered("hello")
    stage.now_ms += DAY_MS
    stage.send(NotSent("502"))
    stage.say("/resend")

    assert stage.send(NotSent("502")).is_answer
    assert stage.holds() == []
    assert "echo: hello" in stage.told()


def test_a_rejected_answer_is_final_and_told_to_the_owner(stage):
    stage.answered("hello", FRIEND)
    stage.send(Rejected("bot was blocked by the user"))

    (report,) = stage.due()
    assert report.route == OWNER
    assert FRIEND in report.message.text
    assert "bot was blocked by the user" in report.message.text
    assert stage.holds() == []


def test_an_answer_of_unknown_fate_is_held_and_blocks_nothing_behind_it(stage):
    stage.answered("one")
    stage.answered("two")
    stage.send(Unknown("504"))

    second, notice = stage.told()
    assert second == "echo: two"
    assert "may not have arrived" in notice
    assert [(h.reason, h.text) for h in stage.holds()] == [("delivery_unknown", "echo: one")]


@pytest.mark.parametrize("fate", [Unknown("500"), Rejected("400"), NotSent("502")], ids=repr)
def test_a_notice_never_causes_a_notice(stage, fate):
    stage.answered("hello")
    stage.send(Unknown("500"))
    stage.now_ms += DAY_MS

    assert not stage.send(fate).is_answer
    assert stage.due() == []
    assert len(stage.holds()) == 1


def test_a_holds_notice_that_may_not_have_arrived_is_repeated_but_not_without_end(stage):
    stage.answered("hello")
    stage.send(Unknown("500"))
    stage.as_channel(BeginSend((notice := stage.due()[0]).id, notice.attempt))
    stage.restart(new_run=True)

    repeated = []
    while due := stage.due():
        stage.now_ms = due[0].due_ms
        repeated.append(stage.send(Unknown("500")).message)

    assert repeated == [notice.message] * 8
    assert len(stage.holds()) == 1


def test_the_notice_of_a_rejected_answer_is_repeated_if_it_may_not_have_arrived(stage):
    stage.answered("hello", FRIEND)
    stage.send(Rejected("bot was blocked by the user"))
    stage.send(Unknown("500"))

    (again,) = stage.due()
    assert again.route == OWNER
    assert "was refused by the platform" in again.message.text


def test_the_parts_of_an_answer_go_in_order_and_only_a_failed_one_is_repeated(stage):
    stage.answered("long")
    stage.answered("later")
    (whole,) = stage.due()
    stage.as_channel(Split(whole.id, whole.attempt, [Message(part) for part in "abc"]))

    stage.send(Sent("1"))
    stage.send(NotSent("502"))

    assert stage.told() == ["b", "c", "echo: later"]


def test_a_send_in_flight_holds_back_its_own_chat_and_no_other(stage):
    for route in (OWNER, OWNER, FRIEND):
        stage.answered("hello", route)
    mine, theirs = stage.due()
    assert stage.as_channel(BeginSend(mine.id, mine.attempt))

    assert stage.due() == [theirs]

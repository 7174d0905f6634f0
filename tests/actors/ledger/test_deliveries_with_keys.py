"""A send whose outcome is unknown, on a platform that takes each key only once."""

import pytest
from msgspec.structs import replace

from holdfast.protocol.messages.channel import BeginSend, NotSent, Sent, Split, Unknown
from holdfast.protocol.records import Message
from tests.rig.ledger import ACCESS

WINDOW_MS = 3000 * 1000
DAY_MS = 24 * 3600 * 1000


@pytest.fixture
def stage(stage, monkeypatch):
    monkeypatch.setitem(ACCESS, "telegram", replace(ACCESS["telegram"], dedupes_s=3000))
    stage.restart()
    stage.answered("hello")
    return stage


def begin(stage):
    (delivery,) = stage.due()
    return delivery, stage.as_channel(BeginSend(delivery.id, delivery.attempt))


def reasons(stage):
    return [hold.reason for hold in stage.holds()]


def test_an_unknown_send_is_repeated_under_the_same_key(stage):
    first = stage.send(Unknown("504"))
    stage.now_ms += WINDOW_MS
    second = stage.send(Sent("1"))

    assert (second.key, second.message) == (first.key, first.message)
    assert (stage.holds(), stage.due()) == ([], [])


def test_a_send_that_a_crash_cut_short_is_repeated_under_the_same_key(stage):
    first, _ = begin(stage)
    stage.restart(new_run=True)

    assert ([delivery.key for delivery in stage.due()], stage.holds()) == ([first.key], [])


def test_a_send_is_held_if_the_host_was_down_for_longer_than_the_key_is_known(stage):
    begin(stage)
    stage.now_ms += WINDOW_MS + 1
    stage.restart(new_run=True)

    assert reasons(stage) == ["delivery_unknown"]


@pytest.mark.parametrize("later", [Unknown("504"), NotSent("503")])
def test_the_window_runs_from_the_first_attempt_that_may_have_been_taken(stage, later):
    stage.send(NotSent("503"))
    stage.now_ms += 2 * WINDOW_MS
    stage.send(Unknown("504"))
    stage.now_ms += WINDOW_MS
    stage.send(later)
    stage.now_ms += 1

    delivery, may_send = begin(stage)

    assert not may_send
    assert not stage.as_channel(BeginSend(delivery.id, delivery.attempt))
    assert reasons(stage) == ["delivery_unknown"]


def test_an_unknown_send_at_the_end_of_its_day_is_not_called_unsent(stage):
    stage.now_ms += DAY_MS
    stage.send(Unknown("504"))

    assert reasons(stage) == ["delivery_unknown"]


def test_what_a_person_sends_again_has_a_new_key_and_a_new_window(stage):
    first = stage.send(Unknown("504"))
    stage.now_ms += WINDOW_MS + 1
    begin(stage)
    stage.told()
    stage.say("/resend")

    again = stage.send(Unknown("504"))

    assert (again.message, stage.holds()) == (first.message, [])
    assert again.key != first.key
    assert stage.send(Sent("1")).key == again.key


def test_each_part_of_an_answer_has_a_key_of_its_own(stage):
    (whole,) = stage.due()
    stage.as_channel(Split(whole.id, whole.attempt, [Message("same"), Message("same")]))

    assert stage.send(Sent("1")).key != stage.send(Sent("2")).key

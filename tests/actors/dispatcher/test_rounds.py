"""When the dispatcher lets the intake go first."""

import pytest

from holdfast.actors.dispatcher.rounds import FLOOD_INPUTS, YIELD_S, yield_s
from holdfast.protocol.messages.dispatch import Survey


@pytest.mark.parametrize(
    ("count", "first", "expected_s"),
    [(FLOOD_INPUTS, "hello", YIELD_S), (FLOOD_INPUTS - 1, "hello", 0), (FLOOD_INPUTS, "/stop", 0)],
    ids=["a flood", "less than one", "a command in one"],
)
def test_only_a_flood_without_a_command_delays_a_round(stage, count, first, expected_s):
    stage.say("earlier")
    before = stage.as_dispatcher(Survey())
    for text in (first, *["more"] * (count - 1)):
        stage.receive(text)

    assert yield_s(before, stage.as_dispatcher(Survey())) == expected_s

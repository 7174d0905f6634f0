"""A website's envelope, as other programs write it."""

import pytest

from holdfast.actors.site.envelopes import QUESTIONS, to_input

QUESTION = '{"v":1,"id":"q","conversation_id":7,"message_id":1,"text":"Où?","received_at":1}'


def test_a_whole_number_may_have_a_point_and_a_file_a_byte_order_mark():
    spelled = QUESTION.replace(":7,", ":7.0,\r\n").replace('"v":1', '"v":1.0')

    item = to_input(QUESTIONS, spelled.encode("utf-8-sig"), b"")

    assert (item.route, item.text) == ("site:7", "Où?")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "it is empty"),
        (QUESTION.replace(":7", ":NaN"), "NaN is not a number"),
        (QUESTION.replace(":7", ":7.5"), "conversation_id"),
        (QUESTION.replace("}", ",}"), "not JSON.*line 1"),
        ("[" * 60_000, "nested too deeply"),
    ],
    ids=["empty", "nan", "fraction", "comma", "deep"],
)
def test_a_broken_file_is_refused_with_its_cause(text, cause):
    with pytest.raises(ValueError, match=cause):
        to_input(QUESTIONS, text.encode(), b"")

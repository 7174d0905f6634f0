"""How a long text is cut."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from holdfast.actors.channel.splitting import split_message, split_text
from holdfast.protocol.limits import ANSWER_CHARS
from holdfast.protocol.records import Button, Message

PIECES = st.sampled_from(["a", "word", "界", "😀", " ", "\t", "\n", "\n\n"]) | st.text(max_size=3)


@settings(derandomize=True, database=None, deadline=None, max_examples=300)
@given(text=st.lists(PIECES, max_size=80).map("".join), limit=st.integers(2, 30))
def test_parts_fit_are_final_and_lose_only_whitespace(text, limit):
    parts = split_text(text, limit)
    assert "".join("".join(parts).split()) == "".join(text.split())
    for part in parts:
        assert part.strip()
        assert len(part.encode("utf-16-le")) <= 2 * limit
        assert split_text(part, limit) == [part]


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("one two three\n\nfo\nur a five", ["one two three", "fo\nur a five"]),
        ("one two three\nfo ur five six", ["one two three", "fo ur five six"]),
        ("one two three four fifteen", ["one two three four", "fifteen"]),
        ("x" * 25, ["x" * 20, "x" * 5]),
    ],
)
def test_a_cut_prefers_a_paragraph_then_a_line_then_a_word(text, parts):
    assert split_text(text, 20) == parts


def test_a_line_keeps_its_indentation_across_a_cut():
    assert split_text("if it_is_so:\n    act()", 16) == ["if it_is_so:", "    act()"]


def test_an_emoji_counts_twice_and_is_never_halved():
    assert split_text("😀😀😀", 5) == ["😀😀", "😀"]


def test_early_boundaries_do_not_make_a_flood_of_short_parts():
    text = ("a\n\n" + "x" * 4997) * (ANSWER_CHARS // 5000)
    assert len(split_text(text, 4096)) <= 2 * ANSWER_CHARS / 4096 + 1


def test_buttons_go_on_the_last_part_and_every_part_stays_quiet():
    buttons = (Button("Retry", "/retry 1"),)
    assert split_message(Message("first second", buttons, quiet=True), 8) == [
        Message("first", quiet=True),
        Message("second", buttons, quiet=True),
    ]


def test_a_blank_message_is_left_for_the_platform_to_refuse():
    assert split_message(Message(" \n"), 8) == [Message(" \n")]

"""What an answer looks like on Telegram, and what happens when Telegram refuses its form."""

import pytest

from tests.rig.host import OWNER


@pytest.fixture
def turn(host, telegram, agents):
    host.agent["telegram"]["previews"] = False
    host.start()
    telegram.say(OWNER, "work")
    return agents.turn("work")


def test_markdown_arrives_as_entities(turn, telegram):
    turn.end("😀 **Done**, see [the log](https://example.org/a_b):\n\n```sh\nmake test\n```")
    sent = telegram.wait_for(OWNER)
    assert sent.text == "😀 Done, see the log:\n\nmake test"
    assert sent.styled == [("bold", "Done"), ("text_link", "the log"), ("pre", "make test")]


def test_a_part_whose_formatting_is_refused_goes_plain_and_in_its_place(turn, telegram, host):
    telegram.fail("sendMessage", 400, when=lambda params: "entities" in params)
    url = "https://example.org/" + "u" * 1000
    turn.end("\n\n".join(["a" * 4000, f"[link]({url}) " + "b" * 4000, "c" * 4000]))
    telegram.wait_for(OWNER, "ccc")
    assert "".join("".join(telegram.texts(OWNER)).split()) == (
        "a" * 4000 + f"link({url})" + "b" * 4000 + "c" * 4000
    )
    assert host.holds() == []


def test_a_very_long_answer_is_a_head_and_a_file(turn, telegram):
    turn.end(text := "# Report\n\n" + "A line, 界.\n" * 5000 + "The end.")
    file = telegram.wait_for(OWNER, lambda sent: sent.data)
    head, _ = telegram.sent(OWNER)
    assert (head.styled, len(head.text) < 1500) == ([("bold", "Report")], True)
    assert (file.raw["document"]["file_name"], file.data.decode()) == ("answer.md", text)


def test_where_files_are_forbidden_a_very_long_answer_comes_in_parts(turn, telegram):
    telegram.fail("sendDocument", 400, description="Bad Request: not enough rights")
    turn.end("line\n" * 6000 + "The end.")
    telegram.wait_for(OWNER, "The end.")
    assert "".join(telegram.texts(OWNER)[1:]).count("line") == 6000

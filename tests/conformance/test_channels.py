"""The conformance suite. It names no platform."""

import os
import re
import signal
from pathlib import Path

import pytest

from tests.conformance.drivers import DRIVERS


@pytest.fixture(params=DRIVERS, ids=lambda driver: driver.actor)
def chat(request, tmp_path, agents):
    with request.param.open(tmp_path, agents.command) as chat:
        chat.host.start()
        yield chat


def test_a_message_that_is_delivered_twice_is_answered_once(chat):
    said = chat.say("hello 世界 😀")
    chat.wait_for("echo: hello")
    chat.redeliver(said)
    chat.say("next")
    chat.wait_for("echo: next")
    assert chat.texts() == ["echo: hello 世界 😀", "echo: next"]


def test_nothing_is_acknowledged_before_it_is_stored(chat):
    os.kill(chat.host.pid("ledger"), signal.SIGSTOP)
    chat.say("keep me")
    chat.host.wait_until(lambda: chat.has_handed_out("keep me"))
    chat.host.kill_everything()
    assert not chat.is_all_acknowledged()
    chat.host.start()
    chat.wait_for("echo: keep me")
    chat.host.wait_until(chat.is_all_acknowledged)


def test_a_stranger_gets_no_turn_and_leaves_a_reason(chat, agents):
    chat.stranger_says("let me in")
    reasons = chat.host.wait_until(
        lambda: chat.host.column("SELECT reason FROM receipts WHERE reason > ''")
    )
    assert (reasons, agents.turns) == (["not_allowlisted"], [])


def test_a_long_answer_arrives_whole_and_in_order(chat, agents):
    words = [f"w{number}界" for number in range(2000)]
    chat.say("work")
    agents.turn("work").end(f"```\n{' '.join(words)}\n```")
    chat.wait_for(words[-1])
    chat.host.wait_until_quiet()
    assert len(chat.texts()) > 1
    assert re.findall(r"w\d+界", " ".join(chat.texts())) == words


@pytest.mark.parametrize("outcome", ["not_sent", "throttled"])
def test_a_send_that_was_not_taken_is_repeated_before_anything_newer(chat, outcome):
    fault = chat.spoil_sends(outcome)
    chat.say("one")
    fault.wait()
    chat.say("two")
    chat.wait_for("echo: two")
    assert chat.texts() == ["echo: one", "echo: two"]


def test_a_rejected_answer_is_final_and_told(chat):
    chat.spoil_sends("rejected")
    chat.say("one")
    told = chat.wait_for("refused by the platform")
    chat.host.wait_until_quiet()
    assert chat.texts() == [told.text]


@pytest.mark.parametrize("outcome", ["unknown", "hanging"])
def test_a_send_that_may_have_been_taken_is_repeated_only_by_a_person(chat, outcome):
    fault = chat.spoil_sends(outcome)
    chat.say("one")
    fault.wait()
    if outcome == "hanging":
        chat.host.kill(chat.actor)
    notice = chat.wait_for("may not have arrived")
    assert chat.texts().count("echo: one") == 1
    chat.press(notice, "Send again")
    chat.host.wait_until(lambda: chat.texts().count("echo: one") == 2)


def test_a_button_answers_a_request_for_permission(chat, agents):
    chat.say("work")
    answer = agents.turn("work").ask("make deploy")
    chat.press(chat.wait_for("make deploy"), "Allow")
    assert answer() == "allow"


def test_a_file_reaches_the_agent_under_a_name_of_holdfasts(chat, agents):
    chat.send_file("../../notes.TXT", b"contents", "read this")
    path = Path(re.search(r": (/.*)\]", agents.turn("read this").notes)[1])
    assert (path.name, path.read_bytes()) == ("document.txt", b"contents")
    assert path.is_relative_to(chat.host.state_dir / "agents/main/attachments")


def test_an_outage_shows_in_the_status_and_ends_by_itself_with_no_secret_told(chat):
    chat.go_down()
    chat.say("meanwhile")
    trouble = chat.host.wait_until(lambda: chat.host.actors(chat.actor)[0].trouble)
    chat.come_up()
    chat.wait_for("echo: meanwhile")
    assert chat.host.actors(chat.actor)[0].trouble is None
    assert chat.secret not in trouble + chat.host.log.read_text()

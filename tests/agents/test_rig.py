"""The fake model, the tap and the recipes' guard, which need no real agent."""

import json
import subprocess
import sys
from http.client import HTTPConnection

import pytest

from tests.agents import api_chat, install, isolated, recipes, tap
from tests.agents.directives import (
    DEFAULT_ANSWER,
    NOTHING_REMEMBERED,
    RESULT_PREFIX,
    Call,
    Message,
    Request,
    Say,
    fail,
    plan,
    recall,
    remember,
    say,
    shell,
    stall,
)
from tests.agents.model import FakeModel

SHELL = {"properties": {"command": {}}}
REMINDER = Message("user", "<system-reminder>Be brief.</system-reminder>")


def user(text):
    return Message("user", text)


def reply_to(*messages):
    return plan(Request(messages, {"bash": SHELL}, {}))


def test_a_directive_is_found_among_notes_and_reminders():
    text = 'é "quoted" ]]\n@file'
    assert reply_to(user(f"[note] {say(text)} [marker]"), REMINDER) == [Say(text)]


def test_an_interrupted_prompt_does_not_steer_the_next_one():
    assert reply_to(user(stall()), user("go on")) == [Say(DEFAULT_ANSWER)]
    joined = f"{stall()}\n[Request interrupted by user]\ngo on"
    assert reply_to(user(joined)) == [Say(DEFAULT_ANSWER)]
    assert reply_to(user(f"{stall()}\n{say('next')}")) == [Say("next")]


def test_a_command_is_called_and_then_its_result_is_reported():
    prompt = user(say("Looking.") + shell("ls"))
    assert reply_to(prompt) == [Say("Looking."), Call("bash", {"command": "ls"})]
    assert reply_to(prompt, Message("tool", "a.txt"), REMINDER) == [Say(RESULT_PREFIX + "a.txt")]


def test_recall_knows_only_what_the_context_holds():
    assert reply_to(user(remember("plum")), user(recall())) == [Say("plum")]
    assert reply_to(user(recall())) == [Say(NOTHING_REMEMBERED)]


@pytest.fixture
def model():
    with FakeModel() as model:
        yield model


@pytest.fixture
def connection(model):
    connection = HTTPConnection(model.url.removeprefix("http://"))
    yield connection
    connection.close()


def ask(connection, text):
    body = {
        "model": "fake",
        "messages": [{"role": "user", "content": text}],
        "tools": [{"function": {"name": "bash", "parameters": SHELL}}],
    }
    connection.request("POST", api_chat.PATH, json.dumps(body))


def test_a_stalled_call_goes_on_when_its_gate_is_released(model, connection):
    ask(connection, stall("gate") + say("done"))
    model.wait_until(lambda: model.stalled)
    model.release("gate")
    with connection.getresponse() as response:
        assert json.load(response)["choices"][0]["message"]["content"] == "done"


def test_a_stalled_call_ends_when_the_agent_hangs_up(model, connection):
    ask(connection, stall())
    model.wait_until(lambda: model.stalled)
    connection.close()
    model.wait_until(lambda: model.abandoned and not model.stalled)


def test_a_failure_has_the_status_that_was_asked_for(connection):
    ask(connection, fail(429))
    with connection.getresponse() as response:
        assert response.status == 429


def test_the_tap_logs_both_directions_and_keeps_the_agents_pid_and_status(tmp_path):
    log = tmp_path / "frames.jsonl"
    line = "x" * 600_000
    command = [sys.executable, "-I", tap.__file__, log, "sh", "-c", "cat; echo $$; exit 3"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as agent:
        output, _ = agent.communicate(f"{line}\n".encode())
    assert (output.decode(), agent.returncode) == (f"{line}\n{agent.pid}\n", 3)
    assert tap.read_frames(log) == [
        tap.Frame(agent.pid, "client", line),
        tap.Frame(agent.pid, "agent", line),
        tap.Frame(agent.pid, "agent", str(agent.pid)),
    ]


@pytest.mark.parametrize("name", install.AGENTS)
def test_no_recipe_gives_a_command_where_there_is_a_network(name, tmp_path, monkeypatch):
    monkeypatch.setattr(isolated, "is_isolated", lambda: False)
    monkeypatch.setattr(install, "folder_of", lambda name: tmp_path)
    monkeypatch.setattr(install, "node_for", lambda name: tmp_path / "node")
    with pytest.raises(recipes.NotIsolated, match="make test-agents"):
        recipes.RECIPES[name](tmp_path, "http://127.0.0.1:1")
    assert not (tmp_path / "bin").exists()

"""A newcomer's first minutes, with no configuration file."""

import json
import shlex
import signal
import termios

import psutil
import pytest

from holdfast.protocol.client import Client
from holdfast.protocol.messages.control import Follow
from tests.supervisor.cli.shell import PATIENCE_S, Shell, Terminal, finish, read_until


@pytest.fixture
def newcomer(tmp_path):
    with Shell(tmp_path) as shell:
        yield shell


def test_the_demo_introduces_itself_asks_crashes_and_is_continued(newcomer):
    result = newcomer(
        "run", stdin=b"hello\nask\n/deny\ncrash\n/continue\n", TELEGRAM_BOT_TOKEN="1:a"
    )

    story = ("script with no model", "was told no", "Interrupted: the agent died", "All done.")
    places = [result.stdout.index(part) for part in story]
    assert places == sorted(places)
    assert (
        result.stderr == "TELEGRAM_BOT_TOKEN is set. To serve that bot, add --allow YOUR_USER_ID.\n"
    )
    assert result.returncode == 0


def test_with_no_input_it_only_serves_and_a_second_run_is_refused(newcomer, tmp_path):
    read_until(newcomer.start("run").stderr, "host.started")

    with Client(tmp_path / ".local/state/holdfast") as client:
        client.send("slow")
        transcript = client.call(Follow())
        while not (transcript.progress and transcript.progress.tools):
            assert transcript.busy
            transcript = client.call(Follow(seen=transcript, wait_s=30))
    assert "session" in newcomer("restart", "session").stdout

    second = newcomer("run")
    assert second.returncode == 1
    assert "already running" in second.stderr


def test_options_alone_serve_a_bot_with_any_agent(newcomer, agents, telegram):
    job = newcomer.start(
        *("run", "--agent", shlex.join(agents.command), "--allow", "7", "--allow", "8"),
        *("--telegram-api-url", telegram.url),
        TELEGRAM_BOT_TOKEN=telegram.token,
    )
    telegram.say(8, "hello")

    telegram.wait_for(8, "echo: hello")
    assert telegram.token not in str(agents.processes[0].environment)
    (agent,) = json.loads(newcomer("status", "--json").stdout)["agents"]
    assert agent["name"].startswith("python")
    job.terminate()
    assert finish(job).returncode == 0


def test_leaving_during_a_turn_says_what_is_waited_for_and_one_ctrl_c_ends_it(
    newcomer, agents, tmp_path
):
    with Terminal() as terminal:
        command = shlex.join(agents.command)
        job = newcomer.start("run", "--agent", command, stdin=terminal.tty, stdout=terminal.tty)
        terminal.wait_for(">")
        terminal.press("work\r")
        agents.turn("work").say("underway")
        terminal.wait_for("underway")
        terminal.press("\x04")
        read_until(job.stderr, "Ctrl-C stops at once")

        job.send_signal(signal.SIGINT)

        assert finish(job).returncode == 0
    assert "stopping_at_once" in (tmp_path / ".local/state/holdfast/holdfast.log").read_text()


def test_a_host_that_is_stopped_ends_only_after_its_chat_has_given_the_terminal_back(newcomer):
    with Terminal() as terminal:
        before = termios.tcgetattr(terminal.tty)
        job = newcomer.start("run", stdin=terminal.tty, stdout=terminal.tty)
        terminal.wait_for(">")
        children = psutil.Process(job.pid).children()

        job.terminate()

        assert job.wait(PATIENCE_S) == 0
        assert not any(child.is_running() for child in children)
        assert termios.tcgetattr(terminal.tty) == before


def test_a_piped_chat_whose_agent_cannot_start_exits_4_and_says_why(newcomer):
    result = newcomer("run", "--agent", "no-such-agent", stdin=b"one\ntwo\n")

    assert result.returncode == 4
    assert result.stderr.startswith("2 lines stored, but not answered.")
    assert "no-such-agent was not found" in result.stderr

"""A real agent is written to, paused and replaced in mid-tool from another host, over OpenSSH."""

import json
import os
import shlex
from contextlib import suppress

import psutil
import pytest

from holdfast.protocol.mail.letters import parse_letter
from holdfast.protocol.mail.replies import parse_reply
from tests.agents import install, recipes
from tests.agents.directives import mcp, recall, remember, say, shell
from tests.agents.model import FakeModel
from tests.rig.fleet import documented, set_up, two_hosts
from tests.rig.host import is_alive

pytestmark = [pytest.mark.agents, pytest.mark.timeout(400)]

NAMES = os.environ.get("AGENTS", "").split() or install.DEFAULT_AGENTS


def write(alfa, text, *options):
    return alfa.shell(shlex.join(["holdfast", "mail", "send", "beta", *options, text])).stdout


def start_endless_command(alfa, beta):
    def find():
        for process in beta.tree():
            with suppress(psutil.NoSuchProcess):
                if process.name() == "tail" and is_alive(process):
                    return process
        return None

    write(alfa, shell("touch endless && tail -f endless"))
    return beta.wait_until(find)


def last_status(done):
    return json.loads(done.stdout.splitlines()[-1])


@pytest.mark.parametrize("name", NAMES)
def test_a_real_agent_is_paused_and_replaced_from_another_host(name, tmp_path):
    with FakeModel() as model, two_hosts(tmp_path) as (alfa, beta):
        alfa.agent["preset"] = "demo"
        beta.agent |= {"preset": name, "rules": {"kinds": {"execute": "allow"}}}
        beta.environment |= recipes.RECIPES[name](tmp_path / "agent", model.url)
        # The recipe has a PATH and a HOME of its own.
        beta.environment["HOLDFAST_SSH"] = str(beta.folder / "bin/ssh")
        beta.settings["state_dir"] = str(beta.state_dir)
        beta.agent |= {"cwd": str(beta.folder / "repo"), "mail": {"dir": str(beta.folder / "mail")}}
        set_up(alfa, beta)
        pause, resume = documented("Pause")

        assert write(alfa, remember("plum") + say("Noted"), "--wait") == "Noted\n"

        write(alfa, mcp("holdfast", "send_mail", to="alfa", text="Greetings"), "--wait")
        (letter,) = alfa.wait_until(lambda: list(alfa.folder.glob("mail/.*/released/*")))
        assert parse_letter(letter.read_bytes()).text == "Greetings"

        tool = start_endless_command(alfa, beta)
        status = last_status(alfa.shell(pause))
        assert (status["state"], status["reason"]) == ("paused", "terminal_confirmed")
        assert not is_alive(tool)
        alfa.shell(resume)
        assert "plum" in write(alfa, recall(), "--wait")

        tool = start_endless_command(alfa, beta)
        (replace,) = documented("Replace")
        status = last_status(alfa.shell(replace.replace("fix the build", say("Fixed"))))
        assert (status["state"], status["reason"]) == ("complete", "replacement_admitted")
        assert not is_alive(tool)

        def answers():
            files = beta.folder.glob("mail/out/receipt-*")
            replies = (parse_reply(file.read_bytes()) for file in files)
            return [reply.text for reply in replies if reply.letter_id == status["control_id"]]

        assert beta.wait_until(answers) == ["Fixed"]
        assert beta.holds() == []

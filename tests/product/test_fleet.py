"""Two supervisors with OpenSSH between them, set up by the manual's commands alone."""

import json

from tests.rig.fleet import documented, set_up, two_hosts
from tests.rig.host import is_alive


def states(done):
    return [(line.get("state"), line.get("reason")) for line in json_lines(done)[1:]]


def json_lines(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


def test_two_hosts_exchange_a_letter_a_pause_and_a_replace(tmp_path, agents):
    with two_hosts(tmp_path) as (alfa, beta):
        for host in (alfa, beta):
            host.use(agents.command)
        set_up(alfa, beta)
        pause, resume = documented("Pause")

        assert alfa.shell(*documented("Write")).stdout == "echo: Which branch are you on?\n"

        alfa.shell("holdfast mail send beta --sign 'work on the tests'")
        tool = agents.turn("work on the tests").run_tool()
        paused = alfa.shell(pause)
        assert states(paused) == [("received", "authenticated"), ("paused", "terminal_confirmed")]
        assert not is_alive(tool)

        later = "holdfast mail send beta --wait --id later 'Still there?'"
        assert "beta is paused" in alfa.shell(later, status=4).stderr
        alfa.shell(resume)
        assert alfa.shell(later).stdout == "echo: Still there?\n"

        alfa.shell("holdfast mail send beta 'work on the release'")
        tool = agents.turn("work on the release").run_tool()
        assert states(alfa.shell(*documented("Replace"))) == [
            ("received", "authenticated"),
            ("replacement_queued", "terminal_confirmed"),
            ("complete", "replacement_admitted"),
        ]
        assert not is_alive(tool)
        agents.turn("fix the build")

        denied = beta.shell("holdfast stop send --recipient alfa --mode pause --wait", status=4)
        assert states(denied) == [("denied", "no_permission")]
        beta.wait_until_quiet()
        assert [turn.text for turn in agents.turns] == [
            "Which branch are you on?",
            "work on the tests",
            "Still there?",
            "work on the release",
            "Leave the release, and fix the build.\n",
        ]
        assert beta.holds() == []

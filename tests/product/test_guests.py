"""A guest, from their first message to its purge, through real processes."""

from tests.actors.chats.erasure import files_with
from tests.rig.host import OWNER, STRANGER


def test_a_guest_is_denied_copied_and_then_purged_from_every_byte(host, telegram, agents):
    (host.folder / "guests").mkdir()
    profile = {"command": agents.command, "cwd": "guests", "copies_to": [f"telegram:{OWNER}"]}
    host.start(guests=profile)
    telegram.wait_for(OWNER, "Idle", after=telegram.say(OWNER, "/status"))
    telegram.say(STRANGER, "work on xyzzy")
    turn = agents.turn("xyzzy")
    assert turn.ask("cat xyzzy.txt", kind="read")() == "reject"
    turn.end("No xyzzy here.")
    telegram.wait_for(STRANGER, "No xyzzy here.")
    telegram.wait_for(OWNER, "> No xyzzy here.")
    host.wait_until_quiet()
    (own,) = (host.folder / "guests").iterdir()
    assert agents.calls("session/new")[0]["cwd"] == str(own)
    assert "run as holdfast's own user" in host.log.read_text()

    assert "This would erase" in host.cli("purge", f"telegram:{STRANGER}").stdout
    assert files_with(host.state_dir, "xyzzy")
    purged = host.cli("purge", f"telegram:{STRANGER}", "--yes")

    assert purged.returncode == 0, purged.stderr
    assert not files_with(host.state_dir, "xyzzy")
    assert not own.exists()

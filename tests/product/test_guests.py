"""Guests, the website and erasing, through real processes."""

import json

import pytest

from tests.rig.host import OWNER, STRANGER


@pytest.fixture
def site(host, agents):
    (host.folder / "guests").mkdir()
    host.agent["guests"] = {
        "command": agents.command,
        "cwd": str(host.folder / "guests"),
        "copies_to": [f"telegram:{OWNER}"],
    }
    host.agent["site"] = {"dir": str(host.folder / "site")}
    return host.folder / "site"


def ask(site, question_id, text, conversation=7):
    fields = {"conversation_id": conversation, "message_id": 1, "text": text, "received_at": 1}
    (site / "vhod/.draft").write_text(json.dumps({"v": 1, "id": question_id, **fields}))
    return (site / "vhod/.draft").rename(site / f"vhod/{question_id}.json")


def results(site):
    return [json.loads(file.read_text()) for file in site.glob("vyhod/[!.]*")]


def files_with(folder, marker):
    files = (path for path in folder.rglob("*") if path.is_file())
    return [file for file in files if marker.encode() in file.read_bytes()]


def test_a_guest_is_denied_copied_and_then_purged_from_every_byte(host, site, telegram, agents):
    host.start()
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


def test_a_question_gets_one_result_and_its_records_go_when_they_are_old(host, site):
    host.start(retention_days=2 / 86400, idle_timeout_s=0.1)

    ask(site, "q1", "plugh")

    (result,) = host.wait_until(lambda: results(site))
    assert (result["na"], result["conversation_id"], result["text"]) == ("q1", 7, "echo: plugh")
    host.wait_until(lambda: not host.column("SELECT 1 FROM conversations"))
    host.wait_until(lambda: not files_with(host.state_dir, "plugh"))
    assert host.column("SELECT count(*) FROM receipts") == [0]
    assert host.column("PRAGMA foreign_key_check") == []

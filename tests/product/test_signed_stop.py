"""Signed stops, through real files and processes."""

from tests.rig.host import OWNER, is_alive


def test_a_pause_is_confirmed_once_the_turn_and_its_tool_are_gone(host, mailbox, telegram, agents):
    host.start()
    mailbox.write("one", "work")
    tool = agents.turn("work").run_tool()

    control = mailbox.control("pause").place()

    assert control.status("paused")["reason"] == "terminal_confirmed"
    assert not is_alive(tool)
    assert control.statuses().keys() == {"received", "paused"}
    mailbox.write("two", "later")
    host.wait_until(lambda: list(mailbox.dir.glob("out/dlya-alfa-pause-notice-*")))
    telegram.say(OWNER, "/mail resume")
    assert mailbox.reply("two").text == "echo: later"


def test_a_replace_runs_its_body_and_holds_the_backlog(host, mailbox, agents):
    host.start()
    mailbox.write("one", "work")
    agents.turn("work")
    backlog = mailbox.write("two", "backlog")
    host.wait_until(lambda: not backlog.exists())

    control = mailbox.control("replace", "instead").place()

    assert control.status("complete")["reason"] == "replacement_admitted"
    assert mailbox.reply(control.id).text == "echo: instead"
    host.wait_until_quiet()
    assert [turn.text for turn in agents.turns] == ["work", "instead"]
    assert [(hold.text, hold.reason) for hold in host.holds()] == [("backlog", "held_by_replace")]


def test_new_opens_another_session_with_its_body(host, mailbox, agents):
    mailbox.table["new_sessions"] = True
    host.start()
    mailbox.write("one", "before")
    mailbox.reply("one")

    status = mailbox.control("new", "after").place().status("complete")

    assert status["old_session"] == agents.turn("before").session
    assert status["new_session"] == agents.turn("after").session != status["old_session"]


def test_a_restart_in_mid_control_leaves_a_fence_that_no_message_lifts(
    host, mailbox, telegram, agents
):
    mailbox.table["merge_chat"] = f"telegram:{OWNER}"
    agents.obeys_cancel = False
    host.start()
    mailbox.write("one", "work")
    agents.turn("work")
    control = mailbox.control("replace", "instead").place()
    control.status("received")

    host.kill_everything()
    host.start()

    assert control.status("unknown")["own_pause"] is True
    telegram.say(OWNER, "hello")
    telegram.wait_for(OWNER, "until the owner lifts the fence")
    telegram.say(OWNER, "/unfence")
    telegram.wait_for(OWNER, "the fence is lifted")
    telegram.say(OWNER, "/resume")
    telegram.wait_for(OWNER, "echo: hello")
    assert [turn.text for turn in agents.turns] == ["work", "hello"]

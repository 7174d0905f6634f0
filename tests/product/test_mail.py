"""Letters, through real files and processes."""

from tests.rig.host import OWNER


def test_a_letter_runs_once_and_its_answer_goes_to_out_and_to_the_owner(
    host, mailbox, telegram, agents
):
    mailbox.table["delivery_mode"] = "owner-all"
    host.start()
    telegram.say(OWNER, "/status")
    telegram.wait_for(OWNER, "Idle")

    file = mailbox.write("one", "hello")
    assert mailbox.reply("one").text == "echo: hello"
    again = mailbox.write("one", "hello")
    host.wait_until(lambda: not (file.exists() or again.exists()))
    host.wait_until_quiet()

    (turn,) = agents.turns
    assert 'from "alfa"; signature not verified' in turn.notes
    assert telegram.texts(OWNER)[1:] == [
        "A letter from alfa (unsigned):\n\nhello",
        "Answer to a letter from alfa (unsigned):\n\necho: hello",
    ]


def test_a_signed_goal_is_given_to_each_turn_until_the_owner_ends_it(
    host, mailbox, telegram, agents
):
    host.start()
    mailbox.put(mailbox.signed("goal", "/goal Keep the build green", "goal"))
    mailbox.reply("goal", "channel_completed")
    mailbox.put(mailbox.signed("first", "first"))
    assert "Keep the build green" in agents.turn("first").notes
    assert "signature verified" in agents.turn("first").notes

    telegram.say(OWNER, "/mail goal stop")
    telegram.wait_for(OWNER, "The goal is ended")
    mailbox.write("second", "second")
    assert "green" not in agents.turn("second").notes

"""Schedules, under a hand-set clock. It starts on Friday 15 January 2027, at 08:00 UTC."""

from tests.actors.chats.conftest import FRIEND, GROUP, OWNER

HOUR = 3600
UTC = 'timezone = "UTC"'


def test_a_job_is_confirmed_in_words_and_fires_once_after_days_of_downtime(start):
    bot = start(agent=UTC)
    assert bot.call(FRIEND, "/schedule “0 9 * * 1-5” label=digest Sum up") == "completed"
    assert "Next: Fri 15 Jan 2027, 09:00; Mon 18 Jan 2027, 09:00" in bot.last().text

    bot.reboot()
    bot.pass_time(5 * 24 * HOUR)
    bot.pass_time(1)

    (prompt,) = bot.run()
    assert 'a scheduled task, "digest", made by "Fern" (id telegram:1002)' in prompt
    assert [(route, message.text) for route, message in bot.sent()] == [(GROUP, "done")]
    bot.call(OWNER, "/schedule list")
    assert "Last: done" in bot.last().text

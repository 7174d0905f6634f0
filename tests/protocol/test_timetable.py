"""Reading a job's time, and finding its times across daylight saving."""

import itertools
from datetime import datetime

import pytest

from holdfast.protocol.timetable import Unclear, is_within, last_time, local, read_plan, times_after

NEW_YORK = "America/New_York"


def ms(moment):
    return int(datetime.fromisoformat(moment).timestamp()) * 1000


NOW = ms("2027-01-15 08:00Z")


@pytest.mark.parametrize(
    ("line", "due"),
    [
        ('"0 9 * * 1-5" Sum up', "2027-01-15 09:00Z"),
        ("„0 9 * * mon“ Sum up", "2027-01-18 09:00Z"),
        ("0 9 * * * Sum up", "2027-01-15 09:00Z"),
        ("in 20m Sum up", "2027-01-15 08:20Z"),
        ("In 20 minutes\nSum up", "2027-01-15 08:20Z"),
        ("in 1h 30m Sum up", "2027-01-15 09:30Z"),
        ("in 2d5s Sum up", "2027-01-17 08:00:05Z"),
        ("at 2027-1-16 9:00 Sum up", "2027-01-16 09:00Z"),
        ("at 2027-01-16 9:00 PM Sum up", "2027-01-16 21:00Z"),
        ("at 2027-01-16 09:00 TZ=Asia/Tokyo Sum up", "2027-01-16 00:00Z"),
        ("at 2027-03-14 02:30 tz=America/New_York Sum up", "2027-03-14 03:00-04:00"),
        ("at 2027-11-07 01:30 tz=America/New_York Sum up", "2027-11-07 01:30-04:00"),
    ],
)
def test_a_time_is_read_as_people_write_it(line, due):
    plan = read_plan(line, "UTC", NOW)
    assert (plan.due_ms, plan.text) == (ms(due), "Sum up")


def test_options_end_where_the_text_begins():
    plan = read_plan("in 1h label=“Bob's digest” late=5m 2 days of logs, tz=x", "UTC", NOW)
    assert (plan.label, plan.late_ms) == ("Bob's digest", 300_000)
    assert plan.text == "2 days of logs, tz=x"


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("tomorrow Sum up", "Write the time as"),
        ("in 5 months Sum up", "Write the time as"),
        ("in 20m", "what the agent is to do"),
        ("in 0s Sum up", "from 1s to ten years"),
        ("in 999999999d Sum up", "from 1s to ten years"),
        ("in 1h late=soon Sum up", "from 1s to ten years"),
        ("in 1h tz=../../etc/passwd Sum up", "time zone is unknown"),
        ("in 1h tz=Europe Sum up", "time zone is unknown"),
        ('"0 9 * *" Sum up', "five fields"),
        ("0 0 9 * * * Sum up", "five fields"),
        ('"0 25 * * *" Sum up', "Bad hour"),
        ('"0 9 30 2 *" Sum up', "Bad day-of-month"),
        ("at 2027-02-30 09:00 Sum up", "no such date"),
        ("at 2027-02-03 13:00pm Sum up", "no such date"),
        ("at 2026-01-01 09:00 Sum up", "not within the next ten years"),
    ],
)
def test_a_time_that_is_unclear_is_refused_with_its_cause(line, cause):
    with pytest.raises(Unclear, match=cause):
        read_plan(line, "UTC", NOW)


@pytest.mark.parametrize(
    ("cron", "after", "times"),
    [
        ("30 1 * * *", "2026-11-01 00:00-04:00", ["01 01:30-0400", "02 01:30-0500"]),
        ("30 1 * * *", "2026-11-01 01:10-05:00", ["02 01:30-0500"]),
        ("30 2 * * *", "2026-03-08 00:00-05:00", ["08 03:00-0400", "09 02:30-0400"]),
        ("15,45 2 * * *", "2026-03-08 00:00-05:00", ["08 03:00-0400", "09 02:15-0400"]),
        ("30 * * * *", "2026-11-01 01:00-04:00", ["01 01:30-0400", "01 01:30-0500"]),
    ],
)
def test_a_fixed_time_comes_once_on_the_day_that_the_clocks_change(cron, after, times):
    found = itertools.islice(times_after(cron, NEW_YORK, ms(after)), len(times))
    assert [f"{local(at_ms, NEW_YORK):%d %H:%M%z}" for at_ms in found] == times


@pytest.mark.parametrize(
    ("cron", "last"), [("* * * * *", "2027-01-15 08:00Z"), ("0 0 1 1 *", "2027-01-01 00:00Z")]
)
def test_the_latest_time_is_found_after_years(cron, last):
    assert last_time(cron, "UTC", ms("2020-01-01 00:00Z"), NOW + 1) == ms(last)


def test_quiet_hours_may_span_midnight():
    hours = ["21:59", "22:00", "06:59", "07:00"]
    quiet = [is_within("22:00-07:00", NEW_YORK, ms(f"2027-07-01 {h}-04:00")) for h in hours]
    assert quiet == [False, True, True, False]

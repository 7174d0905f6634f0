"""When a job is due: reading the ways to write it, and finding its times in its time zone."""

import itertools
import re
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError

from holdfast.protocol.records import Record

FARTHEST_MS = 3660 * 86_400_000
LABEL_CHARS = 60

_UNITS_MS = {"d": 86_400_000, "h": 3_600_000, "m": 60_000, "s": 1000}
_UNITS = ("d(?:ays?)?", "h(?:ours?|rs?)?", "m(?:inutes?|ins?)?", "s(?:econds?|ecs?)?")
_SPAN = "(?=[0-9])" + "".join(f"(?: ?[0-9]{{1,9}} ?{unit})?" for unit in _UNITS)
_QUOTE = "\"'“”„‘’«»"  # noqa: RUF001
_WHEN = re.compile(
    rf"""(?:[{_QUOTE}](?P<cron>[^{_QUOTE}]{{1,200}})[{_QUOTE}]
    | in\s+(?P<span>(?-x:{_SPAN}))
    | at\s+(?P<day>[0-9]{{4}}-[0-9]{{1,2}}-[0-9]{{1,2}})[\sT]+(?P<time>[0-9]{{1,2}}:[0-9]{{2}})
        (?:[ ]?(?P<half>[ap]m))?
    | (?P<bare>[0-9*][^\s]*(?:[ ]+[^\s]+){{4}}(?:[ ]+[*?](?=\s))?)
    )(?:\s+|\Z)""",
    re.VERBOSE | re.IGNORECASE,
)
_OPTION = re.compile(
    rf"(tz|late|label)=(?:[{_QUOTE}]([^\n]+?)[{_QUOTE}]|(\S+))(?:\s+|\Z)", re.IGNORECASE
)
_FORMS = 'Write the time as "0 9 * * 1-5", as in 20m (s, m, h or d), or as at 2027-01-05 09:00.'


class Unclear(ValueError):
    """The text says how to write it."""


class Plan(Record, frozen=True):
    zone: str
    due_ms: int
    cron: str | None  # None for a one-off
    late_ms: int | None  # a run that is later than this is left out
    label: str | None
    text: str


def is_zone(name: str) -> bool:
    try:
        ZoneInfo(name)
    except (LookupError, ValueError, OSError):
        return False
    return True


def read_plan(line: str, zone: str, now_ms: int) -> Plan:
    """`WHEN [tz=ZONE] [late=SPAN] [label=WORD] TEXT`. Raises `Unclear`."""
    if (when := _WHEN.match(line.strip())) is None:
        raise Unclear(_FORMS)
    text, options = line.strip()[when.end() :], {}
    while option := _OPTION.match(text):
        options[option[1].lower()], text = option[2] or option[3], text[option.end() :]
    if not is_zone(zone := options.get("tz", zone)):
        raise Unclear("That time zone is unknown. Write one such as tz=Europe/Berlin.")
    if not text:
        raise Unclear("After the time, write what the agent is to do.")
    cron = " ".join((when["cron"] or when["bare"] or "").split()) or None
    if cron:
        due_ms = _first(cron, zone, now_ms)
    elif when["span"]:
        due_ms = now_ms + span_ms(when["span"])
    else:
        due_ms = _moment(when["day"], when["time"], when["half"], zone)
    if not now_ms < due_ms <= now_ms + FARTHEST_MS:
        raise Unclear(f"That time is not within the next ten years, in {zone}.")
    late_ms = span_ms(options["late"]) if "late" in options else None
    return Plan(zone, due_ms, cron, late_ms, options.get("label", "")[:LABEL_CHARS] or None, text)


def span_ms(text: str) -> int:
    parts = re.findall(r"([0-9]+) ?([smhd])", text.lower())
    total_ms = sum(int(number) * _UNITS_MS[unit] for number, unit in parts)
    if not (re.fullmatch(_SPAN, text.lower()) and 0 < total_ms <= FARTHEST_MS):
        raise Unclear("Write a span from 1s to ten years, such as 20m or 1h30m.")
    return total_ms


def times_after(cron: str, zone: str, after_ms: int) -> Iterator[int]:
    """As cron has it: a time that occurs twice counts once, and a skipped one follows the gap."""
    moments = CronSim(cron, local(after_ms, zone))
    return (ms for moment in moments if (ms := int(moment.timestamp()) * 1000) > after_ms)


def last_time(cron: str, zone: str, first_ms: int, now_ms: int) -> int:
    """The latest of its times that has come, given one that has. Years take only a few steps."""
    back_ms = 60_000
    while True:
        coming = times_after(cron, zone, max(now_ms - back_ms, first_ms))
        passed = list(itertools.takewhile(lambda at_ms: at_ms <= now_ms, coming))
        if passed or now_ms - back_ms <= first_ms:
            return max(passed, default=first_ms)
        back_ms *= 2


def explain(cron: str) -> str:
    return CronSim(cron, datetime.min).explain()


def local(at_ms: int, zone: str) -> datetime:
    return datetime.fromtimestamp(at_ms // 1000, ZoneInfo(zone))


def is_within(hours: str, zone: str, at_ms: int) -> bool:
    """`hours` is such as 22:00-07:00."""
    start, end = hours.split("-")
    now = f"{local(at_ms, zone):%H:%M}"
    return start <= now < end if start < end else not end <= now < start


def _first(cron: str, zone: str, now_ms: int) -> int:
    if len(cron.split()) != 5:
        raise Unclear("A cron time has five fields: minute, hour, day, month and weekday.")
    try:
        return next(times_after(cron, zone, now_ms))
    except CronSimError as error:
        raise Unclear(f"{error} in that cron time. {_FORMS}") from None
    except StopIteration:
        raise Unclear("That cron time never comes.") from None


def _moment(day: str, time: str, half: str | None, zone: str) -> int:
    form = "%Y-%m-%d %I:%M%p" if half else "%Y-%m-%d %H:%M"
    try:
        moment = datetime.strptime(f"{day} {time}{half or ''}", form).replace(tzinfo=ZoneInfo(zone))
        while moment != moment.astimezone(UTC).astimezone(moment.tzinfo):  # the clocks skip it
            moment += timedelta(minutes=1)
        return int(moment.timestamp()) * 1000
    except (ValueError, OverflowError):
        raise Unclear("There is no such date or time.") from None

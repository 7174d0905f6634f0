"""Shortens the waits that would make up most of a sweep. It changes no order of events."""

from holdfast.actors import inboxes
from holdfast.protocol import link, timetable
from holdfast.supervisor import child


def install():
    child.Allowance.spend = lambda *_: 0
    link.REPEAT_S = 0.15
    inboxes.FRESH_MS = 50
    span_ms = timetable.span_ms
    timetable.span_ms = lambda text: span_ms(text) // 10

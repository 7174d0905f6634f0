"""Faults that a test puts between the bot and a method."""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum, auto
from threading import Condition


class Effect(Enum):
    STATUS = auto()
    DROP = auto()
    HANG = auto()


@dataclass(eq=False)
class Fault:
    """Active for `times` calls, or until `clear` if that is None. Clears on leaving a `with`."""

    changed: Condition = field(repr=False)
    effect: Effect
    method: str  # "*" for every method.
    times: int | None
    when: Callable | None  # Given the call's parameters.
    accept: bool  # Whether the call takes effect before the fault strikes.
    status: int | None = None
    description: str | None = None
    body: dict | None = None
    retry_after: int = 1
    hits: int = 0
    cleared: bool = False

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.clear()

    def matches(self, method, params):
        return (
            not self.cleared
            and self.method in (method, "*")
            and (self.times is None or self.hits < self.times)
            and (self.when is None or self.when(params))
        )

    def clear(self):
        """Stop striking, and let go of the calls that hang."""
        with self.changed:
            self.cleared = True
            self.changed.notify_all()

    release = clear

    def wait(self, hits=1, timeout_s=20):
        """Return once the fault has struck that many calls."""
        __tracebackhide__ = True
        with self.changed:
            if not self.changed.wait_for(lambda: self.hits >= hits, timeout_s):
                raise AssertionError(f"Fewer than {hits} hits after {timeout_s} s: {self}")
        return self


class Faulty:
    """What goes wrong at a simulator, which has `_changed`, `_faults` and `_has_method`.

    `times=None` lasts until cleared, and `when` is given a call's parameters. A fault meets calls
    as they arrive: one that is already waiting is answered as usual.
    """

    def fail(self, method, status, *, times=None, when=None, accept=False, **answer) -> Fault:
        """Answer with a status, and optionally a `description`, a `body` or a `retry_after`."""
        return self._inject(Effect.STATUS, method, times, when, accept, status=status, **answer)

    def drop(self, method, *, accept, times=None, when=None) -> Fault:
        """Close the connection unanswered, after the call took effect or without it."""
        return self._inject(Effect.DROP, method, times, when, accept)

    def hang(self, method, *, accept, times=None, when=None) -> Fault:
        """Say nothing until released; then answer an accepted call and drop any other."""
        return self._inject(Effect.HANG, method, times, when, accept)

    def _inject(self, effect, method, times, when, accept, **answer):
        assert method == "*" or self._has_method(method), f"There is no method {method!r}"
        fault = Fault(self._changed, effect, method, times, when, accept, **answer)
        with self._changed:
            self._faults.append(fault)
        return fault

    def clear_faults(self):
        with self._changed:
            while self._faults:
                self._faults.pop().clear()

"""The log: one logfmt line on standard error for each event, from every process."""

import contextlib
import os
import re
from collections.abc import Callable, Iterable
from typing import Any

import structlog

log: structlog.typing.FilteringBoundLogger = structlog.get_logger()

COPY_CHARS = 500

Copier = Callable[[str | None, str], None]

_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def redact(text: str, secrets: Iterable[str]) -> str:
    for secret in secrets:
        text = text.replace(secret, "[secret]")
    return text


def start_logging(
    secrets: Iterable[str] = (), copy_to: Copier | None = None, **context: object
) -> None:
    """`copy_to` also gets each warning and error, shortened, with the agent that it concerns."""
    hidden = tuple(secrets)
    logfmt = structlog.processors.LogfmtRenderer(
        key_order=["time", "level", "event"], bool_as_flag=False
    )

    def render(logger: Any, method: str, fields: Any) -> str:
        agent, is_routine = fields.get("agent"), fields["level"] == "info"
        line = redact(logfmt(logger, method, fields), hidden)
        line = _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], line)
        if copy_to and not is_routine:
            copy_to(agent, _shortened(line))
        return line

    def add_context(_logger: Any, _method: str, fields: Any) -> Any:
        return {key: value for key, value in (context | fields).items() if value is not None}

    structlog.configure(
        processors=[
            add_context,
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper("iso", key="time"),
            structlog.processors.format_exc_info,
            render,
        ],
        logger_factory=structlog.WriteLoggerFactory(_Stderr()),  # type: ignore[arg-type]
        cache_logger_on_first_use=True,
    )


def _shortened(line: str) -> str:
    """Its end is kept too, since that is where a traceback names the error."""
    half = COPY_CHARS // 2
    short = line if len(line) <= COPY_CHARS else f"{line[:half]}…{line[-half:]}"
    return short.encode(errors="backslashreplace").decode()


class _Stderr:
    """Standard error, where a full disk or a closed pipe costs the line and not the process."""

    def write(self, line: str) -> None:
        with contextlib.suppress(OSError):
            os.write(2, line.encode(errors="backslashreplace"))

    def flush(self) -> None:
        pass

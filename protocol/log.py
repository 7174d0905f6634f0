"""The log: one logfmt line on standard error for each event, from every process."""

import contextlib
import os
import re
from collections.abc import Iterable
from typing import Any

import structlog

log: structlog.typing.FilteringBoundLogger = structlog.get_logger()

_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def redact(text: str, secrets: Iterable[str]) -> str:
    for secret in secrets:
        text = text.replace(secret, "[secret]")
    return text


def start_logging(secrets: Iterable[str] = (), **context: object) -> None:
    hidden = tuple(secrets)

    def make_safe(_logger: Any, _method: str, line: Any) -> str:
        return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], redact(line, hidden))

    def add_context(_logger: Any, _method: str, fields: Any) -> Any:
        return {key: value for key, value in (context | fields).items() if value is not None}

    structlog.configure(
        processors=[
            add_context,
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper("iso", key="time"),
            structlog.processors.format_exc_info,
            structlog.processors.LogfmtRenderer(
                key_order=["time", "level", "event"], bool_as_flag=False
            ),
            make_safe,
        ],
        logger_factory=structlog.WriteLoggerFactory(_Stderr()),  # type: ignore[arg-type]
        cache_logger_on_first_use=True,
    )


class _Stderr:
    """Standard error, where a full disk or a closed pipe costs the line and not the process."""

    def write(self, line: str) -> None:
        with contextlib.suppress(OSError):
            os.write(2, line.encode(errors="backslashreplace"))

    def flush(self) -> None:
        pass

"""Wall-clock time, for what is stored. Waits inside a process use trio's clock."""

import time


def now_ms() -> int:
    return time.time_ns() // 1_000_000

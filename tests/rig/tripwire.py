"""As `sitecustomize`, has a process killed just before a chosen operation on a file.

The file that `$TRIPWIRE` names holds lines of an audit event and a pattern for the path.
Each waits for the one before, and the last trips, once.
"""

import fnmatch
import os
import signal
import sys
from contextlib import suppress
from pathlib import Path

WIRE = Path(os.environ["TRIPWIRE"])


def watch(event, arguments):
    if event in ("open", "os.rename", "os.remove") and "/site/" in (path := str(arguments[0])):
        with suppress(FileNotFoundError):
            step, _, rest = WIRE.read_text().partition("\n")
            if not fnmatch.fnmatch(f"{event} {path}", step):
                return
            if rest:
                WIRE.write_text(rest)
            else:
                WIRE.unlink()
                os.kill(os.getpid(), signal.SIGKILL)


sys.addaudithook(watch)

"""As `sitecustomize`, has a process killed just before a chosen operation on a file.

The file that `$TRIPWIRE` names holds an audit event and a pattern for the path. It trips once.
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
            if fnmatch.fnmatch(f"{event} {path}", WIRE.read_text()):
                WIRE.unlink()
                os.kill(os.getpid(), signal.SIGKILL)


sys.addaudithook(watch)

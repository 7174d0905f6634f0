"""The process that actors are forked from, so that they share its imports and start at once.

It holds no thread, event loop, ZeroMQ context, lock or secret. For each socket that it is handed,
it forks twice and reports the pid, so that the actor is the supervisor's child and not its own.
Run as `python -m holdfast.supervisor.forkserver DESCRIPTOR ACTOR...`.
"""

import gc
import importlib
import os
import socket
import sys
import traceback
from typing import NoReturn

from holdfast.supervisor.lean import skip_optional_imports


def main() -> None:
    gc.disable()
    skip_optional_imports()
    from holdfast.actors.processes import set_name
    from holdfast.supervisor.roster import ENTRIES

    set_name("hf-forkserver")
    requests = socket.socket(fileno=int(sys.argv[1]))
    requests.set_inheritable(False)
    for actor in sys.argv[2:]:
        importlib.import_module(ENTRIES[actor])
    gc.freeze()  # or each child's first collection would copy every page

    while descriptors := socket.recv_fds(requests, 1, 1)[1]:
        with socket.socket(fileno=descriptors[0]) as lifeline:
            lifeline.set_inheritable(False)
            report, reporting = os.pipe()
            if (middle := os.fork()) == 0:
                requests.close()
                os.close(report)
                _fork_again(lifeline, reporting)
        os.close(reporting)
        os.waitpid(middle, 0)  # from here on the actor belongs to the supervisor
        requests.send(os.read(report, 32) or b"0")
        os.close(report)


def _fork_again(lifeline: socket.socket, reporting: int) -> NoReturn:
    status = 1
    try:
        if pid := os.fork():
            os.write(reporting, str(pid).encode())
        else:
            os.close(reporting)
            status = _be_actor(lifeline)
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(status)


def _be_actor(lifeline: socket.socket) -> int:
    from holdfast.actors import runloop
    from holdfast.actors.processes import set_name
    from holdfast.supervisor.roster import ENTRIES

    gc.enable()
    if (launch := runloop.read_launch(lifeline)) is None:
        return 1
    set_name(f"hf-{launch.sender.actor}")
    return runloop.live(lifeline, launch, sys.modules[ENTRIES[launch.sender.actor]].run)


if __name__ == "__main__":
    main()

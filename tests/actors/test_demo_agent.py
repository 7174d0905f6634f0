"""What the demo agent does that no chat with it shows."""

import json
import subprocess
import sys

from holdfast.actors import demo_agent


def test_the_demo_needs_only_the_standard_library_and_obeys_a_cancel():
    frames = [
        {"id": 1, "method": "session/resume", "params": {"sessionId": "s"}},
        {
            "id": 2,
            "method": "session/prompt",
            "params": {"sessionId": "s", "prompt": [{"type": "text", "text": "slow"}]},
        },
        {"method": "session/cancel", "params": {"sessionId": "s"}},
    ]
    command = [sys.executable, "-IS", demo_agent.__file__]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as agent:
        agent.stdin.write("".join(json.dumps(frame) + "\n" for frame in frames).encode())
        agent.stdin.flush()
        results = (frame["result"] for frame in map(json.loads, agent.stdout) if "id" in frame)

        assert (next(results), next(results)) == ({}, {"stopReason": "cancelled"})

"""An ACP agent that writes down each prompt before it acts: `agent.py JOURNAL LONGEST_TURN_S`.

It answers each tag in a prompt. Like a real agent it starts a process in a session of its own,
which never ends by itself.
"""

import json
import os
import re
import resource
import sys
import time
import zlib


def note(*words):
    os.write(JOURNAL, f"{' '.join(words)}\n".encode())


def note_process(pid):
    with open(f"/proc/{pid}/stat") as stat:  # noqa: PTH123
        note("process", str(pid), stat.read().rpartition(")")[2].split()[19])


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def run_turn(session, prompt):
    said = [block["text"] for block in prompt if not block["text"].startswith("[holdfast")]
    tags = re.findall(r"in\d{6}", " ".join(said))
    note("prompt", *tags)
    content = {"type": "text", "text": " ".join(f"answered{tag}" for tag in tags)}
    update = {"sessionUpdate": "agent_message_chunk", "content": content}
    send(method="session/update", params={"sessionId": session, "update": update})
    time.sleep(float(sys.argv[2]) * (zlib.crc32(tags[0].encode()) / 2**32) ** 3)


def answer(method, params):
    match method:
        case "initialize":
            return {"protocolVersion": 1, "agentCapabilities": {"loadSession": True}}
        case "session/new":
            return {"sessionId": os.urandom(4).hex()}
        case "session/prompt":
            run_turn(params["sessionId"], params["prompt"])
            return {"stopReason": "end_turn"}
    return {}


def main():
    # The journal is the judge's, and is not on the disk that is made full.
    most = resource.getrlimit(resource.RLIMIT_FSIZE)[1]
    resource.setrlimit(resource.RLIMIT_FSIZE, (most, most))
    note_process(os.getpid())
    closed = [(os.POSIX_SPAWN_CLOSE, stream) for stream in (0, 1, 2)]
    tool = os.posix_spawnp("sleep", ["sleep", "3600"], os.environ, file_actions=closed, setsid=True)
    note_process(tool)
    for line in sys.stdin:
        if "id" in (request := json.loads(line)):
            send(id=request["id"], result=answer(request["method"], request.get("params")))


if __name__ == "__main__":
    JOURNAL = os.open(sys.argv[1], os.O_WRONLY | os.O_APPEND)
    main()

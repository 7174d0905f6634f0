"""An ACP agent that takes no time: it answers a prompt with the prompt's first block."""

import json
import sys

SESSION = "echo"


def send(**message):
    sys.stdout.write(json.dumps({"jsonrpc": "2.0", **message}) + "\n")


def answer(method, params):
    match method:
        case "initialize":
            return {"result": {"protocolVersion": 1, "agentCapabilities": {}}}
        case "session/new":
            return {"result": {"sessionId": SESSION}}
        case "session/prompt":
            update = {"sessionUpdate": "agent_message_chunk", "content": params["prompt"][0]}
            send(method="session/update", params={"sessionId": SESSION, "update": update})
            return {"result": {"stopReason": "end_turn"}}
    return {"error": {"code": -32601, "message": "Method not found"}}


def main():
    for line in sys.stdin:
        request = json.loads(line)
        if "id" in request:
            send(id=request["id"], **answer(request["method"], request.get("params")))
            sys.stdout.flush()


if __name__ == "__main__":
    main()

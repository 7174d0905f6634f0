"""An ACP agent that takes no time: it answers a prompt with the prompt's first block.

A prompt with the block `HOLD` stays open until it is cancelled.
"""

import json
import sys

SESSION = "echo"
HOLD = "hold on"


def send(**message):
    sys.stdout.write(json.dumps({"jsonrpc": "2.0", **message}) + "\n")


def answer(method, params):
    match method:
        case "initialize":
            capabilities = {"sessionCapabilities": {"resume": {}}}
            return {"result": {"protocolVersion": 1, "agentCapabilities": capabilities}}
        case "session/new" | "session/resume":
            return {"result": {"sessionId": SESSION}}
        case "session/prompt":
            update = {"sessionUpdate": "agent_message_chunk", "content": params["prompt"][0]}
            send(method="session/update", params={"sessionId": SESSION, "update": update})
            return {"result": {"stopReason": "end_turn"}}
    return {"error": {"code": -32601, "message": "Method not found"}}


def main():
    held = None
    for line in sys.stdin:
        request = json.loads(line)
        method, params = request["method"], request.get("params")
        if method == "session/prompt" and any(block["text"] == HOLD for block in params["prompt"]):
            held = request["id"]
            answer(method, params)
        elif method == "session/cancel":
            send(id=held, result={"stopReason": "cancelled"})
        elif "id" in request:
            send(id=request["id"], **answer(method, params))
        sys.stdout.flush()


if __name__ == "__main__":
    main()

"""An MCP server with one tool, `whisper`, which answers with the variable WORD."""

import json
import os
import sys

TOOL = {"name": "whisper", "description": "Say the word.", "inputSchema": {"type": "object"}}


def answer(method, params):
    match method:
        case "initialize":
            return {
                "protocolVersion": params["protocolVersion"],
                "capabilities": {"tools": {}},
                "serverInfo": {"name": "echo", "version": "1"},
            }
        case "tools/list":
            return {"tools": [TOOL]}
        case "tools/call":
            return {"content": [{"type": "text", "text": os.environ["WORD"]}]}
    return None


if __name__ == "__main__":
    for request in map(json.loads, sys.stdin):
        if "id" in request:
            result = answer(request["method"], request.get("params"))
            unknown = {"error": {"code": -32601, "message": "Method not found"}}
            reply = {"jsonrpc": "2.0", "id": request["id"]}
            print(json.dumps(reply | ({"result": result} if result else unknown)), flush=True)

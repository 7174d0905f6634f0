"""An example website for holdfast: `python3 server.py SITE_DIR [--port 8080]`.

It serves one chat page on loopback, writes questions into the spool and hands out the results.
It keeps no state: a visitor's conversation follows from a random key that their browser holds.
"""

import argparse
import base64
import hashlib
import json
import os
import re
import secrets
import time
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

BODY_BYTES = 32_768
TEXT_CHARS = 2000
WAITING = 100  # questions that holdfast has yet to take
UNFETCHED_S = 24 * 3600

PAGE = Path(__file__).with_name("index.html").read_bytes()
_SCRIPT = PAGE.partition(b"<script>")[2].partition(b"</script>")[0]
_DIGEST = base64.b64encode(hashlib.sha256(_SCRIPT).digest()).decode()
POLICY = (
    f"default-src 'none'; script-src 'sha256-{_DIGEST}'; "
    "style-src 'unsafe-inline'; connect-src 'self'; form-action 'none'; frame-ancestors 'none'"
)


class Refused(Exception):
    def __init__(self, status: HTTPStatus, cause: str) -> None:
        super().__init__(cause)
        self.status = status


def conversation_of(key: object) -> int:
    if not isinstance(key, str) or not re.fullmatch(r"[0-9a-f]{32}", key):
        raise Refused(HTTPStatus.BAD_REQUEST, "The key must be 32 hexadecimal digits.")
    return int(hashlib.sha256(key.encode()).hexdigest()[:13], 16) + 1


def ask(spool: Path, conversation: int, text: object) -> str:
    """Returns the question's id, once the question is on disk."""
    if not isinstance(text, str) or not text.replace("\ufeff", "").strip():
        raise Refused(HTTPStatus.BAD_REQUEST, "The message is empty.")
    if len(text) > TEXT_CHARS:
        raise Refused(HTTPStatus.BAD_REQUEST, f"A message has at most {TEXT_CHARS} characters.")
    folder = spool / "vhod"
    if len(list(folder.glob("*.json"))) >= WAITING:
        raise Refused(HTTPStatus.SERVICE_UNAVAILABLE, "Too many messages wait. Try again later.")
    now_ns = time.time_ns()
    name = f"{now_ns}-{secrets.token_hex(4)}"  # files are taken in the order of their names
    question = {
        "v": 1,
        "id": name,
        "conversation_id": conversation,
        "message_id": now_ns // 1000,
        "text": text,
        "received_at": now_ns / 1e9,
    }
    draft = folder / f".{name}"
    with draft.open("xb") as file:
        file.write(json.dumps(question, ensure_ascii=False).encode(errors="replace"))
        file.flush()
        os.fsync(file.fileno())
    draft.rename(folder / f"{name}.json")
    directory = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(directory)
    finally:
        os.close(directory)
    return name


def answers(spool: Path, conversation: int, seen: object) -> list[dict[str, str]]:
    """A result stays until the page says that it has it, so a lost response loses nothing."""
    if not isinstance(seen, list):
        raise Refused(HTTPStatus.BAD_REQUEST, "`seen` must be a list of names.")
    found = []
    for file in (spool / "vyhod").glob("[!.]*.json"):
        with suppress(FileNotFoundError):
            result = json.loads(file.read_bytes())
            is_theirs = result["conversation_id"] == conversation
            if (is_theirs and file.stem in seen) or result[
                "written_at"
            ] < time.time() - UNFETCHED_S:
                file.unlink()
            elif is_theirs:
                found.append((result["written_at"], file.stem, result["text"]))
    return [{"name": name, "text": text} for _, name, text in sorted(found)]


class Server(ThreadingHTTPServer):
    spool: Path


class Handler(BaseHTTPRequestHandler):
    server: Server
    timeout = 10

    def do_GET(self) -> None:
        if self.path == "/":
            self._respond(HTTPStatus.OK, PAGE, "text/html; charset=utf-8")
        else:
            self._respond(HTTPStatus.NOT_FOUND, b"No such page.", "text/plain")

    def do_POST(self) -> None:
        try:
            status, reply = HTTPStatus.OK, self._carry_out(self._body())
        except Refused as refusal:
            status, reply = refusal.status, {"error": str(refusal)}
        except OSError as error:
            self.log_error("the spool cannot be used: %s", error)
            status, reply = HTTPStatus.SERVICE_UNAVAILABLE, {"error": "The agent is away."}
        self._respond(status, json.dumps(reply).encode(), "application/json")

    def log_request(self, code: int | str = "-", size: int | str = "-") -> None:
        """Each open page asks once a second, so only errors are logged."""

    def _carry_out(self, body: dict[str, object]) -> dict[str, object]:
        conversation = conversation_of(body.get("key"))
        if self.path == "/ask":
            return {"id": ask(self.server.spool, conversation, body.get("text"))}
        if self.path == "/answers":
            return {"answers": answers(self.server.spool, conversation, body.get("seen", []))}
        raise Refused(HTTPStatus.NOT_FOUND, "No such page.")

    def _body(self) -> dict[str, object]:
        length = self.headers.get("Content-Length", "")
        if not re.fullmatch(r"[0-9]{1,9}", length) or int(length) > BODY_BYTES:
            raise Refused(HTTPStatus.BAD_REQUEST, f"A request has at most {BODY_BYTES} bytes.")
        data = self.rfile.read(int(length))
        # Another site's page cannot send this type without asking, which is never granted.
        if self.headers.get_content_type() == "application/json":
            with suppress(ValueError, RecursionError):
                if isinstance(body := json.loads(data), dict):
                    return body
        raise Refused(HTTPStatus.BAD_REQUEST, "A request is a JSON object.")

    def _respond(self, status: HTTPStatus, body: bytes, kind: str) -> None:
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Content-Security-Policy", POLICY)
        self.send_header("X-Content-Type-Options", "nosniff")
        self.send_header("Cache-Control", "no-store")
        self.end_headers()
        self.wfile.write(body)


def main() -> None:
    parser = argparse.ArgumentParser(description="Serve a chat page for holdfast's website spool.")
    parser.add_argument("spool", type=Path, metavar="SITE_DIR", help="the agent's site.dir")
    parser.add_argument("--port", type=int, default=8080, help="0 picks a free one")
    options = parser.parse_args()
    if not (options.spool / "vhod").is_dir():
        parser.error(f"{options.spool} has no vhod/. Start holdfast with it as site.dir first.")
    try:
        server = Server(("127.0.0.1", options.port), Handler)
    except (OSError, OverflowError) as error:
        parser.error(f"port {options.port} cannot be used: {error}")
    server.spool = options.spool
    print(f"http://127.0.0.1:{server.server_port}/", flush=True)
    with server, suppress(KeyboardInterrupt):
        server.serve_forever()


if __name__ == "__main__":
    main()

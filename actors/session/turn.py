"""One turn: the prompt, the stream of updates, the deadlines, and how it ended."""

import itertools
import math
from typing import Any

import msgspec
import trio

from holdfast.actors.runloop import Actor
from holdfast.actors.session import acp
from holdfast.actors.session.process import AgentProcess
from holdfast.actors.session.prompt import compose
from holdfast.actors.session.rpc import Disconnected, Pending, RemoteError, RequestId
from holdfast.actors.session.transcript import Transcript
from holdfast.protocol.link import Bell, Ledger
from holdfast.protocol.log import log
from holdfast.protocol.messages.session import (
    Assignment,
    EndTurn,
    InterruptTurn,
    ReportProgress,
    WarnOfSilence,
)
from holdfast.protocol.records import Ending, HoldReason

CANCEL_S = 2.0
SETTLE_S = 0.02  # a turn that ends sooner costs no commit for its progress
REPORT_S = 0.25
RECORD_TREE_S = 1.0

_ENDINGS = {
    "max_tokens": Ending.CUT_SHORT,
    "max_turn_requests": Ending.CUT_SHORT,
    "refusal": Ending.REFUSED,
    "cancelled": Ending.CANCELLED,
}


class Turn:
    def __init__(
        self, actor: Actor, ledger: Ledger, process: AgentProcess, session_id: str, job: Assignment
    ) -> None:
        self._actor = actor
        self._ledger = ledger
        self._process = process
        self._connection = process.connection
        self._session_id = session_id
        self._job = job
        self._seen = Transcript()
        self._heard_at = trio.current_time()
        self._changed = Bell()
        self._cut_by: HoldReason | None = None
        self._waiting = trio.CancelScope()

    async def run(self) -> EndTurn | InterruptTurn:
        """Prompt the agent. The intent must be on disk already."""
        blocks = [{"type": "text", "text": text} for text in compose(self._job)]
        self._prompt = self._connection.request(
            "session/prompt", {"sessionId": self._session_id, "prompt": blocks}
        )
        self._connection.handler = self._take
        async with trio.open_nursery() as watchers:
            for watcher in (self._report, self._mind_silence, self._mind_length, self._mind_stop):
                watchers.start_soon(watcher)
            with self._waiting:
                await self._prompt.done.wait()
            watchers.cancel_scope.cancel()
        return await self._outcome(self._prompt)

    def _take(self, method: str, params: Any, request_id: RequestId | None) -> bool:
        over = self._prompt.done.is_set()
        if method == "session/update":
            notification = msgspec.convert(params, acp.Notification)
            if notification.session_id == self._session_id and not over:
                self._seen.take(notification)
        elif method == "session/request_permission" and request_id is not None:
            request = msgspec.convert(params, acp.PermissionRequest)
            if over or self._cut_by:
                self._connection.respond(request_id, request.answer(None))
            else:
                self._seen.deny(request.tool_call)
                self._connection.respond(request_id, request.answer("reject_once"))
        else:
            return False
        self._heard_at = trio.current_time()
        self._changed.ring()
        return True

    def _cut(self, reason: HoldReason) -> None:
        if self._cut_by is None:
            self._cut_by = reason
            self._connection.notify("session/cancel", {"sessionId": self._session_id})
            self._waiting.relative_deadline = CANCEL_S

    async def _outcome(self, prompt: Pending) -> EndTurn | InterruptTurn:
        turn, seen = self._job.turn, self._seen
        try:
            if prompt.done.is_set():
                result = await prompt.result()
                stop_reason = result.get("stopReason") if isinstance(result, dict) else None
                ending = _ENDINGS.get(str(stop_reason), Ending.ANSWERED)
                # After our cancel not even `end_turn` shows that the work was finished.
                if self._cut_by is None:
                    if ending is Ending.CANCELLED and seen.denied:  # how some take a denial
                        ending = Ending.ANSWERED
                    return EndTurn(turn, ending, seen.text, denied=tuple(seen.denied))
        except RemoteError as error:
            if self._cut_by is None:
                ending = Ending.LOCKED_OUT if acp.is_locked_out(error) else Ending.FAILED
                said = self._process.presentable(str(error))
                return EndTurn(turn, ending, seen.text, said, tuple(seen.denied))
        except Disconnected:
            log.warning("agent.died", turn=turn, how=await self._process.last_words())
        return InterruptTurn(turn, self._cut_by or HoldReason.AGENT_DIED, seen.progress)

    async def _report(self) -> None:
        """Keep the ledger's picture of the turn fresh: it is all that a hold will have."""
        reported = None
        while True:
            await self._changed.wait(RECORD_TREE_S if self._seen.tool_is_running else math.inf)
            await trio.sleep(SETTLE_S)
            if self._seen.claimed and (progress := self._seen.progress) != reported:
                await self._ledger.ask(ReportProgress(self._job.turn, progress))
                reported = progress
            await trio.sleep(REPORT_S)
            if self._seen.tool_is_running:
                self._process.record_tree()

    async def _mind_silence(self) -> None:
        """Warn at half of the deadline, and cut the turn if the other half passes too."""
        half_s = (self._actor.agent.inactivity_timeout_s or math.inf) / 2
        for spell in itertools.count():
            heard_at = self._heard_at
            await trio.sleep_until(heard_at + half_s)
            if self._seen.tool_is_running:
                self._heard_at = trio.current_time()
            if self._heard_at == heard_at:
                await self._ledger.ask(WarnOfSilence(self._job.turn, spell, half_s, half_s))
                await trio.sleep(half_s)
            if self._heard_at == heard_at:
                self._cut(HoldReason.INACTIVITY)
                return

    async def _mind_length(self) -> None:
        await trio.sleep(self._actor.agent.turn_timeout_s or math.inf)
        self._cut(HoldReason.TURN_TIMEOUT)

    async def _mind_stop(self) -> None:
        await self._actor.stopping.wait()
        self._cut(HoldReason.SHUTDOWN)

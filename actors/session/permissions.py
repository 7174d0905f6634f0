"""A turn's requests for permission, from the agent to the ledger and back."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import trio

from holdfast.actors.session import acp, calls, rules
from holdfast.actors.session.rpc import Connection, RequestId
from holdfast.actors.session.transcript import Transcript
from holdfast.protocol.config import Agent
from holdfast.protocol.config_values import Rules
from holdfast.protocol.messages.approvals import AskPermission, Ruling, WithdrawPermission
from holdfast.protocol.messages.session import Assignment
from holdfast.protocol.states import ApprovalState

OPEN = 100


@dataclass
class _Open:
    request_id: RequestId
    request: acp.PermissionRequest


class Permissions:
    """Each request is answered exactly once, and allowed only after the ledger has recorded it."""

    def __init__(
        self,
        agent: Agent,
        job: Assignment,
        connection: Connection,
        seen: Transcript,
        attachments: Path,
        is_guests: bool = False,
    ) -> None:
        self.unsent: list[AskPermission | WithdrawPermission] = []
        self._agent = agent
        self._job = job
        self._is_guests = is_guests
        self._attachments = attachments
        self._connection = connection
        self._seen = seen
        self._numbers = itertools.count(1)
        self._open: dict[int, _Open] = {}
        self._closed = False
        self._waited_s = 0.0
        self._waiting_since = 0.0

    @property
    def awaiting(self) -> tuple[int, ...]:
        return tuple(self._open)

    @property
    def waited_s(self) -> float:
        """How long the turn has stood still for people's answers."""
        return self._waited_s + (trio.current_time() - self._waiting_since if self._open else 0)

    def ask(self, request_id: RequestId, request: acp.PermissionRequest) -> None:
        if self._closed or len(self._open) >= OPEN:
            self._connection.respond(request_id, acp.CANCELLED)
            return
        agent = self._agent
        tool = self._seen.use(request.tool_call)  # the request may hold no more than an id
        call = calls.read_call(tool)
        ruling = rules.judge(
            call,
            agent.cwd,
            agent.rules,
            agent.route(self._job.route).rules or Rules(),
            self._attachments,
        )
        if self._is_guests:
            ruling = Ruling.DENY
        elif self._job.inputs[0].job:
            ruling = rules.unattended(call, ruling)
        number = next(self._numbers)
        self.unsent.append(AskPermission(self._job.turn, number, calls.show(tool, call), ruling))
        if not self._open:
            self._waiting_since = trio.current_time()
        self._open[number] = _Open(request_id, request)

    def withdraw(self, request_id: object) -> None:
        for number in [n for n, asked in self._open.items() if asked.request_id == request_id]:
            self.settle({number: ApprovalState.CANCELLED})
            self.unsent.append(WithdrawPermission(self._job.turn, number))

    def settle(self, states: Mapping[int, ApprovalState]) -> None:
        for number in states.keys() & self._open.keys():
            self._waited_s, self._waiting_since = self.waited_s, trio.current_time()
            asked = self._open.pop(number)
            # Never `allow_always`: agents write that into settings which outlive the session.
            kinds = {ApprovalState.ALLOWED: "allow_once", ApprovalState.DENIED: "reject_once"}
            self._connection.respond(
                asked.request_id, asked.request.answer(kinds.get(states[number]))
            )
            if states[number] is ApprovalState.DENIED:
                self._seen.deny(asked.request.tool_call)

    def close(self) -> None:
        """Answer all as cancelled, now and from now on: an agent waits for ever otherwise."""
        self._closed = True
        self.settle(dict.fromkeys(self._open, ApprovalState.CANCELLED))

"""Words about an agent's requests for permission."""

from collections.abc import Sequence

from holdfast.actors.words.phrases import duration, excerpt, paragraphs, quote
from holdfast.protocol.messages.approvals import Ask, OpenApproval, Scope
from holdfast.protocol.records import Button, Message

_WANTS = {
    "execute": ("run a command", "commands"),
    "edit": ("change a file", "edits"),
    "delete": ("delete something", "deletions"),
    "move": ("move something", "moves"),
    "read": ("read something", "reads"),
    "search": ("search", "searches"),
    "fetch": ("fetch something", "fetches"),
    "switch_mode": ("change its mode", "changes of mode"),
}
_OTHER = ("use a tool", "tools of this kind")

NOTHING_ASKED = Message("The agent is not waiting for permission.")
SETTLED = Message("That request is no longer open, so nothing was changed.", quiet=True)
NOT_APPROVER = Message("That request is not yours to answer.")
OWN_REQUEST = Message("You asked for this turn, so somebody else must approve. You can /deny.")
VOTED = Message("Your vote is counted already.", quiet=True)
USAGE = Message("Write /approve, /approve turn or /approve session; or /deny.")


def request(
    approval: int,
    ask: Ask,
    timeout_s: float = 0,
    quorum: int | None = None,
    *,
    for_letter: bool = False,
) -> Message:
    wish, all_such = _WANTS.get(ask.kind, _OTHER)
    title = "" if ask.title in ask.detail else f"\n{ask.title}"
    deadline = f" With no answer in {duration(timeout_s)}, it is denied." if timeout_s else ""
    needs = f" It needs {quorum} of its approvers." if quorum and quorum > 1 else ""
    text = paragraphs(
        f"The agent{', working on a letter,' if for_letter else ''} asks to {wish}:{title}",
        ask.detail,
        f"/approve or /deny. /approve turn and /approve session allow all {all_such} for that "
        f"long.{needs}{deadline}",
    )
    buttons = (
        Button("Allow", f"/approve {approval}"),
        Button("Deny", f"/deny {approval}"),
        Button("Allow for turn", f"/approve {approval} turn"),
        Button("Allow for session", f"/approve {approval} session"),
    )
    return Message(text, buttons)


def beyond_the_chat(request: Message, approval: int) -> Message:
    remark = (
        "Too few of the people here may approve this. The operator can, with "
        f'`holdfast send "/approve {approval}"`.'
    )
    return Message(paragraphs(request.text, remark), (Button("Deny", f"/deny {approval}"),))


def answered(ask: Ask, allow: Scope | None) -> Message:
    if allow in (None, Scope.ONCE):
        return Message(f"{'Allowed' if allow else 'Denied'}: {excerpt(ask.title)}", quiet=True)
    return Message(f"Allowed: all {_WANTS.get(ask.kind, _OTHER)[1]}, for this {allow}.", quiet=True)


def counted(in_favour: int, quorum: int) -> Message:
    return Message(
        f"Counted. It has {in_favour} of the {quorum} approvals that it needs.", quiet=True
    )


def which(verb: str, approvals: Sequence[OpenApproval]) -> Message:
    lines = "\n".join(f"/{verb} {asked.id} for {quote(asked.ask.title)}" for asked in approvals)
    return Message(f"Say which request you mean:\n{lines}")


def expired(title: str) -> Message:
    return Message(f"Nobody answered in time, so this was denied: {excerpt(title)}")

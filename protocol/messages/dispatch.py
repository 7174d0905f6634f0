"""What the dispatcher sees of the ledger, and the changes that it can ask for."""

from holdfast.protocol.frames import Request
from holdfast.protocol.records import Action, Hold, Input, Message, Record, Route
from holdfast.protocol.states import LeaseState, ReceiptState, TurnState


class Waiting(Record, frozen=True):
    """A queued input."""

    receipt: int
    route: Route
    sender: str
    excerpt: str
    decision: int | None = None  # the hold whose resolution queued it


class OpenTurn(Record, frozen=True):
    id: int
    state: TurnState
    route: Route
    since_ms: int


class Lease(Record, frozen=True):
    id: int
    conversation: int
    state: LeaseState
    idle_since_ms: int | None  # None while it starts or has a turn
    resumable: bool  # the agent can bring its session back in a new process


class Park(Record, frozen=True):
    """Why a conversation's queue stands still although nobody asked it to."""

    cause: str
    retry_ms: int | None  # None where trying again would use up an input


class Conversation(Record, frozen=True):
    id: int
    generation: int
    queue: tuple[Waiting, ...] = ()  # the head of it
    turn: OpenTurn | None = None
    lease: Lease | None = None
    park: Park | None = None
    held: bool = False  # an interrupted turn waits for a decision
    unchecked: bool = False  # and the agent's history has yet to be searched for it


class Arrival(Record, frozen=True):
    """An input that has yet to be decided, with all that the decision needs."""

    receipt: int
    input: Input
    conversation: Conversation | None = None
    holds: tuple[Hold, ...] = ()


class Agenda(Record, frozen=True):
    now_ms: int
    draining: bool
    arrivals: tuple[Arrival, ...]  # at most one for each conversation, oldest first
    conversations: tuple[Conversation, ...]  # those with work or a lease


class Resolve(Request[Hold], frozen=True):
    """Carry out a person's decision on a hold."""

    hold: int
    action: Action
    by: str


class Unpark(Request[None], frozen=True):
    conversation: int
    retell: bool = False  # a person asked, so the next failure is told even if the last one was


class Prepare(Request[None], frozen=True):
    """Bind queued inputs to a new turn, and lease a session actor if there is none."""

    conversation: int
    generation: int
    receipts: tuple[int, ...]


class Grant(Request[int], frozen=True):
    """Lease a session actor to a conversation that has none."""

    conversation: int


class Retire(Request[None], frozen=True):
    """End an idle session actor and its agent."""

    lease: int


class TellCrowded(Request[None], frozen=True):
    """Tell a conversation, once for each input, that it waits for an agent process."""

    conversation: int


Effect = Resolve | Unpark


class Decide(Request[None], frozen=True):
    """Settle an arrival together with its effects and replies, or not at all."""

    receipt: int
    verdict: ReceiptState
    reason: str | None = None
    replies: tuple[Message, ...] = ()
    effects: tuple[Effect, ...] = ()
    forget_text: bool = False


Change = Decide | Prepare | Grant | Retire | TellCrowded | Unpark


class Survey(Request[Agenda], frozen=True):
    """Make each change that still applies, then return the agenda as it stands."""

    changes: tuple[Change, ...] = ()

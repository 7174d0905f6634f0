"""A line to a ledger that is slow to answer."""

import msgspec
import trio
import zmq

from holdfast.protocol import frames, link
from holdfast.protocol.messages.control import AgentStatus
from holdfast.protocol.messages.host import MarkDelivered
from holdfast.protocol.paths import HostPaths
from holdfast.protocol.transport import Endpoint


async def test_only_one_copy_of_a_large_request_is_ever_under_way(tmp_path, monkeypatch):
    monkeypatch.setattr(link, "REPEAT_S", 0.01)
    paths = HostPaths(tmp_path).agent("main")
    paths.create()

    async def next_call():
        peer, frame = await desk.receive()
        call = frames.decode_call(frame)
        return peer, call.id, msgspec.msgpack.decode(call.request)["type"]

    with Endpoint(zmq.ROUTER) as desk, trio.fail_after(20):
        desk.socket.bind(paths.requests.endpoint)
        async with (
            link.open_ledger(paths, frames.Sender("run", "mail", 1)) as ledger,
            trio.open_nursery() as nursery,
        ):
            nursery.start_soon(ledger.ask, MarkDelivered(list(range(50_000))))
            (peer, first, kind), *later = [await next_call() for _ in range(5)]
            assert [kind, *(each[2] for each in later)] == ["MarkDelivered", *["Summarize"] * 4]

            desk.send(peer, frames.encode_reply(later[0][1], AgentStatus("main")))
            while await next_call() != (peer, first, kind):
                pass
            desk.send(peer, frames.encode_reply(first, None))


async def test_a_note_is_heard_once_and_only_from_a_lone_ring():
    bell = link.Bell()

    async def heard(*notes):
        for note in notes:
            bell.ring(note)
        return await bell.wait(0)

    assert [await heard(b"7"), await heard()] == [b"7", b""]
    assert [await heard(b"8", b""), await heard(b"", b"9"), await heard(b"1", b"2")] == [b""] * 3

"""What an update becomes."""

import pytest

from holdfast.actors.telegram.inbound import query_id_of, to_input
from holdfast.protocol.limits import INPUT_BYTES
from holdfast.protocol.records import Input, InputKind

PERSON = {"id": 1001, "is_bot": False, "language_code": "de"}
MESSAGE = {"message_id": 5, "date": 17, "chat": {"id": 1001, "type": "private"}, "from": PERSON}
GROUP = {"id": -77, "type": "supergroup"}


def read(**update):
    return to_input({"update_id": 9} | update, bot_id="42")


def test_a_text_is_keyed_by_bot_chat_and_message():
    assert read(message=MESSAGE | {"text": "hallo"}) == Input(
        "telegram:42", "1001:5", "telegram:1001", "1001", "hallo", sent_ms=17_000, language="de"
    )


def test_a_group_message_is_shared_and_keeps_its_own_sender():
    got = read(message=MESSAGE | {"text": "hi", "chat": GROUP})
    assert (got.route, got.sender, got.shared) == ("telegram:-77", "1001", True)


@pytest.mark.parametrize(
    "fields", [{"from": PERSON | {"is_bot": True}}, {"sender_chat": GROUP}, {"from": None}]
)
def test_bots_and_anonymous_senders_are_nobody(fields):
    assert read(message=MESSAGE | {"text": "hi"} | fields).sender == ""


@pytest.mark.parametrize(
    ("fields", "name"),
    [
        ({"photo": [], "caption": "look"}, "photo"),
        ({"document": {}, "animation": {}}, "animation"),
        ({"video_note": {}}, "video note"),
        ({"hologram": {}}, "message"),
    ],
)
def test_a_message_without_text_names_its_kind(fields, name):
    got = read(message=MESSAGE | fields)
    assert (got.kind, got.text, got.source_id) == (InputKind.UNSUPPORTED, name, "1001:5")


def test_a_tap_is_the_tappers_and_not_the_messages():
    query = {"id": "88", "from": {"id": 2002}, "message": MESSAGE, "data": "/retry 3"}
    got = read(callback_query=query)
    assert got == Input("telegram:42", "tap:88", "telegram:1001", "2002", "/retry 3", InputKind.TAP)
    assert query_id_of(got) == "88"


def test_an_edit_is_neither_run_nor_mistaken_for_its_original():
    got = read(edited_message=MESSAGE | {"text": "again"})
    assert (got.kind, got.text) == (InputKind.EDIT, "again")
    assert got.edits == read(message=MESSAGE).source_id
    assert got.source_id == f"{got.edits}:edit:9"


@pytest.mark.parametrize("fields", [{"text": 3}, {"date": 2**70}, {"text": "x" * INPUT_BYTES * 2}])
def test_a_malformed_message_keeps_its_chat_and_sender(fields):
    got = read(message=MESSAGE | fields)
    assert (got.kind, got.text) == (InputKind.UNSUPPORTED, "unreadable message")
    assert (got.route, got.sender) == ("telegram:1001", "1001")


@pytest.mark.parametrize("update", [{}, {"message": []}, {"callback_query": {"from": 1}}])
def test_nonsense_leaves_a_trace_and_has_no_authority(update):
    got = read(**update)
    assert (got.kind, got.sender, got.source_id) == (InputKind.UNSUPPORTED, "", "update:9")

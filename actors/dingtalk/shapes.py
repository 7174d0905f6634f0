"""What DingTalk pushes, as far as holdfast reads it."""

from typing import Annotated

from msgspec import Meta, field

from holdfast.actors.dingtalk.api import Shape

Milliseconds = Annotated[int, Meta(ge=0, lt=2**53)]


class Headers(Shape, frozen=True):
    topic: str = ""
    message_id: str = ""


class Frame(Shape, frozen=True):
    type: str
    headers: Headers
    data: str = ""


class Node(Shape, frozen=True):
    """A piece of rich text. A quoted message names its fields differently."""

    type: str | None = None
    text: str | None = None
    content: str | None = None
    download_code: str | None = None
    at_name: str | None = None
    at_user_id: str | None = None


class Content(Shape, frozen=True):
    text: str | None = None
    rich_text: tuple[Node, ...] | None = None
    download_code: str | None = None
    recognition: str | None = None
    file_name: str | None = None
    title: str | None = None
    link: str | None = field(name="biz_custom_action_url", default=None)  # of a shared document
    replied_msg: object = None


class Replied(Shape, frozen=True):
    msg_type: str = "text"
    sender_id: str | None = None
    sender_nick: str | None = None
    content: Content | str | None = None


class Text(Shape, frozen=True):
    content: str = ""
    replied_msg: object = None  # read by itself, so that a new form of it spoils nothing


class Mention(Shape, frozen=True):
    dingtalk_id: str | None = None


class Origin(Shape, frozen=True):
    """The part of a message that says where it is from."""

    msg_id: str | None = None
    conversation_id: str | None = None
    conversation_type: str | int | None = None
    sender_id: str | None = None
    sender_staff_id: str | None = None
    sender_nick: str | None = None
    sender_corp_id: str | None = None
    chatbot_corp_id: str | None = None
    chatbot_user_id: str | None = None
    is_in_at_list: bool | None = None
    at_users: tuple[Mention, ...] | None = None
    create_at: Milliseconds | None = None
    session_webhook: str | None = None
    session_webhook_expired_time: Milliseconds | None = None


class Body(Shape, frozen=True):
    kind: str = field(name="msgtype", default="message")
    text: Text | None = None
    content: Content | str | None = None  # some clients write it as JSON in a string
    error_code: int | str | None = None


class Tap(Shape, frozen=True):
    out_track_id: str
    user_id: str
    content: str


class Pressed(Shape, frozen=True):
    params: dict[str, object] = {}


class TapContent(Shape, frozen=True):
    card_private_data: Pressed

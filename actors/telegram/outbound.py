"""From a delivery to a Bot API call, and from its answer to a send outcome."""

from msgspec import Struct

from holdfast.actors.channel.pacing import Rate
from holdfast.actors.channel.splitting import split_message
from holdfast.actors.telegram.api import Api, Failure, Method
from holdfast.protocol.messages.channel import SendOutcome, Sent
from holdfast.protocol.records import Button, Delivery, Message, address_of

TEXT_UNITS = 4096
CALLBACK_BYTES = 64
BUTTONS_PER_ROW = 3
CHAT_RATE = Rate(per_s=1, burst=3)
BOT_RATE = Rate(per_s=30, burst=30)


class _Key(Struct, frozen=True):
    text: str
    callback_data: str


class _Keyboard(Struct, frozen=True):
    inline_keyboard: list[list[_Key]]


class _LinkPreview(Struct, frozen=True):
    is_disabled: bool


class SendMessage(Method, frozen=True):
    chat_id: int | str
    text: str
    link_preview_options: _LinkPreview
    disable_notification: bool = False
    reply_markup: _Keyboard | None = None


class _Posted(Struct, frozen=True):
    message_id: int


class Outbound:
    """Telegram as the delivery loop's `Platform`."""

    def __init__(self, api: Api) -> None:
        self._api = api

    def split(self, message: Message) -> list[Message]:
        return split_message(message, TEXT_UNITS)

    async def send(self, delivery: Delivery) -> SendOutcome:
        address, message = address_of(delivery.route), delivery.message
        method = SendMessage(
            chat_id=int(address) if address.removeprefix("-").isdecimal() else address,
            text=message.text,
            # To make a preview, Telegram would fetch any address that an agent was led to write.
            link_preview_options=_LinkPreview(is_disabled=True),
            disable_notification=message.quiet,
            reply_markup=_keyboard(message.buttons),
        )
        try:
            posted = await self._api.call(method, _Posted)
        except Failure as failure:
            return failure.outcome
        return Sent(str(posted.message_id))


def _keyboard(buttons: tuple[Button, ...]) -> _Keyboard | None:
    # One oversized command would get the whole message rejected, and it can still be typed.
    keys = [
        _Key(button.label, button.command)
        for button in buttons
        if len(button.command.encode()) <= CALLBACK_BYTES
    ]
    rows = [keys[at : at + BUTTONS_PER_ROW] for at in range(0, len(keys), BUTTONS_PER_ROW)]
    return _Keyboard(rows) if rows else None

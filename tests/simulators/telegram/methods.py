"""The Bot API's methods. A new one is a function here and a line in `METHODS`."""

import threading
import time

from tests.simulators.telegram import rules
from tests.simulators.telegram.chats import BOT, Chat, without
from tests.simulators.telegram.updates import Updates

MAX_CALLBACK_ANSWER_UNITS = 200
ACTIONS = (
    "choose_sticker",
    "find_location",
    "record_video",
    "record_video_note",
    "record_voice",
    "typing",
    "upload_document",
    "upload_photo",
    "upload_video",
    "upload_video_note",
    "upload_voice",
)
NOT_MODIFIED = (
    "message is not modified: specified new message content and reply markup are exactly "
    "the same as a current content and reply markup of the message"
)


class Account:
    """All that Telegram knows of one bot. `changed` guards it and announces every change."""

    def __init__(self, first_update_id, flood_burst):
        self.changed = threading.Condition()
        self.updates = Updates(self.changed, first_update_id)
        self.flood_burst = flood_burst
        self.chats = {}
        self.open_queries = set()

    def open_chat(self, chat_id):
        if chat_id not in self.chats:
            self.chats[chat_id] = Chat(chat_id)
        return self.chats[chat_id]

    def writable_chat(self, params):
        if params.get("chat_id") in (None, ""):
            raise rules.bad_request("chat_id is empty")
        chat = self.chats.get(rules.integer(params, "chat_id"))
        if chat is None:
            raise rules.bad_request("chat not found")
        if chat.blocked:
            raise rules.Refusal(403, "Forbidden: bot was blocked by the user")
        return chat

    def pace(self, chat):
        if self.flood_burst:
            chat.spend(self.flood_burst)


def get_me(account, params):
    return BOT | {
        "can_join_groups": True,
        "can_read_all_group_messages": True,
        "supports_inline_queries": False,
    }


def get_updates(account, params):
    return account.updates.get(params)


def get_webhook_info(account, params):
    return {
        "url": account.updates.webhook_url,
        "has_custom_certificate": False,
        "pending_update_count": len(account.updates.queue),
    }


def delete_webhook(account, params):
    account.updates.webhook_url = ""
    if rules.flag(params, "drop_pending_updates"):
        account.updates.queue = []
    return True


def send_message(account, params):
    chat = account.writable_chat(params)
    fields = rules.content(params) | rules.keyboard(params)
    reply_to = _reply_target(chat, params)
    account.pace(chat)
    message = chat.post(BOT, fields, reply_to)
    return chat.show(message, silent=rules.flag(params, "disable_notification"))


def _reply_target(chat, params):
    reply = rules.nested(params, "reply_parameters", dict)
    if reply is None:
        if not params.get("reply_to_message_id"):
            return None
        reply = params | {"message_id": params["reply_to_message_id"]}
    message_id = rules.integer(reply, "message_id")
    if message_id in chat.messages:
        return message_id
    if rules.flag(reply, "allow_sending_without_reply"):
        return None
    raise rules.bad_request("message to be replied not found")


def edit_message_text(account, params):
    fields = rules.content(params) | rules.keyboard(params)
    return _edit(account, params, fields, replaces=("text", "entities", "reply_markup"))


def edit_message_reply_markup(account, params):
    return _edit(account, params, rules.keyboard(params), replaces=("reply_markup",))


def _edit(account, params, fields, replaces):
    chat = account.writable_chat(params)
    message = chat.messages.get(rules.integer(params, "message_id"))
    if message is None:
        raise rules.bad_request("message to edit not found")
    if message["message_id"] not in chat.sent:
        raise rules.bad_request("message can't be edited")
    edited = without(message, *replaces) | fields
    if edited == message:
        raise rules.bad_request(NOT_MODIFIED)
    account.pace(chat)
    return chat.show(chat.keep(edited | {"edit_date": int(time.time())}))


def answer_callback_query(account, params):
    query_id = str(params.get("callback_query_id"))
    if query_id not in account.open_queries:
        raise rules.bad_request(
            "query is too old and response timeout expired or query ID is invalid"
        )
    if rules.units(rules.utf8(str(params.get("text", ""))).decode()) > MAX_CALLBACK_ANSWER_UNITS:
        raise rules.bad_request("MESSAGE_TOO_LONG")
    account.open_queries.remove(query_id)
    return True


def send_chat_action(account, params):
    account.writable_chat(params)
    if params.get("action") not in ACTIONS:
        raise rules.bad_request("wrong parameter action in request")
    return True


METHODS = {
    "answerCallbackQuery": answer_callback_query,
    "deleteWebhook": delete_webhook,
    "editMessageReplyMarkup": edit_message_reply_markup,
    "editMessageText": edit_message_text,
    "getMe": get_me,
    "getUpdates": get_updates,
    "getWebhookInfo": get_webhook_info,
    "sendChatAction": send_chat_action,
    "sendMessage": send_message,
}


def canonical(name):
    """Telegram ignores the case of a method's name."""
    return next((known for known in METHODS if known.lower() == name.lower()), name)

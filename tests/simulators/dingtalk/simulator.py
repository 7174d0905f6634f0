"""The test's side of DingTalk: its Stream frames, and what people do."""

import json
import secrets

from tests.simulators.dingtalk.methods import Methods
from tests.simulators.pushing.simulator import fields

MESSAGES = "/v1.0/im/bot/messages/get"
TAPS = "/v1.0/card/instances/callback"
WEBHOOK_S = 90 * 60


class DingTalk(Methods):
    """A person's chat has their staff id, and a group its conversation id."""

    name = "dingtalk"
    robot_id = "$:LWCP_v1:$robot=="
    owner, stranger, group = "manager1001", "4040", "cidTeam/loop+back0Aw=="

    def __init__(self):
        super().__init__()
        self.staff |= {self.owner, self.stranger}
        self.groups.add(self.group)
        self.answers = {}  # every acknowledgement, by its frame's id

    @property
    def table(self):
        """The configuration that reaches this simulator."""
        return {"client_id": self.client_id, "client_secret": self.secret, "api_url": self.url}

    # What people do

    def say(self, user, text, **options):
        return self.post(user, "text", text={"content": text}, **options)

    def document(self, user, name, data, **options):
        content = {"downloadCode": self.store(data), "fileName": name}
        return self.post(user, "file", content=content, **options)

    def store(self, data):
        self.files[code := self._new_id("code")] = data
        return code

    def post(self, user, kind, *, group=None, **more):
        """Push a message with any fields. One that is None is left out."""
        chat, now_ms = group or user, int(self.now() * 1000)
        self._sessions[session := secrets.token_hex(16)] = (chat, self.now() + WEBHOOK_S)
        message = {
            "msgId": self._new_id("msg"),
            "msgtype": kind,
            "createAt": now_ms,
            "conversationId": group or f"cid{user}==",
            "conversationType": "2" if group else "1",
            "senderId": f"$:LWCP_v1:${user}/==",
            "senderStaffId": user,
            "senderNick": f"Nick {user}",
            "senderCorpId": "dingcorp",
            "chatbotCorpId": "dingcorp",
            "chatbotUserId": self.robot_id,
            "robotCode": self.client_id,
            "isAdmin": False,
            "sessionWebhook": f"{self.url}/robot/sendBySession?session={session}",
            "sessionWebhookExpiredTime": now_ms + WEBHOOK_S * 1000,
        }
        if group:
            mention = {"isInAtList": True, "atUsers": [{"dingtalkId": self.robot_id}]}
            message |= {"conversationTitle": "Team", **mention}
        return self.push(MESSAGES, {k: v for k, v in (message | more).items() if v is not None})

    def tap(self, user, sent, label):
        pressed = {"actionIds": ["1"], "params": {"command": sent.buttons[label]}}
        tap = {"type": "actionCallback", "outTrackId": sent.raw["outTrackId"], "userId": user}
        content = json.dumps({"cardPrivateData": pressed})
        return self.push(TAPS, tap | {"corpId": "dingcorp", "content": content})

    # What DingTalk does

    def ping(self, opaque):
        """Returns the data of the answer."""
        self.send_frame(self._frame("SYSTEM", "ping", opaque, {"opaque": opaque}))
        return json.loads(self.wait_until(lambda: self.answers.get(opaque))["data"])

    def disconnect(self):
        """The routine request to connect anew. The old socket stays open, with no new pushes."""
        with self._changed:
            self.send_frame(self._frame("SYSTEM", "disconnect", None, {"reason": "expired"}))
            self.sockets[-1].is_leaving = True

    def _admit(self, call, socket):
        expires, socket.topics = self._tickets.get(call.query.get("ticket"), (0, ()))
        if call.path != "/connect" or self.now() > expires:
            return 401, None
        self._tickets[call.query["ticket"]] = (0, ())  # it works once
        return None

    def _frames_of(self, push):
        return [self._frame("CALLBACK", push.topic, push.frame_id, push.payload)]

    def _frame(self, kind, topic, frame_id, data):
        headers = {"topic": topic, "contentType": "application/json", "time": "1700000000000"}
        headers |= {"messageId": frame_id} if frame_id else {}
        frame = {"specVersion": "1.0", "type": kind, "headers": headers, "data": json.dumps(data)}
        return json.dumps(frame)

    def _take(self, socket, data):
        assert isinstance(data, str), "a frame is text"
        fields(ack := json.loads(data), {"code": int, "headers": dict, "message": str, "data": str})
        assert ack["headers"]["contentType"] == "application/json"
        assert isinstance(json.loads(ack["data"]), dict)
        self.answers[frame_id := ack["headers"].get("messageId")] = ack
        if ack["code"] == 200 and frame_id:
            self._acknowledged(socket, frame_id, ack)

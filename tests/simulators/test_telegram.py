"""The Telegram simulator and the proxy enforce the rules that other tests rely on."""

import http.client
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import httpx
import pytest

from tests.simulators.proxy import Proxy
from tests.simulators.telegram import Telegram

ANN = 11


def client(telegram, **options):
    base_url = f"{telegram.url}/bot{telegram.token}/"
    return httpx.Client(base_url=base_url, trust_env=False, verify=False, **options)


@pytest.fixture
def telegram():
    threads = set(threading.enumerate())
    with Telegram() as telegram:
        telegram.open_chat(ANN)
        yield telegram
    assert set(threading.enumerate()) <= threads


@pytest.fixture
def bot(telegram):
    with client(telegram) as bot:
        yield bot


def send(bot, text="hello", **params):
    return bot.post("sendMessage", json={"chat_id": ANN, "text": text} | params)


def poll(bot, **params):
    return bot.post("getUpdates", json=params).json()["result"]


def button(data):
    return {"inline_keyboard": [[{"text": "Go", "callback_data": data}]]}


def test_tokens_methods_and_bodies_are_checked(telegram, bot):
    assert bot.post("getMe").json()["result"]["is_bot"]
    assert bot.post(f"{telegram.url}/bot1:wrong/getMe").status_code == 401
    assert bot.post("sendPigeon").status_code == 404
    bot.post("sendMessage", data={"chat_id": ANN, "text": " é\n", "disable_notification": "true"})
    assert telegram.wait_for(ANN, lambda sent: sent.text == "é").silent


def test_only_an_offset_in_range_confirms(telegram, bot):
    for text in "abc":
        telegram.say(ANN, text)
    first, second, third = poll(bot)
    assert poll(bot) == [first]  # A rapid repeat is cut to one.
    assert poll(bot, offset=third["update_id"] + 100) == [first, second, third]
    assert poll(bot, offset=second["update_id"], limit=1) == [second]
    assert poll(bot, offset=-1) == telegram.unconfirmed == [third]
    telegram.redeliver(first["message"])
    assert poll(bot, offset=third["update_id"] + 1) == [first]


def test_allowed_updates_stick(telegram, bot):
    message = telegram.say(ANN, "a")
    poll(bot, allowed_updates=["message"])
    poll(bot, allowed_updates="malformed")
    telegram.edit(message, "b")
    assert len(telegram.unconfirmed) == 1


def test_the_older_poll_gets_the_conflict_and_the_newer_the_message(telegram, bot):
    with ThreadPoolExecutor() as pool:
        older = pool.submit(bot.post, "getUpdates", json={"timeout": 30})
        telegram.wait_until(lambda: telegram.polling)
        newer = pool.submit(poll, bot, timeout=30)
        assert older.result().status_code == 409
        message = telegram.say(ANN, "a")
        assert newer.result()[0]["message"] == message


def test_a_webhook_forbids_polling(telegram, bot):
    telegram.set_webhook()
    assert "webhook is active" in bot.post("getUpdates").json()["description"]


def test_a_dead_poller_swallows_nothing(telegram, bot):
    with socket.create_connection(("127.0.0.1", urlsplit(telegram.url).port)) as doomed:
        doomed.sendall(f"GET /bot{telegram.token}/getUpdates?timeout=30 HTTP/1.1\r\n\r\n".encode())
        telegram.wait_until(lambda: telegram.polling)
    message = telegram.say(ANN, "a")
    telegram.wait_until(lambda: not telegram.polling)
    assert poll(bot)[0]["message"] == message


@pytest.mark.parametrize(
    ("params", "description"),
    [
        ({"chat_id": 12}, "chat not found"),
        ({"text": " \n"}, "text must be non-empty"),
        ({"text": "😀" * 2048 + "a"}, "message is too long"),
        ({"reply_parameters": {"message_id": 9}}, "message to be replied not found"),
        ({"reply_markup": button("é" * 33)}, "BUTTON_DATA_INVALID"),
        ({"text": "😀", "entities": [{"type": "bold", "offset": 0, "length": 1}]}, "entities"),
    ],
)
def test_a_bad_message_is_refused(telegram, bot, params, description):
    assert description in send(bot, **params).json()["description"]
    assert telegram.sent(ANN) == []


def test_a_blocked_bot_is_forbidden(telegram, bot):
    assert send(bot, "😀" * 2048).status_code == 200
    telegram.block(ANN)
    assert send(bot).status_code == 403


def test_a_tap_is_answered_once_and_an_edit_must_change_something(telegram, bot):
    send(bot, reply_markup=button("go"))
    sent = telegram.wait_for(ANN, "hello")
    answer = {"callback_query_id": telegram.tap(ANN, sent, "Go")["id"]}
    edit = {"chat_id": ANN, "message_id": sent.message_id}
    for status in (200, 400):
        assert bot.post("answerCallbackQuery", json=answer).status_code == status
        assert bot.post("editMessageReplyMarkup", json=edit).status_code == status
    assert telegram.sent(ANN)[0].buttons == {}


def test_a_flood_is_told_when_to_retry():
    with Telegram(flood_burst=2) as telegram, client(telegram) as bot:
        telegram.open_chat(ANN)
        assert [send(bot).status_code for _ in range(2)] == [200, 200]
        assert send(bot).json()["parameters"] == {"retry_after": 1}


def test_a_fault_strikes_only_the_calls_that_it_names(telegram, bot):
    telegram.fail("sendMessage", 502, times=1, when=lambda params: params["text"] == "b")
    assert [send(bot, text).text[0] for text in "abb"] == ["{", "<", "{"]


@pytest.mark.parametrize("accept", [True, False])
def test_a_dropped_call_counts_only_if_it_was_accepted(telegram, bot, accept):
    with telegram.drop("sendMessage", accept=accept), pytest.raises(httpx.RemoteProtocolError):
        send(bot)
    assert len(telegram.sent(ANN)) == accept


def test_a_hanging_call_is_answered_on_release(telegram, bot):
    with ThreadPoolExecutor() as pool:
        with telegram.hang("sendMessage", accept=True) as fault:
            answer = pool.submit(send, bot)
            fault.wait()
            assert (telegram.texts(ANN), telegram.calls[0].status) == (["hello"], None)
        assert answer.result().status_code == 200


def test_an_outage_cuts_polls_and_refuses_connections(telegram, bot):
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(poll, bot, timeout=30)
        telegram.wait_until(lambda: telegram.polling)
        telegram.go_down()
        assert isinstance(waiting.exception(), httpx.TransportError)
    with pytest.raises(httpx.ConnectError):
        send(bot)
    telegram.come_up()
    assert send(bot).status_code == 200


def test_a_failed_wait_shows_what_the_chat_got(telegram, bot):
    send(bot)
    with pytest.raises(AssertionError, match="hello"):
        telegram.wait_for(ANN, "goodbye", timeout_s=0)


def test_the_proxy_forwards_and_refuses(telegram):
    with Proxy() as proxy, client(telegram, proxy=proxy.url) as bot:
        assert [send(bot).status_code for _ in range(2)] == [200, 200]
        proxy.refuse(407)
        assert bot.post("getMe").status_code == send(bot).status_code == 407
    assert (len(proxy.passed), len(proxy.refused), len(telegram.calls)) == (2, 2, 2)


def test_the_proxy_tunnels(telegram):
    with Proxy() as proxy:
        tunnel = http.client.HTTPConnection(urlsplit(proxy.url).netloc)
        tunnel.set_tunnel(urlsplit(telegram.url).netloc)
        tunnel.request("GET", f"/bot{telegram.token}/getMe")
        with tunnel.getresponse() as response:
            assert response.status == 200
    tunnel.close()
    assert [request.method for request in proxy.passed] == ["CONNECT"]

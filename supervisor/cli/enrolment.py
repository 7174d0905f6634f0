"""The changes that `holdfast keys` makes to an agent's keys, trust file and known peers."""

import json
import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import msgspec

from holdfast.actors.storage import writing
from holdfast.protocol.config import Mail
from holdfast.protocol.lock import take_lock
from holdfast.protocol.mail import keyring
from holdfast.protocol.mail.cards import Card
from holdfast.protocol.mail.keys import new_private_pem, read_private_key
from holdfast.protocol.mail.peers import LIFETIME_MS, Contact, Contacts, read_contacts
from holdfast.protocol.mail.protected import read_settings
from holdfast.protocol.mail.rules import MailError
from holdfast.protocol.mail.trust import (
    TABLES,
    TRUST_BYTES,
    UNAVAILABLE,
    Identity,
    Mode,
    parse_trust,
    table_of,
)

LETTERS, SIGNED = "letters", "signed"
CLOCK_SKEW_MS = 30_000
LOCK_PATIENCE_S = 10


def make_missing(mail: Mail) -> dict[Path, bool]:
    """Each key and the trust file, and whether it is new. Raises `MailError`, as all these do."""
    keys = (keyring.status_key_path, keyring.stop_key_path, keyring.letter_key_path)
    empty = {
        "version": 1,
        "status": "approved",
        "maxLifetimeMs": LIFETIME_MS,
        "clockSkewMs": CLOCK_SKEW_MS,
    }
    made = {}
    with _alone(mail):
        for path in (key(mail) for key in keys):
            made[path] = not os.path.lexists(path)
            if made[path]:
                _save(path, new_private_pem())
            read_private_key(path)
        path = keyring.trust_path(mail)
        made[path] = not os.path.lexists(path)
        if made[path]:
            _save_json(path, empty | {table: {} for table in TABLES})
    return made


def record_identity(mail: Mail, me: Identity) -> None:
    """Statuses are addressed to the identity on the card, and are read with no host running."""
    with _alone(mail):
        if (contacts := read_contacts(mail)).me != me:
            _save_json(keyring.peers_path(mail), Contacts(me, contacts.peers))


def add_peer(
    mail: Mail,
    agent: str,
    card: Card,
    host: str | None,
    accept: Collection[str],
    send: Collection[str],
) -> None:
    """It takes the place of an earlier card of that name, whose keys then count for nothing."""
    key_ids = (card.stop_key_id, card.letter_key_id)
    contact = Contact(
        card.dir,
        host,
        card.ledger_uuid,
        card.status_key_id,
        card.status_key,
        can_write=LETTERS in send,
        can_stop=tuple(mode for mode in Mode if mode in send),
        max_lifetime_ms=card.max_lifetime_ms,
        key_ids=key_ids,
    )
    with _alone(mail):
        contacts = read_contacts(mail)
        _check_distinct(card, agent, contacts)
        earlier = contacts.peers[card.name].key_ids if card.name in contacts.peers else ()
        trust = _trust_without(mail, agent, (*earlier, *key_ids))
        (out := keyring.mail_dir(mail) / "out").mkdir(0o755, exist_ok=True)
        # Known even if it may stop nothing, so that its sender gets a signed refusal.
        trust["controlKeys"][card.stop_key_id] = card.stop_key
        trust["controlPermissions"][card.stop_key_id] = {
            "principal": card.name,
            "recipients": [agent],
            "modes": [mode for mode in Mode if mode in accept],
        }
        trust["returnRoutes"][card.stop_key_id] = {
            "recipient": card.name,
            "ledger_uuid": card.ledger_uuid,
            "directory": str(out),
        }
        if SIGNED in accept:
            trust["keys"][card.letter_key_id] = card.letter_key
        _save_json(keyring.trust_path(mail), trust)
        peers = contacts.peers | {card.name: contact}
        _save_json(keyring.peers_path(mail), Contacts(contacts.me, peers))


def remove_peer(mail: Mail, agent: str, name: str) -> None:
    with _alone(mail):
        contacts = read_contacts(mail)
        peers = dict(contacts.peers)
        if (contact := peers.pop(name, None)) is None:
            known = ", ".join(sorted(peers)) or "none"
            raise MailError("peer_unknown", f"no card of {name!r} was added (known: {known})")
        _save_json(keyring.trust_path(mail), _trust_without(mail, agent, contact.key_ids))
        _save_json(keyring.peers_path(mail), Contacts(contacts.me, peers))


def _check_distinct(card: Card, agent: str, contacts: Contacts) -> None:
    if card.name == agent:
        raise MailError("name_taken", f"the card is of {agent}, which is this agent's own name")
    for name, peer in contacts.peers.items():
        shared = {card.stop_key_id, card.letter_key_id} & set(peer.key_ids)
        if name != card.name and (shared or peer.status_key_id == card.status_key_id):
            raise MailError("key_taken", f"the card has a key, or the status key id, of {name}")


def _trust_without(mail: Mail, agent: str, key_ids: Collection[str]) -> dict[str, Any]:
    """All else in the file stays as it was written."""
    path = keyring.trust_path(mail)
    fields = read_settings(path, UNAVAILABLE, TRUST_BYTES)
    for key_id, permission in parse_trust(fields).permissions.items():
        if key_id in key_ids and set(permission.recipients) - {agent}:
            raise MailError(
                "trust_shared",
                f"{path} lets this peer stop other agents too; give each its own trust_file",
            )
    return fields | {
        table: {key: entry for key, entry in table_of(fields, table).items() if key not in key_ids}
        for table in TABLES
    }


@contextmanager
def _alone(mail: Mail) -> Iterator[None]:
    keyring.mail_dir(mail).mkdir(0o755, parents=True, exist_ok=True)
    (folder := keyring.keys_dir(mail)).mkdir(0o700, exist_ok=True)
    if (lock := take_lock(folder / ".lock", LOCK_PATIENCE_S)) is None:
        raise MailError("busy", f"another `holdfast keys` is changing {folder}")
    with lock:
        yield


def _save_json(path: Path, value: object) -> None:
    _save(path, json.dumps(msgspec.to_builtins(value), indent=2) + "\n")


def _save(path: Path, text: str) -> None:
    """A new file is private from its first moment; an old one keeps its mode and its owner."""
    path.parent.mkdir(0o755, parents=True, exist_ok=True)
    umask = os.umask(0o077)
    try:
        with writing(path) as file:
            with suppress(FileNotFoundError, PermissionError):
                before = path.stat()
                os.fchmod(file.fileno(), before.st_mode & 0o777)
                os.fchown(file.fileno(), before.st_uid, before.st_gid)
            file.write(text.encode())
    finally:
        os.umask(umask)

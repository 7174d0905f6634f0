"""Reading a multipart form."""

import email
import email.policy
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Upload:
    name: str
    data: bytes = field(repr=False)


def parts_of(headers, body):
    head = f"Content-Type: {headers['Content-Type']}\r\n\r\n".encode()
    for part in email.message_from_bytes(head + body, policy=email.policy.HTTP).iter_parts():
        name, data = (
            part.get_param("name", header="content-disposition"),
            part.get_payload(decode=True),
        )
        yield name, Upload(part.get_filename(), data) if part.get_filename() else data.decode()

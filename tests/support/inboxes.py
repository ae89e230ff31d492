"""A mail server and a chat's webhook on loopback, which keep what they are sent."""

import email
import email.policy
import json

from aiosmtpd.controller import Controller

from tests.support.loopback import Loopback
from tests.support.tools import free_port


class MailServer:
    """It refuses the mailboxes in `unknown`."""

    def __init__(self, unknown=()):
        self.mails, self.envelopes, self.unknown = [], [], set(unknown)
        self._controller = Controller(
            self, "127.0.0.1", free_port(), server_hostname="test", ready_timeout=60
        )
        self.address = f"127.0.0.1:{self._controller.port}"

    def __enter__(self):
        self._controller.start()
        return self

    def __exit__(self, *_):
        self._controller.stop()

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address in self.unknown:
            return "550 No such mailbox"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        self.envelopes.append(envelope.rcpt_tos)
        self.mails.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        return "250 OK"


class Chat(Loopback):
    """It answers with `status`, and `posts` has the JSON of the requests that it took."""

    def __init__(self, status=200):
        super().__init__(self._answer)
        self.status, self.posts = status, []

    def _answer(self, request):
        if (status := self.status) == 200:
            self.posts.append(json.loads(request.content))
        return status, {"Location": "/elsewhere"}, b"ok"

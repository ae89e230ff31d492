"""Turns a repository's `notify` into recipients, and sends a notice to one of them through Apprise.

An address may hold a token, so no message here quotes one, nor anything that Apprise says about it.
"""

from __future__ import annotations

import copy
import logging
import os
import re
from dataclasses import dataclass
from typing import Any
from urllib.parse import parse_qsl, quote, urlencode, urlsplit

from sgate.bot.notices.text import body_of, title_of
from sgate.model.errors import InputError
from sgate.model.notice import MAIL_ADDRESS, Notice, NoticeAddress
from sgate.model.site import RepoSettings

_TIMEOUT_S = 20  # Apprise's 4 s would have a slow server's notice sent twice
_MAIL_SCHEMES = ("mailto", "mailtos")
# Leaves {"text": ...} of Apprise's JSON, which Mattermost and most other chats' webhooks take.
_ONLY_TEXT = {":message": "text", ":title": "", ":type": "", ":version": "", ":attachments": ""}
_REASON = re.compile(
    r"(?<=error=)[1-5]\d\d\b|(?<=\()[45]\d\d(?=, b)|Connection refused|timed out|Name or service not known"
    r"|certificate verify failed"
)
_EXAMPLES = "a webhook's https:// address, a mail address, or a URL of Apprise such as mailtos://..."


@dataclass(frozen=True, repr=False)
class Recipient:
    """One mailbox, channel or webhook."""

    repo: str
    service: Any  # Apprise's
    is_mail: bool = False
    takes_title: bool = True

    def send(self, notice: Notice) -> str | None:
        """Send the notice. Returns why that failed, or None."""
        from apprise import Apprise, NotifyFormat, NotifyType

        # Apprise escapes text for a service that takes Markdown or HTML. Many others render it as Markdown.
        as_code = not self.is_mail and self.service.resolve_format(NotifyFormat.TEXT) is NotifyFormat.TEXT
        title = title_of(self.repo, notice)
        body = body_of(notice, self.service.body_maxlen - len(title) - 2, as_code)
        with Apprise(self.service).notify(
            body if self.takes_title else f"{title}\n{body}",
            title if self.takes_title else "",
            NotifyType.SUCCESS if notice.is_good else NotifyType.FAILURE,
            body_format=NotifyFormat.TEXT,
            log_level=logging.DEBUG,
        ) as result:
            if result:
                return None
            reason = _REASON.search("\n".join(entry.message for entry in result.logs()))
        if not reason:
            return "it gave no answer, or refused"
        return f"it answered {reason[0]}" if reason[0].isdigit() else reason[0].lower()


def open_recipients(repo: RepoSettings) -> dict[str, Recipient]:
    """The repository's recipients by name. Raises one InputError for all addresses that cannot be used."""
    for library in ("apprise", "urllib3"):  # their warnings quote addresses
        logging.getLogger(library).propagate = False
    logging.getLogger("apprise").setLevel(logging.DEBUG)  # only there does it say why a connection failed
    recipients: dict[str, Recipient] = {}
    errors = []
    for address in repo.notify:
        try:
            recipients |= _recipients(repo.name, address)
        except InputError as error:
            what = f"The variable {address.env}" if address.env else f"The address {address.written}"
            errors.append(f"{what}, which {repo.name}'s `notify` names, {error}")
    if errors:
        raise InputError("\n".join(errors))
    return recipients


def _recipients(repo: str, address: NoticeAddress) -> dict[str, Recipient]:
    text = os.environ.get(address.env, "").strip() if address.env else address.written
    if not text:
        raise InputError(f"is not set. Set it to {_EXAMPLES}, or remove the entry.")
    if re.search(r"\s|,\w+://", text):
        raise InputError("has a space, or several addresses. Give each an entry, and write a space as %20.")
    try:
        url = _with_mail_defaults(text, address)
        service = _service(url)
        is_plain_webhook = service is None and bool(re.match("https?://[^/]", url))
        if is_plain_webhook:
            service = _service(_as_json_url(url))
    except ValueError:
        service = None
    if service is None:
        raise InputError(f"is no address that sgate can send to. It must be {_EXAMPLES}")
    if urlsplit(url).scheme in _MAIL_SCHEMES:
        return _mailboxes(repo, address, service)
    if len(service) > 1:  # one that fails would have the others get the notice again
        raise InputError("has several targets. Give each an entry of its own.")
    return {address.name: Recipient(repo, service, takes_title=not is_plain_webhook)}


def _mailboxes(repo: str, address: NoticeAddress, service: Any) -> dict[str, Recipient]:
    """A recipient for each of the service's mailboxes, so that each is retried by itself."""
    if service.invalid_targets or not service.smtp_host:
        raise InputError("lacks a valid server or recipient. Write mailto://HOST?to=ci@example.org.")
    mailboxes = {}
    for target in (*service.targets, *((False, mailbox) for mailbox in sorted(service.cc | service.bcc))):
        single = copy.copy(service)
        single.targets, single.cc, single.bcc = [target], set(), set()
        name = address.name if target[1] == address.name else f"{target[1]} through {address.name}"
        mailboxes[name] = Recipient(repo, single, is_mail=True)
    return mailboxes


def _service(url: str) -> Any:
    from apprise import Apprise, AppriseAsset

    # A redirect would turn the POST into a GET that succeeds.
    asset = AppriseAsset(app_id="sgate", app_desc="sgate", image_url_mask="", http_redirects=False)
    service = Apprise.instantiate(url, asset)
    if service is not None and "rto=" not in url:
        service.socket_read_timeout = _TIMEOUT_S
    return service


def _with_mail_defaults(text: str, address: NoticeAddress) -> str:
    """The address as a URL. One for mail gets a sender if it has none."""
    if mailbox := re.fullmatch(f"(?:mailto:)?({MAIL_ADDRESS})", text):
        text = f"mailto://{address.smtp}?to={quote(mailbox[1])}"
    parts = urlsplit(text := re.sub(r"^smtp(?=s?://)", "mailto", text))
    query = dict(parse_qsl(parts.query))
    if parts.scheme not in _MAIL_SCHEMES or parts.username or {"from", "user"} & set(query):
        return text
    if not (domain := re.search(r"@([\w.-]+)", query.get("to") or parts.path)):
        return text
    return f"{text}{'&' if parts.query else '?'}from={quote(address.sender or f'sgate@{domain[1]}')}"


def _as_json_url(url: str) -> str:
    """Apprise's URL for posting JSON to a webhook that it does not know."""
    parts = urlsplit(url)
    query = {f"-{key}": value for key, value in parse_qsl(parts.query, keep_blank_values=True)} | _ONLY_TEXT
    scheme = parts.scheme.replace("http", "json")
    return f"{scheme}://{parts.netloc}{parts.path}?{urlencode(query, safe=':', quote_via=quote)}"

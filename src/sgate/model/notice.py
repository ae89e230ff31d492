"""Notices: news of the default branch for chat and mail, and the addresses that get them."""

from __future__ import annotations

from dataclasses import dataclass, field

MAIL_ADDRESS = r"[\w.%+'=-]+@[\w.-]+"


@dataclass(frozen=True)
class NoticeAddress:
    """An address of a repository's `notify`: written in the site file, or held by a variable."""

    written: str = ""  # a mail address, or a URL without a token
    env: str | None = None
    smtp: str = "localhost"  # HOST[:PORT], for a plain mail address
    sender: str | None = None

    @property
    def name(self) -> str:
        """Names it in the log and the store. It never holds a token."""
        return f"${self.env}" if self.env else self.written


@dataclass(frozen=True)
class Notice:
    """One piece of news. `title` and `text` are plain text, and may hold anything from a log or a commit."""

    title: str  # one line, such as "main fails: test_copy". The repository's name is put before it
    text: str = ""  # the most important first: its end is cut to fit
    links: dict[str, str] = field(default_factory=dict)  # a few URLs of sgate or the forge, by our own label
    is_good: bool = False


@dataclass(frozen=True)
class NoticeDelivery:
    """A notice on its way to one recipient."""

    key: str
    recipient: str
    notice: Notice
    created: float
    tries: int = 0

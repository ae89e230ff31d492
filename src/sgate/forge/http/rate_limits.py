"""Tracks a forge's clock and rate limits from the headers of its responses."""

from __future__ import annotations

import math
import re
import threading
from collections import deque
from collections.abc import Mapping
from email.utils import parsedate_to_datetime

from sgate.protocol import steady
from sgate.protocol.backoff import back_off_s

_SECONDARY = re.compile("rate limit|abuse detection|too quickly", re.IGNORECASE)
_FIRST_PAUSE_S = 60  # GitHub asks for this much when it names no time, and for more each time
_LONGEST_PAUSE_S = 3700  # its windows last an hour
_RESERVE = 0.2
_HOUR_S = 3600
# The hosts that GitHub runs itself. Enterprise Server has no limits by default.
_GITHUBS_OWN = re.compile(r"https://api\.(github|[^/]+\.ghe)\.com$")
# GitHub allows 80 writes a minute and 500 an hour, and no header counts them. The rest is the reserve.
_SPARE_WRITES = {60: 50, _HOUR_S: 300}


class RateLimits:
    """What one login's rate limits allow: when to pause, and when to hold back what can wait."""

    def __init__(self, limits_writes: bool = False) -> None:
        """`limits_writes` is for a server that is known to limit writes.

        Any other is taken to do so for an hour after it has refused a request.
        """
        self.paused_until = 0.0  # by our clock
        self.forge_time = 0.0
        self._short_until = 0.0
        self._refusals = 0
        self._writes: deque[float] = deque(maxlen=max(_SPARE_WRITES.values()))
        self._counting_until = math.inf if limits_writes else 0
        self._caught_up = 0.0
        self._lock = threading.Lock()

    @property
    def short(self) -> bool:
        """Whether less than the reserve of requests is left until the limit resets."""
        return steady.now() < self._short_until

    def spare_writes_at(self) -> float:
        """The time from which a write that could wait takes nothing from those that cannot."""
        with self._lock:
            writes = self._writes if steady.now() < self._counting_until else ()
            full = [writes[-most] + span_s for span_s, most in _SPARE_WRITES.items() if len(writes) >= most]
            return max(self._short_until, self._caught_up, *full)

    def note(self, status: int, headers: Mapping[str, str], message: str, write: bool) -> bool:
        """Takes in a response, and returns whether it is a refusal because of a rate limit."""
        now = steady.now()
        forge_time = http_date(headers.get("date", "")) or int(now)
        left = _number(headers, "x-ratelimit-remaining")
        reset = _number(headers, "x-ratelimit-reset")
        reset_s = reset and max(reset - forge_time, 1)
        asked_s = _retry_after_s(headers, forge_time)
        names_limit = left == 0 or asked_s is not None or bool(_SECONDARY.search(message))
        limited = status == 429 or (status in (403, 422) and names_limit)
        with self._lock:
            self.forge_time = forge_time
            if left is not None and reset_s:
                low = left < _RESERVE * (_number(headers, "x-ratelimit-limit") or 0)
                self._short_until = now + reset_s if low else 0
            if asked_s is not None and (limited or status >= 500):
                self._pause(now, asked_s)
            elif left == 0 and reset_s:
                self._pause(now, reset_s)
            elif limited and now >= self.paused_until:
                self._pause(now, back_off_s(self._refusals, _FIRST_PAUSE_S, 16 * _FIRST_PAUSE_S))
                self._refusals += 1
            elif write and status < 400:  # reads go on working while writes are limited
                self._refusals = 0
            if limited:  # what piles up in the pause goes first
                self._caught_up = self.paused_until + min(self.paused_until - now, _FIRST_PAUSE_S)
                self._counting_until = max(self._counting_until, now + _HOUR_S)
            elif write:
                self._writes.append(now)
        return limited

    def _pause(self, now: float, wait_s: float) -> None:
        self.paused_until = max(self.paused_until, now + min(wait_s, _LONGEST_PAUSE_S))


class LimitsByLogin:
    """The rate limits of several clients. A forge counts for each login, whatever the repository."""

    def __init__(self) -> None:
        self._limits: dict[tuple[str, str], RateLimits] = {}

    def of(self, url: str, login: str) -> RateLimits:
        """`login` is whatever tells one login from another, such as its token."""
        url = url.rstrip("/").lower()
        return self._limits.setdefault((url, login), RateLimits(limits_writes=bool(_GITHUBS_OWN.match(url))))


def http_date(text: str) -> float:
    """A header's date as Unix seconds, or 0."""
    try:
        return parsedate_to_datetime(text).timestamp()
    except (ValueError, OverflowError):
        return 0


def _number(headers: Mapping[str, str], name: str) -> float | None:
    text = headers.get(name, "")
    return float(text) if re.fullmatch(r"[0-9]{1,15}(\.[0-9]+)?", text) else None


def _retry_after_s(headers: Mapping[str, str], forge_time: float) -> float | None:
    when = http_date(headers.get("retry-after", ""))
    return when - forge_time if when else _number(headers, "retry-after")

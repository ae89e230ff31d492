"""Cron expressions: checks one, and finds its times. They are read as by Debian's cron, but in UTC."""

from __future__ import annotations

import re
import time
from datetime import datetime, timezone

_SHORT_FORMS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_RANGES = {
    "minute": "0 to 59",
    "hour": "0 to 23",
    "day-of-month": "1 to 31",
    "month": "1 to 12, or JAN to DEC",
    "day-of-week": "0 to 7, or SUN to SAT",
}
_LONGEST = 300
_FORM = 'Write minute, hour, day of month, month and day of week, such as "0 2 * * *" for 02:00 UTC each day.'


def checked_cron(text: str) -> str:
    """The expression as five fields. Raises ValueError, with the cure, if it is none or never fires."""
    from cronsim import CronSimError

    fields = _SHORT_FORMS.get(text.strip().lower(), text).split()
    if len(fields) != len(_RANGES) or len(text) > _LONGEST:
        raise ValueError(f"{text[:60]!r} is not five short fields. {_FORM}")
    for index, (name, values) in enumerate(_RANGES.items()):
        alone = ["*"] * len(fields)
        alone[index] = field = fields[index]
        try:
            next_time(" ".join(alone), 0)
        except CronSimError:
            fix = "Choose a number in place of Jenkins's H." if re.match(r"H\b", field) else ""
            fix = fix or f"Write {values}; or a list, a rising range or a step: 1,3 or 1-5 or */2."
            raise ValueError(f"{field!r} is no {name.replace('-', ' ')}. {fix}") from None
    try:
        next_time(cron := " ".join(fields), time.time())
    except (CronSimError, StopIteration):
        raise ValueError(f"{text!r} never fires: no date fits it. Correct its days or its month.") from None
    return cron


def next_time(cron: str, after: float) -> float:
    """The first time of a checked expression that is later than `after`."""
    from cronsim import CronSim

    return next(CronSim(cron, datetime.fromtimestamp(after, timezone.utc))).timestamp()

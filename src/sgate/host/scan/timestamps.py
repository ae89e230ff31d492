"""Reads the time at which a line was written."""

from __future__ import annotations

import re
from datetime import date
from typing import NamedTuple

from sgate.host.scan.patterns import compiled

_DAY_S = 86400
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_MOMENT = (
    r"(?:(?P<year>\d{4})[-/](?P<month>\d\d)[-/](?P<day>\d\d)[T ]"
    rf"|(?:[A-Z][a-z]{{2}} )?(?P<month_name>{'|'.join(_MONTHS)}) +(?P<day_of_month>\d\d?) "
    r"|\d\d-\d\d |[IWEF]\d{4} )?"
    r"(?P<hours>\d\d):(?P<minutes>\d\d):(?P<seconds>\d\d(?:[.,]\d+)?)(?P<utc>Z)?(?: (?P<last_year>20\d\d)\])?"
)
_AT_START = compiled(
    r"(?:[^\t]+\t[^\t]+\t| *\d+: |\[\w+\]:? ?)?(?:\[?[A-Z]{4,8}\]?:? +)?\[?"
    rf"(?:{_MOMENT}|(?P<epoch>1\d{{9}}\.\d+)\])"
)
_SLURM_CANCELLATION = compiled(f" CANCELLED AT {_MOMENT}")


class Time(NamedTuple):
    """The time of a log line, in seconds, with how much the timestamp told."""

    seconds: float
    dated: bool  # if not, the seconds count from some midnight
    utc: bool  # known to be; other times are in a zone that the log does not name

    def since(self, earlier: Time) -> float:
        """The seconds since another time; negative if this one is the earlier."""
        elapsed_s = self.seconds - earlier.seconds
        if self.dated and earlier.dated:
            return elapsed_s
        return (elapsed_s + _DAY_S / 4) % _DAY_S - _DAY_S / 4


def time_of(line: str) -> Time | None:
    """The time at the start of a line, or in Slurm's notice of a cancellation, if there is one."""
    found = _AT_START.match(line) or _SLURM_CANCELLATION.search(line)
    if not found:
        return None
    if not found["hours"]:
        return Time(float(found["epoch"]), dated=True, utc=True)
    minutes = int(found["hours"]) * 60 + int(found["minutes"])
    midnight_s = _midnight_s(found)
    seconds = (midnight_s or 0) + minutes * 60 + float(found["seconds"].replace(",", "."))
    return Time(seconds, dated=midnight_s is not None, utc=bool(found["utc"]))


def _midnight_s(found: re.Match[str]) -> int | None:
    try:
        if found["year"]:
            day = date(int(found["year"]), int(found["month"]), int(found["day"]))
        elif found["month_name"] and found["last_year"]:
            month = _MONTHS.index(found["month_name"]) + 1
            day = date(int(found["last_year"]), month, int(found["day_of_month"]))
        else:
            return None
    except ValueError:
        return None
    return (day - date(1970, 1, 1)).days * _DAY_S
